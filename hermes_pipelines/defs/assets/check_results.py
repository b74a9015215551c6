"""Dagster check results that show what each check compared."""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from hermes_pipelines.analytics.checks import ComparedTotals

_MAX_DIFFERENCES_SHOWN = 50


def build_check_result(
    check_name: str, differences: Sequence[str], totals: ComparedTotals
) -> dg.AssetCheckResult:
    metadata: dict[str, Any] = dict(totals)
    if differences:
        metadata["differences"] = list(differences[:_MAX_DIFFERENCES_SHOWN])
    return dg.AssetCheckResult(check_name=check_name, passed=not differences, metadata=metadata)


def build_reused_check_result(check_name: str, version: str) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        check_name=check_name,
        passed=True,
        description=f"Not run again: it passed on version {version}, which is still published.",
        metadata={"passed on version": version},
    )
