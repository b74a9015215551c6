import csv

from click.testing import CliRunner

from hermes_pipelines.cli import main
from hermes_pipelines.stores.lake.manifest import read_snapshot


def invoke_load(*arguments):
    return CliRunner().invoke(main, ["load", *map(str, arguments)], catch_exceptions=False)


def test_load_accepts_unmodified_provider_files(shared_data, settings):
    def count_rows(file_name, predicate):
        with (shared_data / "companies" / file_name).open(
            encoding="utf-8-sig", newline=""
        ) as stream:
            return sum(map(predicate, csv.reader(stream)))

    assert invoke_load(shared_data / "companies", shared_data / "indices").exit_code == 0
    lake = read_snapshot(settings)
    assert len(lake.list_sources("index_closes")) == len(list((shared_data / "indices").iterdir()))
    row_counts = {source.name: source.row_count for source in lake.list_sources("companies")}
    expected = {
        file.name: count_rows(file.name, lambda row: row[3:4] == ["Equity"])
        if file.name.lower().startswith("ishares")
        else count_rows(file.name, bool) - 1
        for file in (shared_data / "companies").iterdir()
    }
    assert row_counts == expected


def test_load_error_names_option_that_resolves_it(pipeline):
    file = pipeline.directory / "export.csv"
    file.write_text("Date;Close\n01/02/2024;1.234\n")
    options = []
    for option, value in (("--name", "^W5000"), ("--dates", "day-first"), ("--decimal", "comma")):
        result = invoke_load(file, *options)
        assert (result.exit_code, option in result.output) == (1, True)
        options += [option, value]
    assert invoke_load(file, *options).exit_code == 0
    (row,) = pipeline.get_rows("wilshire_aggregation")
    assert (row["index"], row["as_of"], row["close"]) == ("Wilshire 5000", "2024-02-01", 1234)


def test_load_applies_column_and_encoding_options(pipeline):
    file = pipeline.directory / "DAX.csv"
    file.write_bytes("Dzień;Kurs końcowy\n2025-01-03;19900,5\n".encode("cp1250"))
    result = invoke_load(file, "--encoding", "cp1250")
    assert result.exit_code == 1
    assert "'Dzień', 'Kurs końcowy'" in result.output
    assert "--column FIELD=HEADING" in result.output
    assert invoke_load(file, "--column", "close").exit_code == 2
    columns = ("--column", "date=Dzień", "--column", "close=kurs końcowy")
    assert invoke_load(file, "--encoding", "cp1250", *columns).exit_code == 0
    (row,) = pipeline.get_rows("wilshire_aggregation")
    assert (row["index"], row["as_of"], row["close"]) == ("DAX", "2025-01-03", 19900.5)
