"""Read one XML filing: decode its `text`, split it into `fragments`, extract the `fields`."""

from hermes_pipelines.ingest.nport.xml.reader import read_xml_filing

__all__ = ["read_xml_filing"]
