"""Time Feast's online read of one value from Redis. Run it in Feast's virtual environment.

Usage: `python feast_online.py DIRECTORY HOST:PORT VALUE_FILE`. Each line on stdin is a read count,
for which the median duration in seconds is printed. Each read decodes the JSON with the product's
decoder.
"""

import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from statistics import median

import msgspec
import pandas as pd
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, RepoConfig, ValueType
from feast.types import Bytes, String


def main(repo_directory: str, address: str, value_file: str) -> None:
    value = Path(value_file).read_bytes()
    frame = pd.DataFrame({"name": ["aggregate"], "value": [value], "at": [datetime.now(UTC)]})
    frame.to_parquet(f"{repo_directory}/values.parquet")
    config = RepoConfig(
        project="peer",
        provider="local",
        registry={
            "path": f"{repo_directory}/registry.db",
            "cache_ttl_seconds": 0,
        },  # 0: never reloaded
        online_store={"type": "redis", "connection_string": address},
        entity_key_serialization_version=3,
    )
    store = FeatureStore(repo_path=repo_directory, config=config)
    name = Entity(name="name", value_type=ValueType.STRING)
    view = FeatureView(
        name="published",
        entities=[name],
        schema=[Field(name="name", dtype=String), Field(name="value", dtype=Bytes)],
        source=FileSource(path=f"{repo_directory}/values.parquet", timestamp_field="at"),
    )
    store.apply([name, view])
    store.write_to_online_store("published", frame)

    def read_value() -> bytes:
        response = store.get_online_features(["published:value"], [{"name": "aggregate"}])
        return response.to_dict()["value"][0]

    def time_read() -> float:
        start = time.perf_counter()
        msgspec.json.decode(read_value())
        return time.perf_counter() - start

    assert read_value() == value
    for line in sys.stdin:
        print("median", median(time_read() for _ in range(int(line))), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
