"""Validate a call's arguments without reading data, and normalize them for the cache key.

Every argument may also be given as text, as on a command line or in a URL.
"""

import math
import re
from collections.abc import Mapping
from datetime import date
from typing import Any

import msgspec

from hermes_pipelines.analytics.tools.framework import paging
from hermes_pipelines.analytics.tools.framework.declaration import LakeTool, ToolParameter
from hermes_pipelines.errors import InvalidDataError

MAX_TEXT_LENGTH = 300
MAX_PORTFOLIO_FUNDS = 200

_MONTH_OR_QUARTER = re.compile(r"\d{4}(-(0[1-9]|1[0-2])|Q[1-4])", re.ASCII)


def parse_arguments(tool: LakeTool, params: Mapping[str, Any] | None) -> dict[str, Any]:
    """Return the normalized arguments, with defaults and without nulls."""
    given = {name: value for name, value in (params or {}).items() if value is not None}
    names = [*(parameter.name for parameter in tool.parameters), *paging.PARAMETER_MEANINGS]
    if unknown_names := given.keys() - names:
        raise InvalidDataError(
            f"{tool.name} has no parameter {min(map(str, unknown_names))[:50]!r}. "
            f"Choose from: {', '.join(names)}."
        )
    if tool.exactly_one_of and len(given.keys() & tool.exactly_one_of) != 1:
        alternatives = " and ".join(f"`{name}`" for name in tool.exactly_one_of)
        raise InvalidDataError(f"{tool.name} takes exactly one of {alternatives}.")
    arguments = paging.parse_page_arguments(tool.rows, given)
    for parameter in tool.parameters:
        if (value := given.get(parameter.name, parameter.default)) is not None:
            arguments[parameter.name] = _parse_value(parameter, value)
        elif parameter.required:
            raise _build_error(parameter, f"is required by {tool.name}")
    return arguments


def _parse_value(parameter: ToolParameter, value: Any) -> Any:
    match parameter.kind:
        case "object":
            return _parse_object(parameter, value)
        case "portfolio":
            return _parse_portfolio(parameter, value)
        case "period":
            return _parse_period(parameter, value)
    text = _parse_text(parameter, value)
    if not parameter.choices:
        return text
    if text.lower() not in parameter.choices:
        raise _build_error(parameter, f"cannot be {text!r}")
    return text.lower()


def _parse_text(parameter: ToolParameter, value: Any) -> str:
    # An integer is a CUSIP or a CIK that was written without quotes.
    text = " ".join(str(value).split()) if type(value) is int or isinstance(value, str) else ""
    if not (text and text.isprintable() and len(text) <= MAX_TEXT_LENGTH):
        raise _build_error(parameter, f"must be text of 1 to {MAX_TEXT_LENGTH} characters")
    return text


def _parse_period(parameter: ToolParameter, value: Any) -> str:
    """Return a month, as 2025-06, or a quarter, as 2025Q2."""
    text = f"{value:%Y-%m}" if isinstance(value, date) else _parse_text(parameter, value).upper()
    if _MONTH_OR_QUARTER.fullmatch(text):
        return text
    try:
        return date.fromisoformat(text).isoformat()[:7]
    except ValueError:
        raise _build_error(parameter, f"cannot be {text!r}") from None


def _parse_object(parameter: ToolParameter, value: Any) -> dict[str, Any]:
    try:
        if isinstance(value, str):
            return msgspec.json.decode(value, type=dict[str, Any])
        return msgspec.convert(msgspec.to_builtins(value), dict[str, Any])
    except (msgspec.DecodeError, TypeError, UnicodeError, RecursionError):
        raise _build_error(parameter, "must be a JSON object") from None


def _parse_portfolio(parameter: ToolParameter, value: Any) -> dict[str, float]:
    amounts = _parse_object(parameter, value)
    if not 0 < len(amounts) <= MAX_PORTFOLIO_FUNDS:
        raise _build_error(parameter, f"must have 1 to {MAX_PORTFOLIO_FUNDS} funds")
    portfolio: dict[str, float] = {}
    for key, amount in amounts.items():
        fund = _parse_text(parameter, key)
        if type(amount) not in (int, float) or not 0 < amount < 1e18:
            raise _build_error(parameter, f"needs a positive number of dollars for {fund!r}")
        portfolio[fund] = math.fsum((portfolio.get(fund, 0), amount))
    return portfolio


def _build_error(parameter: ToolParameter, problem: str) -> InvalidDataError:
    choices = f" Choose from: {', '.join(parameter.choices)}." if parameter.choices else ""
    return InvalidDataError(f"`{parameter.name}` {problem}. {parameter.meaning}.{choices}")
