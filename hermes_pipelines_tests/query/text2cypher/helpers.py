from hermes_pipelines.settings import SecretValue
from hermes_pipelines_tests.query import helpers

QUESTION = "What is everything worth?"
TOTAL_VALUE_QUERY = """MATCH (g:Filing)-[h:HOLDS]->(:Security)
WHERE g.is_current
RETURN sum(h.value_usd) AS total"""
POSITION_COUNT_QUERY = (
    "MATCH (g:Filing)-[h:HOLDS]->(:Security) WHERE g.is_current RETURN count(h) AS total"
)


def configure_llm(settings, llm_server, **overrides):
    llm_settings = {"maker_model": "openai:maker", "maker_base_url": SecretValue(llm_server.url)}
    return helpers.override_settings(settings, **llm_settings | overrides)
