"""Write filings in EDGAR's formats: N-PORT XML, alone or wrapped in a full submission."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from hermes_pipelines.sample.funds import REGISTRANT_ADDRESS
from hermes_pipelines.sample.xml_fund_figures import render_fund_info, render_share_classes
from hermes_pipelines.sample.xml_holding import render_holding
from hermes_pipelines.schemas import Row

_XML_HEADER = """<?xml version="1.0" encoding="UTF-8"?>
<edgarSubmission xmlns="http://www.sec.gov/edgar/nport" xmlns:com="http://www.sec.gov/edgar/common">
  <headerData>
    <submissionType>{SUB_TYPE}</submissionType>
    <isConfidential>false</isConfidential>
    <filerInfo>
      <filer><issuerCredentials><cik>{CIK}</cik><ccc>XXXXXXXX</ccc></issuerCredentials></filer>
    {share_classes}</filerInfo>
  </headerData>
  <formData>
    <genInfo>
      <regName>{REGISTRANT_NAME}</regName>
      <regFileNumber>{REGISTRANT_FILE_NUM}</regFileNumber>
      <regCik>{CIK}</regCik>
      <regLei>{LEI}</regLei>
      <regStreet1>{ADDRESS1}</regStreet1>
      <regCity>{CITY}</regCity>
      <regStateConditional regCountry="{COUNTRY}" regState="{STATE}"/>
      <regZipOrPostalCode>{ZIP}</regZipOrPostalCode>
      <regPhone>{PHONE}</regPhone>
      <seriesName>{SERIES_NAME}</seriesName>{series}
      <seriesLei>{SERIES_LEI}</seriesLei>
      <repPdEnd>{REPORT_ENDING_PERIOD}</repPdEnd>
      <repPdDate>{REPORT_DATE}</repPdDate>
      <isFinalFiling>{IS_LAST_FILING}</isFinalFiling>
    </genInfo>
    {fund_info}
    <invstOrSecs>
"""
_XML_FOOTER = """    </invstOrSecs>
    <signature xmlns:ncom="http://www.sec.gov/edgar/nportcommon">
      <ncom:dateSigned>{FILING_DATE}</ncom:dateSigned>
      <ncom:nameOfApplicant>{REGISTRANT_NAME}</ncom:nameOfApplicant>
      <ncom:signature>Unsigned</ncom:signature>
      <ncom:signerName>Unsigned</ncom:signerName>
      <ncom:title>Treasurer</ncom:title>
    </signature>
  </formData>
</edgarSubmission>
"""
_SUBMISSION_HEADER = """<SEC-DOCUMENT>{ACCESSION_NUMBER}.txt : {FILING_DATE:%Y%m%d}
<SEC-HEADER>{ACCESSION_NUMBER}.hdr.sgml : {FILING_DATE:%Y%m%d}
<ACCEPTANCE-DATETIME>{FILING_DATE:%Y%m%d}153000
ACCESSION NUMBER:\t\t{ACCESSION_NUMBER}
CONFORMED SUBMISSION TYPE:\t{SUB_TYPE}
PUBLIC DOCUMENT COUNT:\t\t1
CONFORMED PERIOD OF REPORT:\t{REPORT_DATE:%Y%m%d}
FILED AS OF DATE:\t\t{FILING_DATE:%Y%m%d}

FILER:

\tCOMPANY DATA:
\t\tCOMPANY CONFORMED NAME:\t\t\t{REGISTRANT_NAME}
\t\tCENTRAL INDEX KEY:\t\t\t{CIK}
</SEC-HEADER>
<DOCUMENT>
<TYPE>{SUB_TYPE}
<SEQUENCE>1
<FILENAME>primary_doc.xml
<TEXT>
<XML>
"""
_SUBMISSION_FOOTER = "</XML>\n</TEXT>\n</DOCUMENT>\n</SEC-DOCUMENT>\n"


def write_filings(
    output_directory: Path, batches: Iterable[tuple[pa.Table, pa.Table]]
) -> Iterator[Path]:
    for filings, holdings in batches:
        escaped_holdings, offset = _escape_xml(holdings), 0
        for filing in _escape_xml(filings).to_pylist():
            yield _write_filing(
                output_directory, filing, escaped_holdings.slice(offset, filing["positions"])
            )
            offset += filing["positions"]


def _write_filing(output_directory: Path, filing: Row, holdings: pa.Table) -> Path:
    header, footer, suffix = _XML_HEADER, _XML_FOOTER, "xml"
    if filing["fund"] % 4 == 2:
        header, footer = _SUBMISSION_HEADER + header, footer + _SUBMISSION_FOOTER
        suffix = "txt"
    series = f"<seriesId>{filing['SERIES_ID']}</seriesId>" if filing["SERIES_ID"] else ""
    fields = {
        **filing,
        **REGISTRANT_ADDRESS,
        "series": series,
        "share_classes": render_share_classes(filing),
        "fund_info": render_fund_info(filing),
    }
    path = output_directory / f"{filing['ACCESSION_NUMBER']}.{suffix}"
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.write(header.format_map(fields))
        file.writelines(map(render_holding, holdings.to_pylist()))
        file.write(footer.format_map(fields))
    return path


def _escape_xml(table: pa.Table) -> pa.Table:
    """Escape ampersands, the only XML-reserved character in generated text."""
    columns = [
        pc.replace_substring(column, "&", "&amp;") if column.type == pa.string() else column
        for column in table.columns
    ]
    return pa.table(columns, table.column_names)
