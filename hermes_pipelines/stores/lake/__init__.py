"""Store data as immutable Parquet files, with one manifest that lists the live files.

A change writes new files and then replaces the manifest atomically, so readers need no lock.
"""
