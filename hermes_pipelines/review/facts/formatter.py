"""Format figures as English or Chinese clauses and tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from hermes_pipelines.formatting import format_value
from hermes_pipelines.review.facts.registry import (
    CitableFact,
    FactPeriod,
    capitalize_first,
    escape_markdown,
)
from hermes_pipelines.review.vocabulary import Language, load_vocabulary
from hermes_pipelines.schemas import ColumnKind

_SPAN_TEMPLATES = {
    "1d": ("on the day to {}", "{}当日"),
    "1m": ("over the month to {}", "截至{}的一个月内"),
    "ytd": ("in the year to date as of {}", "年初至{}"),
    "1y": ("over the twelve months to {}", "截至{}的一年内"),
}
_MIN_DISPLAYED_CHANGE = 0.0005


class FactSubject(NamedTuple):
    name: str
    en: str = "{}"
    """The English template that the name is substituted into."""
    zh: str = "{}"
    part_of: tuple[str, ...] = ()


class TimePhrase(NamedTuple):
    en: str
    zh: str
    period: FactPeriod | None = None
    base_period: FactPeriod | None = None
    is_partial: bool = False

    def append_note(self, en: str, zh: str) -> "TimePhrase":
        """Append a note in parentheses, which it shares with any earlier note."""
        if self.en.endswith(")"):
            return self._replace(
                en=f"{self.en[:-1]}; {en})", zh=f"{self.zh[:-1]},{zh}{self.zh[-1]}"
            )
        return self._replace(en=f"{self.en} ({en})", zh=f"{self.zh}({zh})")


def describe_quarter(quarter: str, is_complete: bool = True) -> TimePhrase:
    time_phrase = TimePhrase(
        f"in {quarter}", quarter, FactPeriod.parse(quarter), is_partial=not is_complete
    )
    return (
        time_phrase
        if is_complete
        else time_phrase.append_note("an incomplete quarter", "数据不完整")
    )


def describe_quarter_change(previous_quarter: str, quarter: str) -> TimePhrase:
    en, zh = f"in {quarter} from {previous_quarter}", f"{quarter}较{previous_quarter}"
    return TimePhrase(en, zh, FactPeriod.parse(quarter), FactPeriod.parse(previous_quarter))


def describe_day(day: str, span: str | None = None) -> TimePhrase:
    en, zh = _SPAN_TEMPLATES[span] if span else ("on {}", "{}")
    return TimePhrase(en.format(day), zh.format(day), FactPeriod.parse(day, span))


def describe_latest_filings(day: str) -> TimePhrase:
    return TimePhrase(
        f"in the latest filings, to {day}", f"截至{day}的最新申报中", FactPeriod.parse(day)
    )


def format_signed_percent(change: float | None) -> str:
    return "-" if change is None else f"{change:+z,.1%}".replace("+0.0%", "0.0%")


@dataclass(frozen=True)
class FactFormatter:
    source: str
    language: Language

    def select_language(self, en: str, zh: str) -> str:
        return en if self.language == "en" else zh

    def localize_name(self, name: str) -> str:
        aliases = load_vocabulary().subjects.get(name.casefold(), [name])
        return escape_markdown(self.select_language(name, aliases[0]))

    def build_level_fact(
        self,
        measure: str,
        subject: FactSubject | None,
        unit: ColumnKind,
        value: Any,
        time_phrase: TimePhrase,
        **fact_fields: Any,
    ) -> CitableFact:
        figure = format_value(unit, value)
        text = self._format_clause(measure, subject, f"was {figure}", f"为{figure}", time_phrase)
        return self.build_fact(
            text, time_phrase, subject, measure=measure, value=value, unit=unit, **fact_fields
        )

    def build_change_fact(
        self,
        measure: str,
        subject: FactSubject | None,
        value: float,
        time_phrase: TimePhrase,
        **fact_fields: Any,
    ) -> CitableFact:
        magnitude = format_value("fraction", abs(value))
        en, zh = ("rose", "上升") if value > 0 else ("fell", "下降")
        if not value:
            en, zh = "was unchanged", "持平"
        elif abs(value) < _MIN_DISPLAYED_CHANGE:
            en, zh = f"{en} less than 0.1%", f"{zh}不到0.1%"
        else:
            en, zh = f"{en} {magnitude}", f"{zh}{magnitude}"
        text = self._format_clause(measure, subject, en, zh, time_phrase)
        fact_fields |= {"measure": measure, "value": value, "unit": "fraction", "is_change": True}
        return self.build_fact(text, time_phrase, subject, **fact_fields)

    def build_table_fact(
        self,
        caption: tuple[str, str],
        time_phrase: TimePhrase,
        columns: dict[str, str],
        rows: Sequence[Any],
    ) -> CitableFact:
        """Build a Markdown table whose first column labels the rows.

        `columns` maps each English heading to its Chinese translation.
        """
        headings = [self.select_language(en, zh) for en, zh in columns.items()]
        alignment_row = [":--", *["--:"] * (len(headings) - 1)]
        title = self.select_language(
            f"{caption[0]} {time_phrase.en}".strip(), f"{time_phrase.zh}{caption[1]}"
        )
        cells = [[capitalize_first(first), *rest] for first, *rest in rows]
        lines = [f"| {' | '.join(line)} |" for line in (headings, alignment_row, *cells)]
        return self.build_fact("\n".join([f"*{title}*", "", *lines]), time_phrase, kind="table")

    def build_fact(
        self,
        text: str,
        time_phrase: TimePhrase,
        subject: FactSubject | None = None,
        **fact_fields: Any,
    ) -> CitableFact:
        return CitableFact(
            source=self.source,
            text=text,
            subjects=(subject.name.casefold(), *subject.part_of) if subject else (),
            period=time_phrase.period,
            base_period=time_phrase.base_period,
            is_partial=time_phrase.is_partial,
            **fact_fields,
        )

    def _format_clause(
        self, measure: str, subject: FactSubject | None, en: str, zh: str, time_phrase: TimePhrase
    ) -> str:
        measure_terms = load_vocabulary().measures[measure]
        subject_text = (
            self.select_language(subject.en, subject.zh).format(self.localize_name(subject.name))
            if subject
            else ""
        )
        measure_text = self.select_language(measure_terms.en, measure_terms.zh).format(subject_text)
        return self.select_language(
            f"{measure_text} {en} {time_phrase.en}".strip(),
            f"{measure_text}{f'在{time_phrase.zh}' * bool(time_phrase.zh)}{zh}",
        )
