"""The asset that trains the bond risk model used by `bond_risk_aggregation`."""

from collections.abc import Iterator
from typing import Any

import dagster as dg

from hermes_pipelines.analytics.aggregates.bond_risk import MODEL_ASSET
from hermes_pipelines.analytics.aggregates.bond_risk.model_store import load_or_train_model
from hermes_pipelines.analytics.staging import MISSING_INPUT_MESSAGES
from hermes_pipelines.analytics.versions import compute_code_version, get_module_path
from hermes_pipelines.defs.namespace import AssetNamespace, build_asset_tags
from hermes_pipelines.defs.runtime.observations import observe_unpublished_asset
from hermes_pipelines.defs.runtime.supervision import (
    FORCE_CONFIG_SCHEMA,
    RETRY_POLICY,
    supervise_asset,
)
from hermes_pipelines.operations.attempt import StepAttempt
from hermes_pipelines.operations.state.run_results import RunResult
from hermes_pipelines.stores.lake_integrity import read_verified_snapshot


def build_bond_model_asset(namespace: AssetNamespace) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=namespace.build_op_name(MODEL_ASSET),
        specs=[
            dg.AssetSpec(
                namespace.build_key(MODEL_ASSET),
                deps=[namespace.build_key("holdings")],
                description="A model of whether a performing bond becomes troubled (in default, "
                "in arrears or distressed) within four quarters. It is validated out of time on "
                "unseen issuers, used only if it outperforms ranking by spread, and retrained "
                "only when its training data changes.",
                group_name="models",
                kinds={"scikitlearn"},
                tags=build_asset_tags(MODEL_ASSET, "aggregates"),
                code_version=compute_code_version(get_module_path(load_or_train_model)),
                skippable=True,
            )
        ],
        config_schema=FORCE_CONFIG_SCHEMA,
        retry_policy=RETRY_POLICY,
    )
    @supervise_asset(needs_redis=False)
    def train_model(context: dg.AssetExecutionContext, attempt: StepAttempt) -> Iterator[Any]:
        lake = read_verified_snapshot(attempt.settings, ["holdings"])
        metadata: dict[str, Any]
        if lake.has_table("holdings"):
            model, status = load_or_train_model(lake, attempt.is_forced)
            model_facts = model.to_facts() | {"weights": model.weights or None}
            metadata = {"status": status, "detail": model_facts.pop("verdict")}
            metadata |= {name: value for name, value in model_facts.items() if value is not None}
        else:
            metadata = {"status": "no input", "detail": MISSING_INPUT_MESSAGES["holdings"]}
        attempt.finish_run(metadata["status"], metadata["detail"])
        if metadata["status"] in ("no input", "skipped"):
            reason = RunResult(metadata["status"], metadata["detail"])
            yield from observe_unpublished_asset(context, context.asset_key, reason, metadata)
        else:
            version = dg.DataVersion(metadata["model_version"])
            yield dg.MaterializeResult(metadata=metadata, data_version=version)

    return train_model
