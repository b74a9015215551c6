"""Decompress and parse a quarterly zip with Arrow: the lower bound for loading it.

python -m benchmarks.peers.arrow_baseline ZIP
"""

import argparse
import zipfile
from pathlib import Path

from pyarrow import csv

from benchmarks.peers.tables import TABLES


def count_rows(archive: zipfile.ZipFile, table: str) -> int:
    types = TABLES[table]
    with archive.open(f"{table}.tsv") as member:
        batches = csv.open_csv(
            member,
            parse_options=csv.ParseOptions(delimiter="\t", quote_char=False),
            convert_options=csv.ConvertOptions(column_types=types, include_columns=list(types)),
        )
        return sum(len(batch) for batch in batches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("zip", type=Path)
    with zipfile.ZipFile(parser.parse_args().zip) as archive:
        for table in TABLES:
            print(table, count_rows(archive, table))


if __name__ == "__main__":
    main()
