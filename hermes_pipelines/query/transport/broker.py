"""Send and receive Celery messages on Redis through kombu, Celery's messaging library.

No Celery worker is used, because it cannot kill a task that is blocked in native code.
"""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from kombu.connection import Connection
from kombu.entity import Queue
from kombu.exceptions import OperationalError
from kombu.messaging import Consumer, Producer
from kombu.transport import redis as redis_transport
from redis import ConnectionError as RedisConnectionError
from redis import RedisError

from hermes_pipelines.errors import HermesError
from hermes_pipelines.query.transport.addresses import SHARED_QUEUE, get_instance_queue
from hermes_pipelines.settings import Settings
from hermes_pipelines.stores.redis_connection import connect_redis

_POLL_INTERVAL_SECS = 0.5

log = logging.getLogger(__name__)


class BrokerMessage(msgspec.Struct, frozen=True):
    id: str
    fields: dict[str, Any]
    from_shared_queue: bool
    """False if the message arrived on this agent's instance queue."""


class MessageSender:
    """Publishes Celery messages. Not thread-safe."""

    def __init__(self, settings: Settings) -> None:
        self._connection = _create_connection(settings)
        self._producer = Producer(self._connection, auto_declare=False, serializer="json")

    def send_message(self, queue: str, message_id: str, fields: dict[str, Any]) -> None:
        try:
            self._producer.publish(
                msgspec.json.encode(([fields], {}, {})),
                routing_key=queue,
                content_type="application/json",
                content_encoding="utf-8",
                headers={"lang": "py", "task": SHARED_QUEUE, "id": message_id},
                correlation_id=message_id,
            )
        except OperationalError:
            raise RedisConnectionError from None

    def close(self) -> None:
        self._connection.release()


def consume_messages(
    settings: Settings,
    instance_id: str,
    handle_message: Callable[[BrokerMessage], None],
    stop_event: threading.Event,
) -> None:
    """Pass each message to `handle_message` until `stop_event` is set.

    Reconnects after a Redis outage.
    """

    def on_message(message: Any) -> None:
        args, kwargs, _ = msgspec.json.decode(message.body)
        fields = msgspec.convert(args[0] if args else kwargs, dict[str, Any])
        from_shared_queue = message.delivery_info.get("routing_key") != get_instance_queue(
            instance_id
        )
        handle_message(BrokerMessage(str(message.headers["id"])[:200], fields, from_shared_queue))

    queues = [
        Queue(name, no_declare=True) for name in (get_instance_queue(instance_id), SHARED_QUEUE)
    ]
    has_warned = False
    while not stop_event.is_set():
        try:
            # Without acknowledgements there is no visibility timeout and no redelivery.
            with _create_connection(settings) as connection:
                Consumer(connection, queues, no_ack=True, on_message=on_message).consume()
                has_warned = False
                while not stop_event.is_set():
                    _drain_events(connection)
                connection.default_channel.close()  # delivers the message of a pending BRPOP
        except (RedisError, OperationalError, HermesError, OSError) as error:
            if not has_warned:
                log.warning("Redis is unreachable (%s); retrying.", type(error).__name__)
            has_warned = True
            stop_event.wait(1)
        except Exception:  # an agent must not keep sending heartbeats after it stops consuming
            log.exception("Failed to consume a message; retrying.")
            stop_event.wait(1)


def _drain_events(connection: Connection) -> None:
    try:
        with suppress(TimeoutError):
            connection.drain_events(timeout=_POLL_INTERVAL_SECS)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        log.warning("Dropped a message that is not a JSON Celery task (%s).", type(error).__name__)


def _create_connection(settings: Settings) -> Connection:
    """Create a kombu connection on our connection pool, so that kombu never sees the password."""

    class PooledChannel(redis_transport.Channel):
        def _get_pool(self, asynchronous: bool = False) -> Any:
            return connect_redis(settings).connection_pool

    transport = type(
        "Transport",
        (redis_transport.Transport,),
        {"Channel": PooledChannel, "brpop_timeout": _POLL_INTERVAL_SECS},
    )
    options = {"ack_emulation": False, "max_retries": 0}
    return Connection(transport=transport, transport_options=options)
