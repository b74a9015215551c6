"""Cache the trained model as JSON in the lake. Light to import unless it has to train."""

from contextlib import suppress
from typing import Literal

import msgspec

from hermes_pipelines.analytics.aggregates.bond_risk.history import (
    MIN_HISTORY_QUARTERS,
    select_training_history,
)
from hermes_pipelines.analytics.aggregates.bond_risk.model import BondRiskModel
from hermes_pipelines.stores.files import write_atomically
from hermes_pipelines.stores.lake.manifest import LakeSnapshot

TrainingStatus = Literal["trained", "unchanged", "skipped"]


def load_or_train_model(
    lake: LakeSnapshot, force: bool = False
) -> tuple[BondRiskModel, TrainingStatus]:
    """Return the model for the lake's history, training it unless the stored version matches."""
    history = select_training_history(lake)
    if history.test_quarter is None:
        verdict = (
            f"The model needs {MIN_HISTORY_QUARTERS} quarters of filings before the newest full "
            f"one, and the lake has {len(history.quarters)}, so bonds are ranked by spread."
        )
        return BondRiskModel(version=history.version, verdict=verdict), "skipped"

    path = lake.root / "models" / "bond_risk.json"
    with suppress(FileNotFoundError, msgspec.DecodeError):
        stored_model = msgspec.json.decode(path.read_bytes(), type=BondRiskModel)
        if not force and stored_model.version == history.version:
            return stored_model, "unchanged"

    from hermes_pipelines.analytics.aggregates.bond_risk.training import train_model

    model = train_model(lake, history, history.test_quarter)
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, msgspec.json.format(msgspec.json.encode(model)))
    return model, "skipped" if model.model_auc is None else "trained"
