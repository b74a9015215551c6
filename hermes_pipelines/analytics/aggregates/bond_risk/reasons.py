"""Generate the sentences that explain a bond's rank."""

import math
from collections.abc import Iterator

from hermes_pipelines.analytics.aggregates.bond_risk.bonds import (
    MIN_BOND_EXPOSURE_USD,
    MIN_LOAN_EXPOSURE_USD,
    BondArrays,
    NoYieldReason,
)
from hermes_pipelines.analytics.aggregates.bond_risk.features import LaggedFeatures
from hermes_pipelines.analytics.aggregates.bond_risk.measures import MAX_SPREAD_BP, RiskMeasures
from hermes_pipelines.analytics.aggregates.bond_risk.peers import PeerGroup

_NO_SPREAD_EXPLANATIONS = {
    NoYieldReason.NONE: "it has too few peers in its currency and quarter to compare with",
    NoYieldReason.INFLATION_LINKED: "it is linked to inflation",
    NoYieldReason.NO_PRICE: "no fund gives a value, a principal amount and a usable exchange rate",
    NoYieldReason.DISPUTED_PRICE: "the prices that its funds give are too far apart",
    NoYieldReason.IMPLAUSIBLE_PRICE: "its price is over three times par",
    NoYieldReason.UNDRAWN: "it may be a loan that is not yet fully drawn",
    NoYieldReason.MANDATORY_CONVERTIBLE: "it must convert into shares, and its price follows them",
    NoYieldReason.MISSING_TERMS: "its coupon or its maturity is not given",
}
_PEER_GROUP_DESCRIPTIONS = {
    PeerGroup.SAME_MATURITY: "bonds of its currency, tax status and maturity",
    PeerGroup.ANY_MATURITY: "bonds of its currency and tax status, as few share its maturity",
    PeerGroup.SHORTEST_MATURITY: "the shortest bonds of its currency and tax status",
}
_MIN_REPORTED_WIDENING_BP = 25


def build_reasons(
    index: int, bonds: BondArrays, measures: RiskMeasures, lagged: LaggedFeatures, uses_model: bool
) -> list[str]:
    """Return the reasons for the bond at `index`, most significant first."""
    is_scored_by_model = (
        uses_model and measures.is_performing[index] and not bonds.is_immaterial[index]
    )
    return [
        *_describe_size(index, bonds),
        *_describe_default_flags(index, bonds, measures),
        *_describe_price(index, bonds, measures),
        *_describe_risk_indicators(index, bonds, measures, lagged),
        *(
            ["Ranked by the model, from how bonds like it have fared."]
            if is_scored_by_model
            else []
        ),
        *_describe_caveats(index, bonds, measures),
    ]


def _describe_size(index: int, bonds: BondArrays) -> Iterator[str]:
    if bonds.is_immaterial[index]:
        min_exposure = MIN_LOAN_EXPOSURE_USD if bonds.is_loan[index] else MIN_BOND_EXPOSURE_USD
        yield f"Funds hold under ${min_exposure:,} of it, so it ranks last whatever its risk."


def _describe_default_flags(index: int, bonds: BondArrays, measures: RiskMeasures) -> Iterator[str]:
    fund_count, default_count = bonds.reporting_fund_count[index], bonds.default_fund_count[index]
    date_suffix = f" at {bonds.as_of[index]}" if fund_count < bonds.fund_count[index] else ""
    if default_count:
        holders = _format_holder_count(default_count, fund_count)
        yield f"Reported in default by {holders}{date_suffix}."
    if arrears_count := bonds.flagging_fund_count[index] - default_count:
        holders = _format_holder_count(arrears_count, fund_count)
        yield f"Interest is reported in arrears or deferred by {holders}{date_suffix}."
    if bonds.flagging_fund_count[index] and not measures.is_flagged[index]:
        yield "Most holders report no such thing, so it is ranked with the other bonds."


def _format_holder_count(reporting_count: int, fund_count: int) -> str:
    return (
        "the one fund that holds it"
        if fund_count == 1
        else f"{reporting_count:,} of the {fund_count:,} funds that hold it"
    )


def _describe_price(index: int, bonds: BondArrays, measures: RiskMeasures) -> Iterator[str]:
    price, spread = bonds.price[index], measures.spread_bp[index]
    is_overdue = bonds.is_overdue[index] and not measures.is_presumed_perpetual[index]
    if (measures.is_impaired[index] or is_overdue) and not math.isnan(price):
        distress_suffix = ", a distressed level" if measures.is_distressed[index] else ""
        yield f"Priced at {price:,.2f} per 100 of principal{distress_suffix}."
    if math.isnan(spread) and not measures.is_flagged[index]:
        explanation = _NO_SPREAD_EXPLANATIONS[bonds.no_yield_reason[index]]
        yield f"It has no spread, because {explanation}. Its low rank does not say that it is safe."
    if measures.is_presumed_perpetual[index]:
        evidence = (
            "Its title says that it is a perpetual"
            if bonds.has_perpetual_title[index]
            else "It yields far more than its issuer's other bonds, so it is probably a perpetual"
        )
        yield (
            f"{evidence}, with its call date ({bonds.maturity_date[index]}) filed as its maturity. "
            f"Its spread is from its coupon over its price, "
            f"{100 * bonds.coupon_pct[index] / price:.2f}%, or its issuer's widest."
        )
    elif is_overdue:
        yield f"It fell due on {bonds.maturity_date[index]} and is still held."
    elif not (measures.is_flagged[index] or math.isnan(spread)):
        yield _describe_spread(
            spread,
            _PEER_GROUP_DESCRIPTIONS[measures.peer_group[index]],
            measures.in_last_half_year[index],
        )


def _describe_spread(spread: float, peer_description: str, in_last_half_year: bool) -> str:
    magnitude = f"{'at least ' if spread >= MAX_SPREAD_BP else ''}{abs(spread):,.0f} bp"
    comparison = (
        f"{magnitude} {'below' if spread < 0 else 'above'}" if round(spread) else "the same as"
    )
    if in_last_half_year:
        return (
            f"Due within six months. Taken over a half-year, it yields {comparison} the median of "
            f"{peer_description}."
        )
    return f"Yields {comparison} the median of {peer_description}."


def _describe_risk_indicators(
    index: int, bonds: BondArrays, measures: RiskMeasures, lagged: LaggedFeatures
) -> Iterator[str]:
    widening = measures.spread_bp[index] - lagged.spread_bp[index]
    if widening >= _MIN_REPORTED_WIDENING_BP and not measures.is_flagged[index]:
        yield f"Its spread has widened by {widening:,.0f} bp in a quarter."
    if bonds.fund_count[index] <= 0.8 * lagged.fund_count[index]:
        yield (
            f"Its holders fell from {lagged.fund_count[index]:,.0f} to "
            f"{bonds.fund_count[index]:,} in a quarter."
        )
    if bonds.paid_in_kind_share[index] >= 0.5:
        yield "Some of its interest is paid in kind, not in cash."
    if bonds.level_3_share[index] >= 0.5:
        yield "Valued from estimates, not market prices (fair value level 3)."


def _describe_caveats(index: int, bonds: BondArrays, measures: RiskMeasures) -> Iterator[str]:
    if (
        measures.is_distressed[index]
        and bonds.pricing_fund_count[index] == 1
        and not measures.is_flagged[index]
    ):
        yield "The price rests on one fund's filing."
    if math.isnan(bonds.coupon_pct[index]) and not math.isnan(measures.spread_bp[index]):
        yield (
            "Its rate is missing or filed as zero, so its spread assumes its peers' "
            f"{measures.coupon_pct[index]:.2f}%."
        )
    if measures.is_flagged[index] or math.isnan(measures.yield_pct[index]):
        return
    if math.isnan(bonds.years_to_maturity[index]):
        yield "It has no maturity date, so its yield is its coupon over its price."
    if bonds.is_floating[index]:
        yield "Its coupon floats; the yield assumes that it stays as it is."
    if bonds.is_tax_exempt[index] and bonds.price[index] > 100:
        yield "Priced above par: if it can be called early, it will yield less than this."
