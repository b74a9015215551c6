"""The page, and the few SVG elements that the charts are made of."""

import re
from html import escape

from hermes_pipelines.formatting import replace_control_characters

WIDTH, MARGIN, TOP = 760, 16, 52
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#5d4a9c")
"""Mostly Okabe and Ito's, which colour-blind readers can tell apart."""
_NOT_IN_XML = re.compile("[\ud800-\udfff\ufffe\uffff]")

Drawing = tuple[list[str], int]
"""Elements, and the height that they need."""


def box(x1: float, y1: float, x2: float, y2: float) -> str:
    return f"M{x1:.0f} {y1:.0f}H{x2:.0f}V{y2:.0f}H{x1:.0f}z"


def filled(boxes: list[str], color: str, faded: bool = False) -> str:
    opacity = ' opacity=".35"' if faded else ""
    return f'<path d="{"".join(boxes)}" fill="{color}"{opacity}/>' if boxes else ""


def text(x: float, y: float, words: str) -> str:
    content = escape(_NOT_IN_XML.sub(" ", replace_control_characters(words)))
    return f'<text x="{x:.0f}" y="{y:.0f}">{content}</text>'


def aligned(anchor: str, texts: list[str]) -> str:
    return f'<g text-anchor="{anchor}">{"".join(texts)}</g>'


def clipped(words: str, length: int) -> str:
    return words if len(words) <= length else words[: length - 1] + "…"
