"""Compute the three aggregates' rows from effective filings whose notionals are set."""

from collections.abc import Callable, Iterable, Sequence
from math import fsum

from hermes_pipelines_tests.oracle.coverage import OracleDataSet, is_quarter_complete
from hermes_pipelines_tests.oracle.model import OracleFiling, OraclePosition
from hermes_pipelines_tests.oracle.rules import group_by_quarter

Holdings = list[tuple[OracleFiling, OraclePosition]]


def compute_notional_rows(filings: list[OracleFiling]) -> list[dict]:
    rows = []
    for period in sorted({filing.period for filing in filings}):
        reporting = [filing for filing in filings if filing.period == period]
        for asset_type in _list_asset_types(reporting):
            holdings = _select_holdings(reporting, asset_type)
            rows.append(
                {
                    "period_end_date": period.isoformat(),
                    "asset_type": asset_type,
                    **_summarize_holdings(holdings),
                    "gross_notional_usd": _sum_amounts(
                        position.notional for _, position in holdings
                    ),
                    "positions_without_notional": sum(
                        position.notional is None for _, position in holdings
                    ),
                    "funds_reporting": len(reporting),
                }
            )
    return rows


def compute_trend_rows(
    filings: list[OracleFiling], data_sets: Sequence[OracleDataSet] = ()
) -> list[dict]:
    quarters, rows = group_by_quarter(filings), []
    for quarter, reporting in sorted(quarters.items()):
        total_value = _sum_amounts(
            position.value for filing in reporting for position in filing.positions
        )
        previous_filings = quarters.get(quarter - 1, [])
        common_funds = {filing.fund for filing in reporting} & {
            filing.fund for filing in previous_filings
        }
        for asset_type in _list_asset_types(reporting):
            holdings = _select_holdings(reporting, asset_type)
            current_value = _sum_amounts(
                position.value for filing, position in holdings if filing.fund in common_funds
            )
            previous_value = _sum_amounts(
                position.value
                for filing, position in _select_holdings(previous_filings, asset_type)
                if filing.fund in common_funds
            )
            rows.append(
                {
                    **_summarize_quarter(quarter, quarters, data_sets),
                    "asset_type": asset_type,
                    **_summarize_holdings(holdings),
                    "share": _divide_or_none(
                        _sum_amounts(position.value for _, position in holdings), total_value
                    ),
                    "fund_shares_usd": _sum_amounts(
                        position.value
                        for _, position in holdings
                        if position.issuer_type == "RF" and position.units == "NS"
                    ),
                    # Divide by the absolute value, so that an increase from below zero is positive.
                    "like_for_like_change": _divide_or_none(
                        current_value - previous_value, abs(previous_value)
                    ),
                }
            )
    return rows


def compute_municipal_rows(
    filings: list[OracleFiling], data_sets: Sequence[OracleDataSet] = ()
) -> list[dict]:
    quarters, rows = group_by_quarter(filings), []
    for quarter, reporting in sorted(quarters.items()):
        debt = _select_holdings(reporting, "DBT") + _select_holdings(reporting, "STIV")
        holdings = [
            (filing, position) for filing, position in debt if position.issuer_type == "MUN"
        ]
        if holdings:
            rows.append(
                {
                    **_summarize_quarter(quarter, quarters, data_sets),
                    **_summarize_holdings(holdings),
                    "par_usd": _sum_amounts(
                        position.notional for _, position in holdings if position.units == "PA"
                    ),
                    "positions_without_notional": sum(
                        position.units != "PA" or position.notional is None
                        for _, position in holdings
                    ),
                    "avg_coupon_pct": _compute_weighted_average(
                        holdings, lambda _, position: position.coupon
                    ),
                    "avg_years_to_maturity": _compute_weighted_average(
                        holdings, _compute_years_to_maturity
                    ),
                    "distressed_value_usd": _sum_amounts(
                        position.value for _, position in holdings if position.distressed
                    ),
                }
            )
    return rows


def compute_current_rows(current_filings: list[OracleFiling]) -> list[dict]:
    """Compute the table `current` of the notional aggregate."""
    rows = []
    for asset_type in _list_asset_types(current_filings):
        holdings = _select_holdings(current_filings, asset_type)
        notionals = [position.notional for _, position in holdings]
        rows.append(
            {
                "asset_type": asset_type,
                **_summarize_holdings(holdings),
                "gross_notional_usd": _sum_amounts(notionals),
                "positions_without_notional": notionals.count(None),
                "as_of": max(filing.period for filing, _ in holdings).isoformat(),
            }
        )
    return rows


def _list_asset_types(filings: list[OracleFiling]) -> list[str]:
    return sorted({position.asset_type for filing in filings for position in filing.positions})


def _select_holdings(filings: list[OracleFiling], asset_type: str) -> Holdings:
    return [
        (filing, position)
        for filing in filings
        for position in filing.positions
        if position.asset_type == asset_type
    ]


def _summarize_holdings(holdings: Holdings) -> dict:
    return {
        "funds": len({filing.fund for filing, _ in holdings}),
        "positions": len(holdings),
        "market_value_usd": _sum_amounts(position.value for _, position in holdings),
    }


def _summarize_quarter(
    quarter: int, quarters: dict[int, list[OracleFiling]], data_sets: Sequence[OracleDataSet]
) -> dict:
    return {
        "quarter": f"{quarter // 4}Q{quarter % 4 + 1}",
        "funds_reporting": len(quarters[quarter]),
        "complete": is_quarter_complete(quarter, quarters, data_sets),
    }


def _compute_years_to_maturity(filing: OracleFiling, position: OraclePosition) -> float | None:
    return None if position.maturity is None else (position.maturity - filing.period).days / 365.25


def _compute_weighted_average(
    holdings: Holdings, measure: Callable[[OracleFiling, OraclePosition], float | None]
) -> float | None:
    """Average `measure`, weighted by positive market value, over positions where it is set."""
    pairs = [
        (position.value, measure(filing, position))
        for filing, position in holdings
        if (position.value or 0) > 0
    ]
    valid_pairs = [(weight, value) for weight, value in pairs if value is not None]
    return _divide_or_none(
        fsum(weight * value for weight, value in valid_pairs),
        fsum(weight for weight, _ in valid_pairs),
    )


def _sum_amounts(amounts: Iterable[float | None]) -> float:
    return fsum(amount for amount in amounts if amount is not None)


def _divide_or_none(numerator: float, denominator: float) -> float | None:
    return numerator / denominator if denominator else None
