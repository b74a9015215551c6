"""Resolve the funds, periods, securities and issuers that a call's arguments name.

An unknown or ambiguous value raises InvalidDataError with the candidates.
"""

import re
from collections.abc import Sequence
from datetime import date

from hermes_pipelines.analytics.tools.framework.declaration import ToolCall, ToolParameter
from hermes_pipelines.analytics.tools.framework.session import ToolSession, read_sql_file
from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.schemas import Row

AMBIGUITY_MESSAGE = "is ambiguous. Give the id of one of:"

_MAX_CANDIDATES = 10
_TICKER = re.compile(r"[A-Za-z]{1,5}")
_FUND_NAME_TIERS, _ISSUER_TIERS = (1, 2), (1, 2, 3)
_SEARCH_HINT = "The tool `search` finds ids by name. Newly loaded filings need a `refresh`."
_ISSUER_SETUP_FILES = ("company_names.sql", "name_matching.sql", "framework/entity_lookup.sql")


def resolve_parameter(call: ToolCall, parameter: ToolParameter) -> None:
    """Add the variables and facts of `parameter` to `call`."""
    name, value = parameter.name, call.arguments.get(parameter.name)
    match parameter.kind:
        case "fund":
            _resolve_fund_parameter(call, name, value)
        case "portfolio":
            _resolve_portfolio_parameter(call, name, value or {})
        case "security":
            security = resolve_security(call.session, value) if value else {}
            call.variables["security_node_id"] = security.get("_id")
            if security:
                call.facts |= {"security_id": security["id"], "title": security["name"]}
        case "issuer":
            issuers = resolve_issuers(call.session, value) if value else []
            call.variables["issuer_node_ids"] = [issuer["_id"] for issuer in issuers] or None
            if issuers:
                call.facts["issuers"] = [{"id": row["id"], "name": row["name"]} for row in issuers]
                call.notes.append(f"{value!r} matched {_format_candidates(issuers)}.")
        case "text" | "object":
            call.variables[name] = value


def resolve_filing(session: ToolSession, name: str, text: str, period: str | None = None) -> Row:
    """Return the `filing_lookup` row of the fund `text`, the value of the parameter `name`."""
    filings = session.fetch_rows(
        "FROM filing_lookup WHERE fund_id = $fund_id ORDER BY period_end_date DESC",
        fund_id=_resolve_fund_id(session, name, text),
    )
    for filing in filings:
        if not period or period in _list_period_labels(filing["period_end_date"]):
            return filing
    raise InvalidDataError(
        f"`period`: {filings[0]['fund_name']} has no filing for {period}. Choose from: "
        f"{', '.join(str(filing['period_end_date']) for filing in filings)}."
    )


def resolve_security(session: ToolSession, text: str) -> Row:
    session.run_setup_files("match_keys.sql")
    matches = session.fetch_rows(read_sql_file("framework/match_securities.sql"), text=text.upper())
    if not matches:
        raise InvalidDataError(
            f"`security`: no loaded fund holds a security with the ISIN, CUSIP or ticker {text!r}. "
            f"Many filers give no tickers. For a name, use `issuer`. {_SEARCH_HINT}"
        )
    if len(best_matches := _select_best_tier(matches)) > 1:
        raise _build_ambiguity_error("security", text, best_matches)
    return best_matches[0]


def resolve_issuers(session: ToolSession, text: str) -> list[Row]:
    """Return the issuers that are one company: filers often omit its LEI, or its legal form."""
    session.run_setup_files(*_ISSUER_SETUP_FILES)
    matches = session.fetch_rows("FROM match_issuers($text)", text=text)
    best_matches = _select_best_tier(matches)
    if not best_matches or best_matches[0]["tier"] not in _ISSUER_TIERS:
        raise _build_unknown_error("issuer", text, matches, _SEARCH_HINT)
    distinct_names = {row["unspaced"] for row in best_matches}
    legal_forms = {row["legal_form"] for row in best_matches} - {None}
    if (
        len(distinct_names) == 1
        and len(legal_forms) <= 1
        and _is_one_company(session, best_matches)
    ):
        return best_matches
    if id_matches := [row for row in best_matches if row["id"] == text]:
        return id_matches
    raise _build_ambiguity_error("issuer", text, best_matches)


def _is_one_company(session: ToolSession, issuers: list[Row]) -> bool:
    """Return whether `issuers`, which have one name, are not unrelated companies with LEIs."""
    node_ids = [issuer["_id"] for issuer in issuers if issuer["lei"]]
    if len(node_ids) < 2:
        return True
    session.run_setup_files("match_keys.sql")
    [row] = session.fetch_rows(
        read_sql_file("framework/count_issuer_companies.sql"), node_ids=node_ids
    )
    return bool(row["company_count"] == 1)


def _resolve_fund_parameter(call: ToolCall, name: str, text: str | None) -> None:
    period = call.arguments.get("period") if name == "fund" else None
    filing = resolve_filing(call.session, name, text, period) if text else {}
    call.variables |= {
        f"{name}_id": filing.get("fund_id"),
        f"{name}_filing_key": filing.get("filing_key"),
        f"{name}_positions": filing.get("positions_table"),
        f"{name}_period": filing.get("period_end_date"),
        f"{name}_net_assets": filing.get("net_assets"),
    }
    if filing:
        prefix = "" if name == "fund" else f"{name}_"
        call.facts |= {prefix + key: value for key, value in _describe_filing(filing).items()}


def _resolve_portfolio_parameter(call: ToolCall, name: str, amounts: dict[str, float]) -> None:
    funds: dict[int, Row] = {}
    for text, amount in amounts.items():  # two share classes of one fund add up
        filing = resolve_filing(call.session, name, text)
        fund = funds.setdefault(filing["filing_key"], _describe_filing(filing) | {"value_usd": 0.0})
        fund["value_usd"] += amount
    call.variables |= {
        f"{name}_fund_ids": [fund["fund_id"] for fund in funds.values()],
        f"{name}_filing_keys": list(funds),
        f"{name}_amounts": [fund["value_usd"] for fund in funds.values()],
    }
    call.facts[name] = list(funds.values())


def _describe_filing(filing: Row) -> Row:
    names = ("fund_id", "fund_name", "accession", "source_file")
    return {name: filing[name] for name in names} | {"as_of": filing["period_end_date"]}


def _resolve_fund_id(session: ToolSession, name: str, text: str) -> str:
    identifier = text.zfill(10) if text.isdecimal() else text.upper()
    matches = session.fetch_rows(
        "SELECT fund_id AS id FROM fund_identifiers WHERE identifier = $identifier ORDER BY id",
        identifier=identifier,
    )
    if not matches:
        matches = _match_fund_name(session, name, text)
    if len(matches) > 1:
        raise _build_ambiguity_error(name, text, matches)
    return str(matches[0]["id"])


def _match_fund_name(session: ToolSession, name: str, text: str) -> list[Row]:
    session.run_setup_files("framework/fund_names.sql")
    matches = session.fetch_rows("FROM match_fund_names($text)", text=text)
    is_ticker = bool(_TICKER.fullmatch(text))
    # A possible ticker must be a whole name: GOLD does not mean the only fund with that word.
    if matches and matches[0]["tier"] in _FUND_NAME_TIERS[: 1 if is_ticker else None]:
        return _select_best_tier(matches)
    if listed_funds := session.fetch_rows(
        "SELECT series_id FROM lake.fund_tickers WHERE $text IN (ticker, class_id, series_id)",
        text=text.upper(),
    ):
        raise InvalidDataError(
            f"`{name}`: {text!r} is the fund {listed_funds[0]['series_id']}, of which no filing is "
            f"loaded. Run `hermes-pipelines fetch fund {listed_funds[0]['series_id']}`."
        )
    hint = _SEARCH_HINT
    if is_ticker and not session.fetch_rows("FROM lake.fund_tickers LIMIT 1"):
        hint = (
            "Tickers need the SEC's company_tickers_mf.json, which is not loaded. Run "
            f"`hermes-pipelines fetch fund {text.upper()}`, or download "
            "https://www.sec.gov/files/company_tickers_mf.json and `hermes-pipelines load` it; "
            "then run `hermes-pipelines refresh`."
        )
    similar_funds = matches or session.fetch_rows(
        "SELECT fund_id AS id, fund_name AS name FROM filing_lookup WHERE is_latest "
        "ORDER BY jaro_winkler_similarity(fund_id, $text) DESC, net_assets DESC, fund_id LIMIT 5",
        text=text.upper(),
    )
    raise _build_unknown_error(name, text, similar_funds, hint)


def _list_period_labels(day: date) -> tuple[str, str]:
    return day.isoformat()[:7], f"{day.year}Q{(day.month + 2) // 3}"


def _select_best_tier(matches: list[Row]) -> list[Row]:
    return [row for row in matches if row["tier"] == matches[0]["tier"]]


def _build_ambiguity_error(name: str, text: str, candidates: Sequence[Row]) -> InvalidDataError:
    return InvalidDataError(
        f"`{name}`: {text!r} {AMBIGUITY_MESSAGE} {_format_candidates(candidates)}."
    )


def _build_unknown_error(
    name: str, text: str, candidates: Sequence[Row], hint: str
) -> InvalidDataError:
    suggestion = f" Candidates: {_format_candidates(candidates)}." if candidates else ""
    return InvalidDataError(f"`{name}`: nothing loaded matches {text!r}. {hint}{suggestion}")


def _format_candidates(candidates: Sequence[Row]) -> str:
    labels = [
        f"{row['name']} ({row['id']})" if row.get("name") else row["id"]
        for row in candidates[:_MAX_CANDIDATES]
    ]
    if len(candidates) > _MAX_CANDIDATES:
        labels.append(f"and {len(candidates) - _MAX_CANDIDATES:,} more")
    return "; ".join(labels)
