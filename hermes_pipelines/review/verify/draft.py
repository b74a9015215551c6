"""Split a Markdown draft into paragraphs and sentences, and validate each."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from hermes_pipelines.analytics.charts.shapes import clipped
from hermes_pipelines.review.facts.registry import CitableFact, FactPeriod, FactRegistry
from hermes_pipelines.review.verify.sentences import SentenceValidator
from hermes_pipelines.review.verify.tokenizer import DraftToken

MAX_CHARACTERS = 40_000

_URL = re.compile(r"(?<=\]\()[^)\s]+|\b(?:[a-z]+://|www\.)[^\s<>)\]]*[^\s<>)\].,;]", re.I)
_LINK = re.compile(r"\[([^\[\]]*)\]\([^)\s]*\)")
_MARKUP = re.compile(r"!\[|</?[a-z!]|&#?\w+;|^\s*\[[^\]\n]*\]:", re.IGNORECASE | re.MULTILINE)
_BLOCK_PREFIX = re.compile(r"[\s>]*(?:(?P<heading>#{1,6})\s|[-*+]\s|(?P<item>\d\d?)[.)]\s|(?=\|))")


@dataclass
class _DraftParagraph:
    text: str
    heading_level: int = 0
    """0 for a paragraph that is not a heading."""
    sentences: list[list[DraftToken]] = field(default_factory=list)
    facts: list[CitableFact] = field(default_factory=list)


def validate_draft(
    draft: str,
    registry: FactRegistry,
    *,
    allowed_urls: Collection[str] = (),
    today: FactPeriod | None = None,
) -> list[str]:
    """Return the problems in `draft`, each phrased as feedback for the Maker.

    An empty list means that the draft can go to the Checker.
    """
    if not draft.strip():
        return ["The draft is empty."]
    if len(draft) > MAX_CHARACTERS:
        return [f"The draft is longer than {MAX_CHARACTERS:,} characters."]
    draft = re.sub(r"\]\(\s+", "](", registry.normalize_citations(draft))
    problems = [
        f"{url} is not a page that you read."
        for url in _URL.findall(draft)
        if url not in allowed_urls
    ]
    if markup := _MARKUP.search(draft):
        problems.append(
            f'"{markup[0]}": write plain Markdown, with no HTML, images or definitions.'
        )
    validator, paragraphs = SentenceValidator(registry, today), list(_split_paragraphs(draft))
    for paragraph in paragraphs:
        text = _URL.sub(" ", _LINK.sub(r"\1", paragraph.text))
        paragraph.sentences = _split_sentences(validator.tokenizer.tokenize(text))
        paragraph.facts = [
            fact
            for sentence in paragraph.sentences
            for fact in validator.find_supporting_facts(sentence)
        ]
    for index, paragraph in enumerate(paragraphs):
        section_facts = _collect_section_facts(paragraphs, index)
        ranking_tables = [fact for fact in section_facts if fact.kind == "table" and fact.subjects]
        context_facts = [*paragraph.facts, *ranking_tables] if paragraph.facts else section_facts
        for sentence in paragraph.sentences:
            excerpt = clipped(" ".join(token.text for token in sentence), 60)
            problems += [
                f"In «{excerpt}»: {problem}"
                for problem in validator.validate_sentence(sentence, context_facts)
            ]
    return list(dict.fromkeys(problems))


def find_supporting_facts(draft: str, registry: FactRegistry) -> list[CitableFact]:
    """Return the facts that a valid draft cites or restates."""
    validator = SentenceValidator(registry, None)
    paragraphs = (
        validator.tokenizer.tokenize(paragraph.text)
        for paragraph in _split_paragraphs(registry.normalize_citations(draft))
    )
    sentences = (sentence for tokens in paragraphs for sentence in _split_sentences(tokens))
    return list(
        {
            fact.id: fact
            for sentence in sentences
            for fact in validator.find_supporting_facts(sentence)
        }.values()
    )


def _split_paragraphs(draft: str) -> Iterator[_DraftParagraph]:
    lines: list[str] = []
    item_number = 0
    for line in [*draft.splitlines(), ""]:
        prefix = _BLOCK_PREFIX.match(line)
        # An out-of-sequence list number is treated as a figure.
        if prefix and prefix["item"]:
            item_number = int(prefix["item"]) if int(prefix["item"]) in (1, item_number + 1) else 0
            prefix = prefix if item_number else None
        if lines and (prefix or not line.strip()):
            yield _DraftParagraph(" ".join(lines))
            lines = []
        text = line[prefix.end() :] if prefix else line.lstrip("> ")
        if prefix and prefix["heading"]:
            yield _DraftParagraph(text, len(prefix["heading"]))
        elif line.strip():
            lines.append(text)


def _split_sentences(tokens: list[DraftToken]) -> list[list[DraftToken]]:
    sentences: list[list[DraftToken]] = [[]]
    for token in tokens:
        sentences[-1].append(token)
        if token.kind == "sentence_end":
            sentences.append([])
    return list(filter(None, sentences))


def _collect_section_facts(paragraphs: list[_DraftParagraph], index: int) -> list[CitableFact]:
    start = next(
        (position for position in range(index, -1, -1) if paragraphs[position].heading_level), 0
    )
    level = paragraphs[start].heading_level or 6
    end_indexes = (
        position
        for position in range(start + 1, len(paragraphs))
        if 0 < paragraphs[position].heading_level <= level
    )
    return [
        fact
        for paragraph in paragraphs[start : next(end_indexes, None)]
        for fact in paragraph.facts
    ]
