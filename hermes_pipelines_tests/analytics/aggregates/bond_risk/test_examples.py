from functools import partial

from hermes_pipelines.analytics.aggregates.bond_risk.examples import build_examples
from hermes_pipelines.analytics.aggregates.bond_risk.window_records import load_window_record
from hermes_pipelines.stores.lake.manifest import read_snapshot
from hermes_pipelines_tests.analytics.aggregates.bond_risk.builders import (
    build_bond,
    build_peer_bonds,
)

QUARTER_ENDS = ["2024-03-31", "2024-06-30", "2024-09-30", "2024-12-31", "2025-03-31", "2025-06-30"]
FIRST_QUARTER = 2024 * 12 + 3
BOND_FIELDS_BY_STATE = {".": {}, "D": {"default": True}, "A": {"arrears": True}, "P": {"price": 30}}
EXPECTED_BY_TRAJECTORY = {
    # The reported state in each quarter, mapped to the expected (has_event, weight).
    "......": (False, 1),
    "....D.": (True, 1),
    "..A...": (True, 1),
    ".P....": (True, 1),
    ".....D": (False, 1),  # after the four-quarter horizon
    "...   ": (False, 0.5),  # sold, so observed for half the horizon
    ".     ": None,
    "DDDDDD": None,
    "P..D..": None,
}


def test_build_examples_labels_credit_events_within_four_quarters(pipeline):
    def build_holding(trajectory, quarter):
        coupon = 6 + list(EXPECTED_BY_TRAJECTORY).index(
            trajectory
        )  # a distinct spread identifies the bond
        state = trajectory[quarter]
        return (
            ""
            if state == " "
            else build_bond(f"Bond {coupon}", coupon=coupon, **BOND_FIELDS_BY_STATE[state])
        )

    pipeline.load_files(
        *(
            pipeline.write_filing(
                *build_peer_bonds(count=21),
                *(build_holding(trajectory, quarter) for trajectory in EXPECTED_BY_TRAJECTORY),
                on=period,
            )
            for quarter, period in enumerate(QUARTER_ENDS)
        )
    )
    examples = build_examples(
        FIRST_QUARTER,
        FIRST_QUARTER + 15,
        partial(load_window_record, read_snapshot(pipeline.settings)),
    )
    labels = sorted(zip(examples.spread_bp, examples.has_event, examples.weight, strict=True))
    assert [label[1:] for label in labels[21:]] == list(
        filter(None, EXPECTED_BY_TRAJECTORY.values())
    )
