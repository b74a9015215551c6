"""Read the SEC's quarterly data set.

`files` opens the tables, `table_selection` chooses their columns and `table_reader` parses them.
`filings` and the per-holding `details` are held in memory while the holdings are streamed. Finally,
`error_attribution` maps each error to the filings that it invalidates.
"""

from hermes_pipelines.ingest.nport.bulk.reader import read_bulk_data_set

__all__ = ["read_bulk_data_set"]
