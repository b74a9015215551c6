"""Implement the `text2cypher` source: translate a question, then run it as a graph query.

Rows are cached, and counted for hot queries, under the Cypher rather than the question. They are
therefore invalidated when the data changes, and a deleted translation no longer resolves to them.
"""

import asyncio

import msgspec

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.contract import (
    CacheEntry,
    CypherTranslation,
    QueryExecutor,
    QueryRequest,
)
from hermes_pipelines.query.text2cypher import bundled
from hermes_pipelines.query.text2cypher.graph_reader import AgentGraphReader
from hermes_pipelines.query.text2cypher.store import USER_AUTHOR, SavedTranslation, TranslationStore
from hermes_pipelines.query.text2cypher.text_matching import normalize_question, rank_by_similarity
from hermes_pipelines.settings import Settings

_SUGGESTION_COUNT = 3


async def translate_question(agent: QueryExecutor, request: QueryRequest) -> CypherTranslation:
    """Return the Cypher for a question. Saved and bundled ones bypass the LLM queue."""
    question, external = request.text, await AgentGraphReader(agent).is_external()
    saved = TranslationStore(agent.settings).get_translation(question, external)
    if saved := saved or (None if external else bundled.get_translation(question)):
        return CypherTranslation(saved.cypher, saved.written_by, is_new=False)
    if not agent.settings.maker_model:
        raise InvalidDataError(_format_missing_llm_error(agent.settings, question, external))
    entry = await agent.get_coalesced_entry(request, normalize_question(question))
    return msgspec.json.decode(entry.data, type=CypherTranslation)


async def generate_translation(agent: QueryExecutor, request: QueryRequest) -> CacheEntry:
    from hermes_pipelines.query.text2cypher.completion import require_maker_endpoint
    from hermes_pipelines.query.text2cypher.generator import CypherGenerator

    graph, store = AgentGraphReader(agent), TranslationStore(agent.settings)
    external = await graph.is_external()
    # another agent may have saved it since
    if not (saved := store.get_translation(request.text, external)):
        examples = await asyncio.to_thread(_list_examples, store, external)
        saved = await CypherGenerator(
            graph, require_maker_endpoint(agent.settings)
        ).generate_translation(request.text, examples, external)
        await asyncio.to_thread(store.save_translation, saved)
    translation = CypherTranslation(saved.cypher, saved.written_by, is_new=True)
    return CacheEntry(data=msgspec.Raw(msgspec.json.encode(translation)), truncated=False)


def _list_examples(store: TranslationStore, external: bool) -> list[SavedTranslation]:
    """List the few-shot examples. LLM translations are unverified, so would propagate errors."""
    user_examples = [
        saved for saved in store.list_translations(USER_AUTHOR) if saved.external == external
    ]
    return user_examples if external else user_examples + bundled.list_examples()


def _format_missing_llm_error(settings: Settings, question: str, external: bool) -> str:
    from hermes_pipelines.query.text2cypher.completion import describe_missing_llm

    message = f"This question has no saved or bundled translation. {describe_missing_llm(settings)}"
    if external:
        return f"{message} The bundled questions do not apply to an external graph."
    bundled_questions = [saved.question for saved in bundled.list_general_translations()]
    suggestions = "".join(
        f"\n  {bundled_questions[index]}"
        for index in rank_by_similarity(question, bundled_questions, _SUGGESTION_COUNT)
    )
    return (
        f"{message}\nThe most similar bundled questions, which need no "
        f"LLM:{suggestions}\n`hermes-pipelines questions list --bundled` lists them all."
    )
