"""The query agent's name and queue names in Redis."""

AGENT_NAME = "query_agent"
SHARED_QUEUE = "hermes.query"
"""The queue that all agents share, and the name of the Celery task."""


def get_instance_queue(instance_id: str) -> str:
    return f"{SHARED_QUEUE}.{instance_id}"
