"""Fetch and load the quarters and filings that are missing from the data directory."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hermes_pipelines.errors import HermesError, InvalidDataError
from hermes_pipelines.ingest import loader
from hermes_pipelines.ingest.fetch import sec
from hermes_pipelines.ingest.fetch.http_client import RateLimitedHttpClient, RemoteNotFoundError
from hermes_pipelines.ingest.fetch.replacement import load_replacement
from hermes_pipelines.ingest.fetch.targets import FundTarget, QuarterTarget
from hermes_pipelines.ingest.reports import LoadReport, ProgressCallback
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.lake.manifest import LoadOptions, read_snapshot
from hermes_pipelines.stores.raw_files import RawFileStore

_TICKER_FILE_NAME = "fetched_company_tickers_mf.json"


@dataclass(frozen=True)
class HoldingsFetcher:
    client: RateLimitedHttpClient
    settings: Settings
    progress: ProgressCallback
    skip_unloaded: bool
    """Whether to skip files that the user has unloaded."""

    def fetch_quarter(self, quarter: QuarterTarget) -> Iterator[LoadReport]:
        file = self.settings.ensure_directory("downloads") / f"{quarter.name}_nport.zip"
        if report := self._build_skip_reports().get(file.name):
            yield report
            return
        try:
            if not file.exists():  # it exists if an earlier load was interrupted
                sec.download_quarter(self.client, file, self.progress)
        except RemoteNotFoundError:
            reason = "the SEC has not published this quarter; it does so after the quarter ends"
            yield LoadReport(file, "refused" if quarter.is_required else "skipped", reason=reason)
        else:
            yield from self._load_and_delete([file])

    def fetch_fund(self, fund: FundTarget) -> Iterator[LoadReport]:
        filer_id = fund.name
        if not sec.is_series_id(fund.name):
            file = self.settings.ensure_directory("downloads") / _TICKER_FILE_NAME
            series_ids = sec.download_fund_tickers(self.client, file)
            yield from self._load_ticker_file(file)
            filer_id = series_ids.get(fund.name) or sec.resolve_cik(self.client, fund.name)
        if not (filings := sec.list_filings(self.client, filer_id)):
            raise RemoteNotFoundError(
                "EDGAR lists no N-PORT filing for it. Money market funds file none."
            )
        skip_reports, downloaded_files = self._build_skip_reports(), []
        try:
            for completed_count, filing in enumerate(filings):
                self.progress(
                    f"Downloading the filings of {fund.name}", completed_count / len(filings)
                )
                file = self.settings.ensure_directory("downloads") / filing.file_name
                if report := skip_reports.get(file.name) or self._download_filing(
                    filing, filer_id, file
                ):
                    yield report
                else:
                    downloaded_files.append(file)
        except HermesError:
            yield from self._load_and_delete(downloaded_files)  # so that a retry skips these
            raise
        yield from self._load_and_delete(downloaded_files)

    def _load_ticker_file(self, file: Path) -> Iterator[LoadReport]:
        """Replace the previously fetched copy. Yield a report only if the lake lacked this one."""
        if file.name in self._build_skip_reports():
            file.unlink()
            return
        sources = read_snapshot(self.settings).list_sources("fund_tickers")
        previous_sources = [source for source in sources if source.name == file.name]
        report = load_replacement(file, previous_sources, self.settings, LoadOptions())
        if report.status != "already loaded":
            yield report

    def _download_filing(
        self, filing: sec.EdgarFiling, filer_id: str, file: Path
    ) -> LoadReport | None:
        """Download `filing` to `file`. Return a report only if there is nothing to load."""
        try:
            if not file.exists():
                sec.download_filing(self.client, filing, file)
        except InvalidDataError as error:
            return LoadReport(file, "refused", reason=str(error))
        if sec.is_filed_for(file, filer_id):
            return None
        file.unlink()
        return LoadReport(file, "skipped", reason="the filing belongs to another fund")

    def _build_skip_reports(self) -> dict[str, LoadReport]:
        """Return a report, by file name, for each file that must not be downloaded again."""
        unloaded_files = self.settings.ensure_directory("raw", "unloaded").glob("*/*")
        reports = {
            file.name: LoadReport(file, "skipped", reason="the file was unloaded")
            for file in (unloaded_files if self.skip_unloaded else ())
        }
        stored_ids = RawFileStore(self.settings).list_stored_ids()
        for source in read_snapshot(self.settings).list_sources("holdings"):
            if source.id in stored_ids:
                reports[source.name] = LoadReport(Path(source.name), "already loaded", source)
        return reports

    def _load_and_delete(self, files: list[Path]) -> list[LoadReport]:
        reports = loader.load_files(files, self.settings, progress=self.progress) if files else []
        for file in files:
            file.unlink()
        return reports
