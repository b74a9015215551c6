"""Reject names and codes that an LLM invented, which would match nothing and sum to 0."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher import label_inference, syntax
from hermes_pipelines.query.cypher.syntax import (
    ExpressionNode,
    LiteralValue,
    PropertyAccess,
    VariableReference,
)
from hermes_pipelines.query.text2cypher.graph_reader import AgentGraphReader
from hermes_pipelines.query.text2cypher.semantic_checks import infer_labels

ASSET_TYPES = {
    "EC": "common equity",
    "EP": "preferred equity",
    "DBT": "debt (bonds)",
    "LON": "loans",
    "SN": "structured notes",
    "STIV": "short-term investment vehicles",
    "RA": "repurchase agreements",
    "ABS-MBS": "mortgage-backed",
    "ABS-APCP": "asset-backed commercial paper",
    "ABS-CBDO": "collateralized debt obligations",
    "ABS-O": "other asset-backed",
    "COMM": "commodities",
    "RE": "real estate",
    "DCO": "commodity derivatives",
    "DCR": "credit derivatives",
    "DE": "equity derivatives",
    "DFE": "currency derivatives",
    "DIR": "interest rate derivatives",
    "DO": "other derivatives",
    "OTHER": "other",
}

# Only the format is checked: for a well-formed code that is absent, an empty result is correct.
_CODE_FORMATS = {
    ("HOLDS", "asset_type"): ("|".join(ASSET_TYPES), "one of the asset types listed"),
    ("HOLDS", "country"): ("[A-Z]{2}", "an ISO code such as JP"),
    ("HOLDS", "units"): ("NS|PA|NC|OU", "NS, PA, NC or OU"),
    ("Country", "code"): ("[A-Z]{2}", "an ISO code such as JP"),
    ("Currency", "code"): ("[A-Z]{3}", "an ISO code such as EUR"),
    ("Filing", "quarter"): (r"\d{4}Q[1-4]", "written like 2025Q4"),
    ("Issuer", "issuer_type"): ("CORP|UST|USGA|USGSE|MUN|NUSS|PF|RF|OTHER", "a listed category"),
}
_SUBSTRING_OPERATORS = ("CONTAINS", "STARTS WITH", "ENDS WITH")
_CASE_FUNCTIONS = ("tolower", "toupper", "lower", "upper")
_FREE_TEXT_PROPERTIES = ("name", "title", "registrant", "issuer_name")


async def validate_literals(query: syntax.CypherQuery, graph: AgentGraphReader) -> None:
    for comparison in dict.fromkeys(_find_string_comparisons(query)):
        quoted_text = repr(comparison.text[:80])
        if code_format := _CODE_FORMATS.get((comparison.label, comparison.name)):
            if comparison.operator == "=" and not (
                comparison.function or re.fullmatch(code_format[0], comparison.text)
            ):
                raise InvalidDataError(
                    f"{comparison.label}.{comparison.name} is never {quoted_text}: "
                    f"it is {code_format[1]}."
                )
        elif (
            comparison.operator in _SUBSTRING_OPERATORS
            and comparison.name in _FREE_TEXT_PROPERTIES
            and not comparison.function
        ):
            raise InvalidDataError(
                f"Filers differ in their use of capitals, so {comparison.operator} {quoted_text} "
                "misses some. Use an id, or compare toLower() of the name with small letters."
            )
        elif comparison.label in label_inference.NODE_LABELS and not await graph.fetch_rows(
            comparison.existence_query, text=comparison.text
        ):
            raise InvalidDataError(
                f"No {comparison.label} has a {comparison.name} that matches {quoted_text}. "
                "Use an id from the names that were looked up. "
                "If what was asked about is not among them, say CANNOT."
            )


class _StringComparison(NamedTuple):
    """A property compared with a string literal, as in `toLower(i.name) CONTAINS 'bank'`."""

    label: str
    name: str
    function: str
    operator: str
    text: str

    @property
    def existence_query(self) -> str:
        """Cypher that tests for a match.

        All but `$text` passed the schema check, so is safe to inline.
        """
        condition = f"{self.function}(n.{self.name}) {self.operator} $text"
        return f"MATCH (n:{self.label}) WHERE {condition} RETURN 1 AS found LIMIT 1"


def _find_string_comparisons(query: syntax.CypherQuery) -> Iterator[_StringComparison]:
    for branch in query.branches:
        labels = infer_labels(branch)
        for variable, name, function, operator, value in _find_comparisons(branch):
            for item in value.items if isinstance(value, syntax.ListLiteral) else [value]:
                if variable in labels and isinstance(item, LiteralValue) and item.kind is str:
                    yield _StringComparison(labels[variable], name, function, operator, item.value)


def _find_comparisons(
    branch: syntax.UnionBranch,
) -> Iterator[tuple[str | int, str, str, str, ExpressionNode]]:
    for node in branch.iter_nodes():
        match node:
            case syntax.PatternElement(properties=syntax.MapLiteral(keys, values)):
                for key, value in zip(keys, values, strict=True):
                    yield node.variable or id(node), key, "", "=", value
            case syntax.OperatorExpression("=" | "<>" | "IN", (left, right)):
                yield from _match_property_comparison(left, "=", right)
                yield from _match_property_comparison(right, "=", left)
            case syntax.OperatorExpression(operator, (left, right)) if operator in (
                *_SUBSTRING_OPERATORS,
                "=~",
            ):
                yield from _match_property_comparison(left, operator, right)


def _match_property_comparison(
    subject: ExpressionNode, operator: str, value: ExpressionNode
) -> Iterator[tuple[str, str, str, str, ExpressionNode]]:
    match subject:
        case PropertyAccess(VariableReference(variable), name):
            yield variable, name, "", operator, value
        case syntax.FunctionCall(
            function, (PropertyAccess(VariableReference(variable), name),)
        ) if function in _CASE_FUNCTIONS:
            yield variable, name, function, operator, value
