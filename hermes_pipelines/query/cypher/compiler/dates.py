"""Dates, and durations of whole months and days."""

import re
from datetime import date
from functools import partial

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.cypher.compiler.encoding import bind_constant
from hermes_pipelines.query.cypher.compiler.registry import (
    call_function,
    register,
    register_template,
)
from hermes_pipelines.query.cypher.compiler.types import DATE, DURATION, INTEGER
from hermes_pipelines.query.cypher.compiler.values import (
    SqlValue,
    build_struct,
    build_unsupported_error,
    fail_if,
    get_entries,
    propagate_null,
)

_PERIOD_PATTERN = re.compile(r"P(?=.)" + "".join(f"(?:(-?[0-9]{{1,9}}){u})?" for u in "YMWD"))
_MONTHS_BY_UNIT = {"years": 12, "quarters": 3, "months": 1}
_DAYS_BY_UNIT = {"weeks": 7, "days": 1}
_DATE_PARTS = {
    **{unit: unit for unit in ("year", "quarter", "month", "week", "day")},
    "dayOfWeek": "isodow",
    "weekDay": "isodow",
    "ordinalDay": "doy",
    "weekYear": "isoyear",
}


def get_component(subject: SqlValue, name: str) -> SqlValue:
    if subject.type == DATE:
        components = {key: f"date_part('{part}', {subject})" for key, part in _DATE_PARTS.items()}
    else:
        months, days = subject.get_field("months"), subject.get_field("days")
        components = {
            **{unit: f"({months} // {size})" for unit, size in _MONTHS_BY_UNIT.items()},
            **{unit: f"({days} // {size})" for unit, size in _DAYS_BY_UNIT.items()},
            "monthsOfYear": f"({months} % 12)",
        }
    for key, sql in components.items():
        if key.lower() == name.lower():
            return SqlValue(sql, INTEGER)
    raise build_unsupported_error(
        f".{name} of a {subject.type.kind}", f"use one of {', '.join(components)}"
    )


def _build_duration(months: object, days: object, *operands: SqlValue) -> SqlValue:
    fields = {"months": f"({months})::BIGINT", "days": f"({days})::BIGINT"}
    return propagate_null(build_struct(fields, DURATION), DURATION, *operands)


def _add_duration(operator: str, base: SqlValue, duration: SqlValue) -> SqlValue:
    months, days = (f"{operator} {duration.get_field(name)}" for name in ("months", "days"))
    if base.type == DATE:
        return SqlValue(f"({base} + to_months({months}) + to_days({days}))::DATE", DATE)
    return _build_duration(
        f"{base.get_field('months')} {months}", f"{base.get_field('days')} {days}", base, duration
    )


register("+", "date|duration", "duration")(partial(_add_duration, "+"))
register("-", "date|duration", "duration")(partial(_add_duration, "-"))
register("+", "duration", "date")(lambda duration, day: _add_duration("+", day, duration))
register_template("date", "", "make_timestamp(epoch_us(now()))::DATE", DATE)
register_template("date", "date", "{}", DATE)


@register("date", "string")
def _parse_date(text: SqlValue) -> SqlValue:
    error = InvalidDataError("date() takes a real date that is written as in '2025-12-31'.")
    if text.constant is None:
        is_valid = f"regexp_full_match({text}, '[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}')"
        return fail_if(f"NOT {is_valid}", error, SqlValue(f"{text}::DATE", DATE))
    parts = re.fullmatch(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?))?)?", text.constant)
    try:
        day = date(*map(int, parts.groups(1))) if parts else date.fromisoformat(text.constant)
    except ValueError:
        raise error from None
    return bind_constant(day, {})


@register("date", "map")
def _build_date(components: SqlValue) -> SqlValue:
    values = {key: value for key, (_, value) in get_entries(components).items()}
    keys = ("year", "month", "day")
    if set(values) != set(keys[: len(values)]) or {v.type for v in values.values()} != {INTEGER}:
        raise build_unsupported_error(
            "date() of this map", "write date({year: 2025, month: 12, day: 31})"
        )
    return SqlValue(f"make_date({', '.join(str(values.get(key, 1)) for key in keys)})", DATE)


@register("date.truncate", "string", "date")
def _truncate_date(unit: SqlValue, day: SqlValue | None = None) -> SqlValue:
    if str(unit.constant).lower() not in ("year", "quarter", "month", "week", "day"):
        raise build_unsupported_error(
            "date.truncate() to this unit", "use year, quarter, month, week or day"
        )
    return SqlValue(f"date_trunc({unit}, {day or call_function('date')})::DATE", DATE)


@register("duration", "string|map")
def _parse_duration(source: SqlValue) -> SqlValue:
    amounts = {}
    if source.type.kind == "map":
        amounts = {key: value for key, (_, value) in get_entries(source).items()}
    elif period := _PERIOD_PATTERN.fullmatch(source.constant or ""):
        numbers = (bind_constant(int(number), {}) for number in period.groups(0))
        amounts = dict(zip(("years", "months", "weeks", "days"), numbers, strict=True))
    has_known_units = amounts.keys() <= {*_MONTHS_BY_UNIT, *_DAYS_BY_UNIT}
    if not has_known_units or {amount.type for amount in amounts.values()} != {INTEGER}:
        raise build_unsupported_error(
            "this duration", "use whole days or more: duration({months: 3}) or duration('P1Y')"
        )
    months, days = (
        " + ".join(f"{amounts[u]} * {size}" for u, size in sizes.items() if u in amounts) or 0
        for sizes in (_MONTHS_BY_UNIT, _DAYS_BY_UNIT)
    )
    return _build_duration(months, days, *amounts.values())


@register("duration.indays", "date", "date")
def _subtract_in_days(start: SqlValue, end: SqlValue) -> SqlValue:
    return _build_duration(0, f"{end} - {start}", start, end)


@register("duration.inmonths", "date", "date")
def _subtract_in_months(start: SqlValue, end: SqlValue) -> SqlValue:
    return _build_duration(_count_whole_months(start, end), 0, start, end)


@register("duration.between", "date", "date")
def _subtract_dates(start: SqlValue, end: SqlValue) -> SqlValue:
    months = _count_whole_months(start, end)
    return _build_duration(months, f"{end} - ({start} + to_months({months}))::DATE", start, end)


def _count_whole_months(start: SqlValue, end: SqlValue) -> str:
    first, last = (f"((year({d}) * 12 + month({d})) * 32 + day({d}))" for d in (start, end))
    return f"(({last} - {first}) // 32)"
