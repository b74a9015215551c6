"""Load the bundled questions: built-in translations, few-shot examples and the evaluation set."""

import tomllib
from functools import cache
from importlib.resources import files

import msgspec

from hermes_pipelines.query.text2cypher.store import SavedTranslation
from hermes_pipelines.query.text2cypher.text_matching import normalize_question

BUNDLED = "bundled"


class BundledQuestion(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    question: str
    cypher: str
    also: tuple[str, ...] = ()
    """Alternative phrasings of the question."""
    ranked: bool = False
    """Whether row order is part of the expected result."""
    sample_only: bool = False
    """Whether it names an entity in the evaluation data, and so is never served to users."""

    @property
    def translation(self) -> SavedTranslation:
        return SavedTranslation(self.question, self.cypher.strip(), BUNDLED)


@cache
def load_questions() -> dict[str, BundledQuestion]:
    text = files(__package__).joinpath("bundled.toml").read_text(encoding="utf-8")
    return msgspec.convert(tomllib.loads(text), dict[str, BundledQuestion])


def list_general_translations() -> list[SavedTranslation]:
    """List the translations that apply to any data, excluding the `sample_only` ones."""
    return [entry.translation for entry in load_questions().values() if not entry.sample_only]


def list_examples(excluded_name: str | None = None) -> list[SavedTranslation]:
    return [entry.translation for name, entry in load_questions().items() if name != excluded_name]


def get_translation(question: str) -> SavedTranslation | None:
    return _index_translations().get(normalize_question(question))


@cache
def _index_translations() -> dict[str, SavedTranslation]:
    return {
        normalize_question(phrasing): entry.translation
        for entry in load_questions().values()
        for phrasing in (entry.question, *entry.also)
        if not entry.sample_only
    }
