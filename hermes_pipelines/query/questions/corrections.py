"""Let a user delete or override saved translations."""

import asyncio

from hermes_pipelines.errors import InvalidDataError
from hermes_pipelines.query.agent import open_query_agent
from hermes_pipelines.query.contract import QueryTask
from hermes_pipelines.query.hot import statistics
from hermes_pipelines.query.sources import build_request
from hermes_pipelines.query.text2cypher import bundled
from hermes_pipelines.query.text2cypher.graph_reader import AgentGraphReader
from hermes_pipelines.query.text2cypher.store import USER_AUTHOR, SavedTranslation, TranslationStore
from hermes_pipelines.schemas import Row
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.redis_connection import connect_redis, translate_redis_errors


def delete_translation(
    settings: Settings, id_or_question: str
) -> tuple[list[SavedTranslation], list[str]]:
    """Delete a saved translation. Return those deleted and the withdrawn hot queries' names."""
    if translations := TranslationStore(settings).find_translations(id_or_question):
        # Update Redis first: if that fails, the translation still exists and the command can be
        # retried.
        hot_query_names = _withdraw_hot_queries(settings, translations)
        for translation in translations:
            TranslationStore(settings).delete_translation(translation)
        return translations, hot_query_names
    if bundled.get_translation(id_or_question):
        raise InvalidDataError(
            "That question is bundled, so it cannot be deleted. Override its Cypher with "
            "`hermes-pipelines questions remember`."
        )
    raise InvalidDataError("No such question is saved. See `hermes-pipelines questions list`.")


def save_user_translation(settings: Settings, question: str, cypher: str) -> list[Row]:
    """Run `cypher`, save it over any earlier translation of `question`, and return its rows."""
    question = build_request(settings, QueryTask(source="text2cypher", query=question)).text
    rows, external = asyncio.run(_run_cypher(settings, cypher))
    translation, store = (
        SavedTranslation(question, cypher.strip(), USER_AUTHOR, external),
        TranslationStore(settings),
    )
    previous_translations = store.find_translations(translation.id) or filter(
        None, [bundled.get_translation(question)]
    )
    _withdraw_hot_queries(
        settings,
        [previous for previous in previous_translations if previous.cypher != translation.cypher],
    )
    store.save_translation(translation)
    return rows


async def _run_cypher(settings: Settings, cypher: str) -> tuple[list[Row], bool]:
    """Return the rows of `cypher`, and whether the graph is external."""
    async with open_query_agent(settings) as agent:
        graph = AgentGraphReader(agent)
        return await graph.fetch_rows(cypher), await graph.is_external()


def _withdraw_hot_queries(settings: Settings, translations: list[SavedTranslation]) -> list[str]:
    with translate_redis_errors(settings), connect_redis(settings) as redis:
        return [
            name
            for translation in translations
            for name in statistics.unregister_query(redis, translation.cypher)
        ]
