import json
import os

import pytest

from hermes_pipelines.errors import FatalError, InvalidDataError
from hermes_pipelines.query.text2cypher import store as module
from hermes_pipelines.query.text2cypher.store import SavedTranslation, TranslationStore


@pytest.fixture
def translation_store(settings):
    return TranslationStore(settings)


def list_translation_files(settings):
    return list(settings.data_dir.glob("questions/*/*"))


def test_get_translation_requires_same_question_and_graph_kind(translation_store):
    translation_store.save_translation(SavedTranslation("Top 5 funds?", "five", "a:model"))
    assert translation_store.get_translation("top 5 funds", external=False).cypher == "five"
    assert not translation_store.get_translation("Top 50 funds?", external=False)
    assert not translation_store.get_translation("Top 5 funds?", external=True)


def test_save_translation_evicts_least_recently_used_llm_translation_only(
    translation_store, settings, monkeypatch
):
    monkeypatch.setattr(module, "MAX_LLM_TRANSLATIONS", 2)
    for question, author in [("mine", "user"), ("one", "a:model"), ("two", "a:model")]:
        translation_store.save_translation(SavedTranslation(question, "cypher", author))
    for path in list_translation_files(settings):
        os.utime(path, (0, 0))
    translation_store.get_translation("one", external=False)
    translation_store.save_translation(SavedTranslation("three", "cypher", "a:model"))
    assert {translation.question for translation in translation_store.list_translations()} == {
        "mine",
        "one",
        "three",
    }


def test_get_translation_reads_format_version_1(translation_store, settings):
    document = {
        "format_version": 1,
        "question": "Who is biggest?",
        "cypher": "c",
        "written_by": "m",
    }
    (settings.ensure_directory("questions", "model") / "a0b6f05a8a219309.json").write_text(
        json.dumps(document)
    )
    assert translation_store.get_translation("who is biggest", external=False).cypher == "c"


@pytest.mark.parametrize(
    ("content", "error_class", "remedy"),
    [
        (b'{"format_version": 2}', FatalError, "Upgrade"),
        (b'{"format_version": 1, "quest', InvalidDataError, "Delete that file"),
        (b"\xff", InvalidDataError, "Delete that file"),
        (b"{}", InvalidDataError, "Delete that file"),
    ],
)
def test_get_translation_reports_and_preserves_newer_or_corrupt_file(
    translation_store, settings, content, error_class, remedy
):
    translation_store.save_translation(SavedTranslation("Why?", "cypher", "a:model"))
    [path] = list_translation_files(settings)
    path.write_bytes(content)
    with pytest.raises(error_class, match=f"{path.name}.*{remedy}"):
        translation_store.get_translation("Why?", external=False)
    assert path.read_bytes() == content
