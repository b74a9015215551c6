"""Assets and asset checks, with the metadata that the Dagster UI displays."""
