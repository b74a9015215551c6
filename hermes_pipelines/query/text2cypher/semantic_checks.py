"""Reject generated Cypher that is valid on the holdings graph but aggregates incorrectly.

These are static checks: passing them does not prove that a query is correct.
"""

import re
from collections.abc import Iterator

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher import label_inference, syntax
from hermes_pipelines.query.cypher.functions import AGGREGATE_FUNCTIONS
from hermes_pipelines.query.cypher.syntax import (
    FunctionCall,
    PropertyAccess,
    SyntaxNode,
    VariableReference,
)

_PERIOD_PROPERTIES = {"period_end_date"}
"""Excludes `quarter`, because a fund can file for several months of one quarter."""
_AMOUNT_PROPERTIES = {"value_usd", "notional_usd", "balance", "net_assets"}
_EXPOSURE_LABELS = {"Issuer", "Country", "Sector"}
_REPEATED_LABELS = {"Fund", "Filing", *_EXPOSURE_LABELS, "Currency"}

_UNFILTERED_PERIOD_MESSAGE = (
    "This takes in every period, so it counts a portfolio once for each filing. Filter on "
    "Filing.is_current or on one period_end_date, or return period_end_date as a column. For a "
    "quarter, first find each fund's max(period_end_date) in it, then match that filing."
)
_RETIRED_FUNDS_MESSAGE = (
    "Filing.is_latest includes funds that have closed or stopped filing. Filter on "
    "Filing.is_current, or pick the fund by its id."
)


def validate_aggregation(query: syntax.CypherQuery) -> None:
    for branch in query.branches:
        labels = infer_labels(branch)
        label_names, property_names = set(labels.values()), _collect_property_names(branch)
        sums_amounts = property_names & _AMOUNT_PROPERTIES and any(
            _find_calls(branch, "sum", "avg")
        )
        if "HOLDS" in label_names or "net_assets" in property_names:
            has_period = (
                _is_partitioned_by_period(branch)
                if sums_amounts
                else property_names & _PERIOD_PROPERTIES
            )
            if not (has_period or property_names & {"is_current", "is_latest"}):
                raise InvalidDataError(_UNFILTERED_PERIOD_MESSAGE)
            is_latest_only = "is_latest" in property_names and "is_current" not in property_names
            if is_latest_only and not _selects_funds_by_id(branch, labels):
                raise InvalidDataError(_RETIRED_FUNDS_MESSAGE)
        is_exposure = "HOLDS" in label_names and (
            label_names & _EXPOSURE_LABELS or "country" in property_names
        )
        if is_exposure and not property_names & {"is_derivative", "asset_type"}:
            raise InvalidDataError(
                "This counts derivatives as exposure, but the name and country on one are often "
                "the counterparty's. Filter on HOLDS.is_derivative."
            )
        for node in branch.iter_nodes():  # the branch itself and its subqueries
            if isinstance(node, syntax.UnionBranch):
                _check_counts(node, labels)


def infer_labels(syntax_node: SyntaxNode) -> dict[str | int, str]:
    """Map each unambiguous pattern element to its label or type, keyed by variable or `id()`."""
    labels: dict[str | int, str] = {}
    for clause in syntax_node.iter_nodes():
        if isinstance(clause, syntax.MatchClause):
            for element, candidates in label_inference.infer_pattern_labels(clause.paths, {}):
                if len(candidates) == 1:
                    labels[element.variable or id(element)] = min(candidates)
    return labels


def _is_partitioned_by_period(branch: syntax.UnionBranch) -> bool:
    for syntax_node in branch.iter_nodes():
        match syntax_node:
            case syntax.OperatorExpression("=", operands) if any(
                map(_is_period_property, operands)
            ):
                return True
            case syntax.PatternElement(properties=syntax.MapLiteral(keys)) if (
                _PERIOD_PROPERTIES & set(keys)
            ):
                return True
            case syntax.ProjectionItem(value) if (
                _collect_property_names(value) & _PERIOD_PROPERTIES
            ):
                if not any(_find_calls(value, *AGGREGATE_FUNCTIONS)):
                    return True
    return False


def _selects_funds_by_id(branch: syntax.UnionBranch, labels: dict[str | int, str]) -> bool:
    for syntax_node in branch.iter_nodes():
        match syntax_node:
            case syntax.OperatorExpression(
                "=" | "IN", (PropertyAccess(VariableReference(variable), "id"), _)
            ) if labels.get(variable) == "Fund":
                return True
            case syntax.PatternElement(properties=syntax.MapLiteral(keys)) if "id" in keys:
                if labels.get(syntax_node.variable or id(syntax_node)) == "Fund":
                    return True
    return False


def _check_counts(branch: syntax.UnionBranch, labels: dict[str | int, str]) -> None:
    """Reject double counting between a HOLDS match and the next grouping.

    Those clauses see one row per position.
    """
    has_row_per_position = False
    for clause in branch.clauses:
        if isinstance(clause, syntax.MatchClause):
            has_row_per_position |= any(
                "HOLDS" in _infer_path_labels(path) for path in clause.paths
            )
        elif isinstance(clause, syntax.ProjectionClause):
            for item in clause.items if has_row_per_position else ():
                _check_projection_item(item, labels)
            is_grouping = clause.distinct or any(_find_calls(clause, *AGGREGATE_FUNCTIONS))
            has_row_per_position &= not is_grouping


def _check_projection_item(item: syntax.ProjectionItem, labels: dict[str | int, str]) -> None:
    for call in _find_calls(item, "sum", "avg"):
        if _collect_property_names(call) & _AMOUNT_PROPERTIES == {"net_assets"}:
            raise InvalidDataError(
                "This adds a fund's net assets once for each of its positions. Bring it to one "
                "row per filing with WITH first."
            )
    for call in _find_calls(item, "count"):
        match call.arguments:
            case (VariableReference(name),) | (PropertyAccess(VariableReference(name)),) if (
                labels.get(name) in _REPEATED_LABELS
            ):
                counts_duplicates = True
            case _:
                counts_duplicates = bool(
                    re.search("funds|fund_count|issuers|holders", item.name, re.I)
                )
        if counts_duplicates and not call.distinct:
            raise InvalidDataError(
                f"{item.name} counts once for each position. Use count(DISTINCT ...) for funds "
                "or issuers, and count(*) AS positions for positions."
            )


def _infer_path_labels(path: syntax.PathPattern) -> set[str]:
    return set(infer_labels(syntax.MatchClause((path,), None)).values())


def _is_period_property(value: SyntaxNode) -> bool:
    return isinstance(value, PropertyAccess) and value.name in _PERIOD_PROPERTIES


def _find_calls(syntax_node: SyntaxNode, *names: str) -> Iterator[FunctionCall]:
    return (
        node
        for node in syntax_node.iter_nodes()
        if isinstance(node, FunctionCall) and node.name in names
    )


def _collect_property_names(syntax_node: SyntaxNode) -> set[str]:
    names = {node.name for node in syntax_node.iter_nodes() if isinstance(node, PropertyAccess)}
    return names.union(
        *(node.keys for node in syntax_node.iter_nodes() if isinstance(node, syntax.MapLiteral))
    )
