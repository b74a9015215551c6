"""Check a report's positions against the assets and percentages that its filer states."""

from collections.abc import Sequence

from hermes_pipelines.schemas import Row

_MAX_DEVIATION = 0.5
"""The share of the stated assets by which positions may exceed them or fall short of them."""
_MAX_CONFIRMED_DEVIATION = 0.2
"""The same limit, where the filer's percentages also disagree with the values by this much."""


def describe_discrepancy(parts: Sequence[Row]) -> str | None:
    """Return how the positions of a report's `parts` contradict its stated totals, if they do.

    Receivables and collateral are assets but not positions, so a moderate gap is normal. Short
    positions are liabilities, so only long positions and cash count toward a shortfall.
    """
    report = parts[-1]
    if any(part["positions"] and part["long_value_usd"] is None for part in parts):
        return None  # rows of format 1
    net_assets, total_assets = report["net_assets"], report["total_assets"]
    if not net_assets or net_assets < 0 or total_assets is None:
        return None
    value = sum(part["value_usd"] for part in parts)
    long_value = sum(part["long_value_usd"] or 0 for part in parts)
    assets = max(total_assets, net_assets)
    # A liquidating fund has sold its positions, and its assets are receivables.
    shortfall = 1 - (long_value + (report["cash_usd"] or 0)) / net_assets
    deviation = max(value / assets - 1, -value / assets, 0 if report["is_final"] else shortfall)

    weights = [part["weight_sum_pct"] for part in parts if part["weight_sum_pct"] is not None]
    weight_deviation = abs(value / net_assets - sum(weights) / 100) if weights else 0
    if deviation <= _MAX_DEVIATION and min(deviation, weight_deviation) <= _MAX_CONFIRMED_DEVIATION:
        return None
    weight_text = f", and its percentages sum to {sum(weights):,.1f}%" if weights else ""
    return (
        f"its positions total ${value:,.0f} ({value / net_assets:,.1%} of net assets), but it "
        f"states total assets of ${total_assets:,.0f} and net assets of ${net_assets:,.0f}"
        f"{weight_text}. Check for a wrong value or a missing part."
    )
