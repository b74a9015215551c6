"""Look up a question's words in the graph, so that the LLM need not guess names or ids."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cache

from hermes_pipelines.query.cypher.tokens import quote_name
from hermes_pipelines.query.text2cypher import bundled
from hermes_pipelines.query.text2cypher.graph_reader import AgentGraphReader
from hermes_pipelines.schemas import Row

MATCHES_PER_WORD = 8
_MAX_WORDS = 10

_WORD_PATTERN = re.compile(r"[0-9A-Za-zÀ-ÖØ-öø-ɏ]+(?:&[A-Za-z]+)?")
_STOP_WORDS = """about all an any as at be between by did do does from give has have i if in it its
    list me much my no not of on or our per please show tell than that their them there these this
    to was we were what when where who whose with own owns inc corp co ltd plc llc"""

_NAME_QUERY = """
    MATCH (n:{label}) WHERE toLower(n.name) =~ $pattern
    WITH n, size([word IN $words WHERE toLower(n.name) CONTAINS word]) AS shared
    RETURN {columns}, shared ORDER BY shared DESC, size(n.name), n.name LIMIT $most"""
_CODE_QUERY = """
    MATCH (s:Security) WHERE s.ticker IN $codes OR s.cusip IN $codes OR s.isin IN $codes
    OPTIONAL MATCH (s)-[:ISSUED_BY]->(i:Issuer)
    RETURN 'Security' AS label, s.id AS id, s.title AS title, s.ticker AS ticker, s.cusip AS cusip,
        i.id AS issuer_id, i.name AS issuer
    ORDER BY id LIMIT $most"""


async def find_entities_by_name(
    graph: AgentGraphReader, question: str, properties_by_label: Mapping[str, Iterable[str]]
) -> list[Row]:
    """Find nodes whose name contains a word of `question`.

    `properties_by_label` maps each label that has a `name` to the properties to return.
    """
    words = sorted({word.lower() for word in _WORD_PATTERN.findall(question) if len(word) > 2})
    entities: list[Row] = []
    for label, properties in properties_by_label.items():
        columns = ", ".join(f"n.{name} AS {name}" for name in map(quote_name, properties))
        cypher = _NAME_QUERY.format(label=quote_name(label), columns=columns)
        matches: list[Row] = []
        for word in _select_search_words(question):
            rows = await graph.fetch_rows(
                cypher, pattern=_build_word_pattern(word), words=words, most=MATCHES_PER_WORD + 1
            )
            matches += [row for row in rows[:MATCHES_PER_WORD] if row not in matches]
            if len(rows) > MATCHES_PER_WORD:
                matches.append({"more_names_contain": word, "shared": 0})
        matches.sort(key=lambda row: -row.pop("shared"))
        entities += [{"label": label, **row} for row in matches]
    return entities


async def find_securities_by_code(graph: AgentGraphReader, question: str) -> list[Row]:
    """Find securities whose ticker, CUSIP or ISIN occurs in `question`."""
    codes = {word.upper() for word in _select_search_words(question)}
    codes.update(re.findall(r"\b[A-Z]{1,5}(?:[./-][A-Z])?\b", question))
    return (
        await graph.fetch_rows(_CODE_QUERY, codes=sorted(codes), most=MATCHES_PER_WORD)
        if codes
        else []
    )


def extract_specific_terms(question: str) -> list[str]:
    """Return the numbers and the uncommon capitalized words in `question`."""
    words = _WORD_PATTERN.findall(question)[1:]
    proper_nouns = [
        word for word in words if word[0].isupper() and word.lower() not in _get_common_words()
    ]
    return [*filter(str.isdigit, words), *proper_nouns]


def _select_search_words(question: str) -> list[str]:
    """Select the words that may be part of a name: uncommon ones first, then capitalized ones."""
    words = [word for word in _WORD_PATTERN.findall(question) if len(word) > 1]
    uncommon = [word for word in words if word.lower() not in _get_common_words()]
    uncommon.sort(key=str.islower)
    capitalized = [word for word in words[1:] if word[0].isupper()]
    return list(dict.fromkeys(word.lower() for word in uncommon + capitalized))[:_MAX_WORDS]


@cache
def _get_common_words() -> set[str]:
    text = " ".join(
        [
            _STOP_WORDS,
            *(translation.question for translation in bundled.list_general_translations()),
        ]
    )
    return set(_WORD_PATTERN.findall(text.lower()))


def _build_word_pattern(word: str) -> str:
    """Build a regex that matches `word` with or without accents, which most filers omit.

    `word` contains no regex metacharacters, so it needs no escaping.
    """
    unaccented = unicodedata.normalize("NFD", word).encode("ascii", "ignore").decode() or word
    return f"(.*[^a-z0-9])?({word}|{unaccented})([^a-z0-9].*)?"
