"""Define EMPTY_ASSETS no-op assets that run in one process, to measure Dagster's overhead."""

import os

import dagster as dg

defs = dg.Definitions(
    assets=[
        dg.asset(name=f"empty_{number}")(lambda: None)
        for number in range(int(os.environ["EMPTY_ASSETS"]))
    ],
    executor=dg.in_process_executor,
)
