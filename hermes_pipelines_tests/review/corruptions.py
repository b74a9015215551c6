"""Corrupt true drafts with text edits that share no code with the validator."""

import random
import re
from pathlib import Path

from hermes_pipelines_tests.review import market_data

FACT_REGISTRIES = {language: market_data.build_fact_registry(language) for language in ("en", "zh")}

_UNIT_SWAPS = {
    "B": "M",
    "M": "B",
    "T": "B",
    "K": "M",
    " billion": " million",
    "%": " bp",
    "亿": "万",
}
_OPPOSITES = {
    "rose": "fell", "climbed": "dropped", "gained": "lost", "grew": "shrank",
    "advanced": "retreated",
    "jumped": "slumped", "expanded": "contracted", "rise": "fall", "growth": "decline",
    "larger": "smaller", "above": "below", "up": "down", "More": "Fewer", "上升": "下降",
    "上涨": "下跌", "扩大": "缩小", "走强": "走弱", "高于": "低于",
}  # fmt: skip
_OPPOSITES |= {down: up for up, down in _OPPOSITES.items()}
_OPPOSITES |= {"slipped": "firmed", "weakened": "strengthened", "dipped": "rallied", "drop": "gain"}
_OPPOSITES |= {"回落": "回升", "减少": "增加", "萎缩": "扩张"}
del (
    _OPPOSITES["below"],
    _OPPOSITES["up"],
    _OPPOSITES["decline"],
    _OPPOSITES["fall"],
)  # as in "makes up"
# Each replacement has the opposite direction or another value, so the claim becomes false.
_SUBJECT_SWAPS = {
    "common equity": "debt", "equities": "loans", "debt": "common equity", "loans": "equities",
    "currency derivatives": "loans", "all holdings": "debt", "munis": "equities",
    "health care": "energy", "financials": "technology", "energy": "health care",
    "technology": "financials", "United States": "Japan", "Japan": "Germany", "US": "UK",
    "Wilshire 5000": "DAX", "S&P 500": "Nasdaq", "DAX": "Wilshire 5000", "普通股": "贷款",
    "股票": "贷款", "债务": "股票", "医疗保健": "能源", "能源": "科技", "金融": "医疗保健",
    "美国": "法国", "日本": "德国", "市政债": "普通股", "贷款": "股票", "标普500": "恒生",
}  # fmt: skip
_PERIOD_SWAPS = {
    "Q3": "Q1", "Q2": "Q1", "Q4": "Q3", "2026": "2025", "third quarter": "fourth quarter",
    "September": "August", "09-30": "06-30", "this year": "this week", "past year": "past month",
    "year to date": "past month", "the month": "the year", "the day": "the year", "9月": "8月",
    "第三季度": "第四季度", "今年以来": "本周", "环比": "同比",
}  # fmt: skip
_NUMBER_WORD_SENTENCES = {
    "en": [" That is twice the usual.", " Nine funds hold it all.", " It is a third of the total."],
    "zh": ["这是往年的两倍。", "其中三成来自大型基金。", "约有四十只基金持有。"],
}


_MUTATION_MARKER = re.compile("«([^»]*)»")
_MUTATION_KINDS = {
    "g": "digit", "u": "unit", "d": "sign", "s": "subject", "p": "period",
    "n": "number in words", "c": "citation",
}  # fmt: skip


def _read_passages(name):
    for passage in Path(__file__).with_name(name).read_text("utf-8").split("\n====\n"):
        yield "zh" if passage.startswith("zh\n") else "en", passage.removeprefix("zh\n").strip()


def load_true_drafts():
    """Return (language, draft) pairs."""
    return [
        (language, market_data.resolve_placeholders(text))
        for language, text in _read_passages("true_drafts.md")
    ]


def load_marked_drafts():
    return [
        (language, _strip_mutations(text)) for language, text in _read_passages("marked_drafts.md")
    ]


def generate_marked_corruptions(seed):
    """Yield (kind, language, text) for each marker: `«rose|d:fell»` is true text, then mutations.

    Each draft is also rendered, once with a digit changed and once with a unit changed.
    """
    rng = random.Random(seed)
    for language, text in _read_passages("marked_drafts.md"):
        for marker in _MUTATION_MARKER.finditer(text):
            before, after = (
                _strip_mutations(text[: marker.start()]),
                _strip_mutations(text[marker.end() :]),
            )
            for mutation in marker[1].split("|")[1:]:
                yield _MUTATION_KINDS[mutation[0]], language, before + mutation[2:] + after
        rendered = FACT_REGISTRIES[language].expand_citations(_strip_mutations(text)).strip()
        edits = _list_edits(rendered, language, rng)
        for kind in filter(edits.get, ("digit", "unit")):
            start, end, replacement = rng.choice(edits[kind])
            yield kind, language, rendered[:start] + replacement + rendered[end:]


def _strip_mutations(text):
    return _MUTATION_MARKER.sub(lambda marker: marker[1].partition("|")[0], text)


def generate_corruptions(seed):
    """Yield up to two corruptions of each kind per true draft, both as cited and as rendered."""
    rng = random.Random(seed)
    for language, draft in load_true_drafts():
        for text in dict.fromkeys(
            [draft, FACT_REGISTRIES[language].expand_citations(draft).strip()]
        ):
            for kind, edits in _list_edits(text, language, rng).items():
                for start, end, replacement in rng.sample(edits, min(2, len(edits))):
                    yield kind, language, text[:start] + replacement + text[end:]


def _list_edits(text, language, rng):
    visible = re.sub(r"\{F\d+\}|(?m:^\d\. )", lambda match: " " * len(match[0]), text)
    digits = [
        (*match.span(), str((int(match[0]) + rng.randint(1, 9)) % 10))
        for match in re.finditer(r"\d", visible)
    ]
    units = [
        (*match.span(), _UNIT_SWAPS[match[0]])
        for match in re.finditer(rf"(?<=\d)(?:{'|'.join(_UNIT_SWAPS)})", visible)
    ]
    signs = [
        (*match.span(), "" if match[0] == "-" else "-")
        for match in re.finditer(r"(?<= )[-+](?=[$\d])|(?<= )(?=\$\d)", visible)
    ]
    return {
        "digit": digits,
        "unit": units,
        # "This does not mean a fall" stays true of a rise.
        "sign": signs + _list_swaps(visible.partition("不代表")[0], _OPPOSITES),
        "subject": _list_swaps(visible, _SUBJECT_SWAPS),
        "period": _list_swaps(visible, _PERIOD_SWAPS),
        "number in words": [(len(text), len(text), rng.choice(_NUMBER_WORD_SENTENCES[language]))],
    }


def _list_swaps(text, swaps):
    return [
        (*match.span(), replacement)
        for original, replacement in swaps.items()
        for match in re.finditer(
            rf"(?<![a-z]){re.escape(original)}(?![a-z])",
            text,
            0 if original == "US" else re.IGNORECASE,
        )
    ]
