"""The trained bond risk model, as stored in JSON."""

from typing import Literal

from msgspec import Struct

from hermes_pipelines.schemas import Row


class BondRiskModel(Struct, frozen=True, kw_only=True):
    """The result of training.

    `weights` is empty unless the model outperformed ranking by spread.
    """

    format_version: Literal[1] = 1
    version: str
    verdict: str
    events: int | None = None
    event_issuers: int | None = None
    model_auc: float | None = None
    spread_auc: float | None = None
    weights: dict[str, float] = {}
    """The log odds of a credit event added by one unit of each feature."""
    intercept: float = 0

    @property
    def method(self) -> str:
        return "model" if self.weights else "spread"

    def to_facts(self) -> Row:
        return {
            "method": self.method,
            "verdict": self.verdict,
            "model_version": self.version,
            "model_auc": self.model_auc,
            "spread_auc": self.spread_auc,
            "events": self.events,
            "event_issuers": self.event_issuers,
        }
