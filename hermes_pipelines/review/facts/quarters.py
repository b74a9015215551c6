"""Select the quarters that a draft may report on and compare."""

from collections.abc import Iterator
from dataclasses import dataclass

from hermes_pipelines.review.facts.current_view import HoldingRows, format_fund_count
from hermes_pipelines.review.facts.formatter import (
    FactFormatter,
    FactSubject,
    TimePhrase,
    describe_quarter,
    describe_quarter_change,
)
from hermes_pipelines.review.facts.registry import CitableFact
from hermes_pipelines.schemas import Row


@dataclass(frozen=True)
class QuarterRows(HoldingRows):
    name: str

    @property
    def is_complete(self) -> bool:
        return bool(self.rows[0]["complete"])

    @property
    def fund_count(self) -> int:
        return int(self.rows[0]["funds_reporting"])


class QuarterComparison:
    def __init__(self, rows: list[Row], current_view: HoldingRows | None = None) -> None:
        names = sorted({row["quarter"] for row in rows})
        quarters_by_name = {name: _select_quarter(rows, name) for name in names}
        self.newest = quarters_by_name[names[-1]]
        self.current = next(
            (quarter for quarter in reversed(quarters_by_name.values()) if quarter.is_complete),
            self.newest,
        )
        """The newest complete quarter, or the newest quarter if none is complete."""
        year, quarter_index = divmod(
            int(self.current.name[:4]) * 4 + int(self.current.name[-1]) - 2, 4
        )
        previous = quarters_by_name.get(f"{year}Q{quarter_index + 1}")
        self.previous = (
            previous if previous and previous.is_complete and self.current.is_complete else None
        )
        """The quarter before `current`, or None unless both are complete."""
        self.current_view = current_view
        self.breakdown = current_view if current_view and not self.previous else self.current
        """The rows to tabulate: the current view, unless a quarter has a change to show."""

    def build_total_facts(
        self, formatter: FactFormatter, measure: str, subject: FactSubject, column: str
    ) -> Iterator[CitableFact]:
        """Yield totals of `column` with fund counts, which affect a total as much as prices do."""

        def build_total_fact(
            holdings: HoldingRows, time_phrase: TimePhrase, placement: str
        ) -> CitableFact:
            time_phrase = append_notional_note(time_phrase, measure, holdings.rows)
            total = holdings.sum_column(column)
            return formatter.build_level_fact(
                measure, subject, "usd", total, time_phrase, placement=placement
            )

        current, previous, current_view = self.current, self.previous, self.current_view
        en, zh = (
            f"with {format_fund_count(current.fund_count)} reporting",
            f"{current.fund_count:,}只基金申报",
        )
        if current_view:
            yield build_total_fact(current_view, current_view.time_phrase, "lead")
        if current.is_complete:
            time_phrase = current.time_phrase.append_note(en, zh)
            yield build_total_fact(current, time_phrase, "body" if current_view else "lead")
        elif not current_view:
            yield build_total_fact(current, current.time_phrase, "lead")
        if previous and (previous_total := previous.sum_column(column)) > 0:
            time_phrase = describe_quarter_change(previous.name, current.name)
            if previous.fund_count != current.fund_count:
                time_phrase = time_phrase.append_note(
                    f"{en} against {previous.fund_count:,}", f"{zh},上季为{previous.fund_count:,}只"
                )
            change = current.sum_column(column) / previous_total - 1
            yield formatter.build_change_fact(
                measure, subject, change, time_phrase, placement="lead"
            )
        if self.newest is not current:
            yield build_total_fact(self.newest, self.newest.time_phrase, "body")

    def build_fund_count_facts(self, formatter: FactFormatter) -> Iterator[CitableFact]:
        for quarter in filter(None, (self.current, self.previous)):
            yield formatter.build_level_fact(
                "funds", None, "count", quarter.fund_count, quarter.time_phrase, placement="spare"
            )
        if self.previous:
            change, time_phrase = (
                self.current.fund_count / self.previous.fund_count - 1,
                describe_quarter_change(self.previous.name, self.current.name),
            )
            yield formatter.build_change_fact("funds", None, change, time_phrase, placement="spare")

    def build_caveat_facts(self, formatter: FactFormatter) -> Iterator[CitableFact]:
        if not self.newest.is_complete:
            name, fund_count = self.newest.name, self.newest.fund_count
            text = formatter.select_language(
                f"the data for {name} is incomplete, with {format_fund_count(fund_count)} "
                "reporting, so its totals cannot be compared with other quarters",
                f"{name}的数据不完整,仅有{fund_count:,}只基金申报,其总额不能与其他季度比较",
            )
            yield formatter.build_fact(text, self.newest.time_phrase)
        if self.current.is_complete and not self.previous:
            text = formatter.select_language(
                f"the quarter before {self.current.name} has too little data to measure a change",
                f"{self.current.name}的上一季度数据不足,无法计算变动",
            )
            yield formatter.build_fact(text, self.current.time_phrase)


def append_notional_note(time_phrase: TimePhrase, measure: str, rows: list[Row]) -> TimePhrase:
    """Append the number of positions that a notional omits, if `measure` is the notional."""
    if measure != "notional" or "positions_without_notional" not in rows[0]:
        return time_phrase
    count = sum(row["positions_without_notional"] for row in rows)
    return time_phrase.append_note(
        f"{count:,} position{'' if count == 1 else 's'} without a notional",
        f"{count:,}个头寸无名义金额",
    )


def _select_quarter(rows: list[Row], name: str) -> QuarterRows:
    quarter_rows = [row for row in rows if row["quarter"] == name]
    return QuarterRows(quarter_rows, describe_quarter(name, quarter_rows[0]["complete"]), name)
