import re
from dataclasses import replace
from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hermes_pipelines.analytics.aggregates import trend, wilshire
from hermes_pipelines.analytics.charts import chart_svg
from hermes_pipelines.schemas import Payload

PAYLOAD = Payload("name", 1, datetime(2025, 1, 1, tzinfo=UTC), "version", False, [])


def render_chart(module, rows, sample=False):
    payload = replace(PAYLOAD, rows=rows, sample=sample)
    return ElementTree.fromstring(chart_svg(module.AGGREGATE, payload))


def render_quarters_chart(*rows):
    names = ("quarter", "asset_label", "market_value_usd", "complete")
    return render_chart(trend, [dict(zip(names, (*row, True), strict=False)) for row in rows])


def render_ranking_chart(*rows):
    names = ("index", "change_1y", "as_of")
    return render_chart(
        wilshire, [dict(zip(names, (*row, "2025-01-02"), strict=False)) for row in rows]
    )


def extract_texts(svg):
    return [text.text for text in svg.iterfind(".//{*}text")]


def extract_rectangles(svg, predicate="@fill"):
    """Return each matching rectangle as (x1, y1, x2, y2)."""
    paths = "".join(path.get("d") for path in svg.iterfind(f".//{{*}}path[{predicate}]"))
    return [tuple(map(int, box)) for box in re.findall(r"M(\S+) (\S+?)H(\S+?)V(\S+?)H\S+?z", paths)]


def test_quarters_chart_draws_negative_values_below_zero_at_same_scale():
    svg = render_quarters_chart(("2025Q1", "Debt", 300e6), ("2025Q1", "Swaps", -100e6))
    (_, zero, _, top), (_, second_zero, _, bottom), *_legend = extract_rectangles(svg)
    assert zero == second_zero
    assert zero - top == pytest.approx(3 * (bottom - zero), abs=3)
    assert {"$200.0M", "-$100.0M", "Debt", "Swaps"} <= set(extract_texts(svg))


def test_quarters_chart_fades_and_annotates_incomplete_quarter():
    svg = render_quarters_chart(("2025Q1", "Debt", 5e9), ("2025Q2", "Debt", 1e9, False))
    assert len(extract_rectangles(svg, "@opacity")) == 1
    assert {"2025Q1", "2025Q2*"} <= set(extract_texts(svg))
    assert extract_texts(svg)[-1].startswith("* Incomplete")


def test_quarters_chart_shows_gap_for_quarter_without_filings():
    texts = extract_texts(render_quarters_chart(("2024Q4", "Debt", 1.0), ("2025Q2", "Debt", 1.0)))
    assert texts[texts.index("2024Q4") + 1] == "no data"


def test_quarters_chart_retains_quarters_across_long_gap():
    assert {"2019Q4", "2025Q2"} <= set(
        extract_texts(render_quarters_chart(("2019Q4", "A", 1.0), ("2025Q2", "A", 1.0)))
    )


def test_quarters_chart_notes_truncated_history():
    rows = [
        (f"{year}Q{number}", "Debt", 1.0) for year in range(2020, 2025) for number in (1, 2, 3, 4)
    ]
    assert extract_texts(render_quarters_chart(*rows))[-1] == "The newest 12 of 20 quarters."


def test_ranking_chart_shows_date_of_each_row():
    texts = extract_texts(
        render_ranking_chart(("Old", 0.2, "2018-01-29"), ("New", 0.1, "2024-06-28"))
    )
    assert texts[3:] == ["Old", "20.0%", "2018-01-29", "New", "10.0%", "2024-06-28"]


def test_quarters_chart_groups_small_series_and_includes_them_in_total():
    texts = extract_texts(
        render_quarters_chart(
            *[("2025Q1", f"Kind {number}", 10.0 * number) for number in range(1, 11)]
        )
    )
    assert {"Kind 10", "Everything else", "$550"} <= set(texts)
    assert "Kind 1" not in texts


def test_ranking_chart_draws_negative_values_leftwards_and_null_as_dash():
    svg = render_ranking_chart(("Up", 0.2), ("Down", -0.1), ("New", None))
    (zero, _, right, _), _, (second_zero, _, left, _) = extract_rectangles(svg)
    assert zero == second_zero
    assert right - zero == pytest.approx(2 * (zero - left), abs=2)
    assert extract_texts(svg)[4::3] == ["20.0%", "-10.0%", "-"]


def test_ranking_chart_notes_truncated_rows():
    assert (
        extract_texts(render_ranking_chart(*[("A", 0.1)] * 1000))[-1]
        == "The first 20 of 1,000 rows."
    )


def test_chart_labels_empty_sample_data():
    assert extract_texts(render_chart(trend, [], sample=True)) == [
        "Market value by quarter (sample data)",
        "Nothing to show.",
    ]


def test_chart_escapes_markup_in_labels():
    assert "<script>&</script>" in extract_texts(render_ranking_chart(("<script>&</script>", 1.0)))


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["2019Q4", "2024Q4", "2025Q1"]),
            st.text(st.characters(), max_size=50),
            st.none() | st.floats(-1e15, 1e15),
            st.booleans(),
        ),
        min_size=1,
    )
)
def test_chart_bars_stay_within_image_bounds(rows):
    for svg in (render_quarters_chart(*rows), render_ranking_chart(*[row[1:3] for row in rows])):
        width, height = int(svg.get("width")), int(svg.get("height"))
        for x1, y1, x2, y2 in extract_rectangles(svg):
            assert min(x1, x2, y1, y2) >= 0 and max(x1, x2) <= width and max(y1, y2) <= height
