"""Client settings, and a producer whose sends end only with the broker's answer."""

import asyncio
import logging
import threading
from collections.abc import Mapping
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from app.adapters import tracing
from app.errors import DependencyDownError, JobError, PermanentError, UserError
from app.settings import Kafka

_Answer = tuple[asyncio.Future[Message], KafkaError | None, Message]
_TOO_LARGE = (KafkaError.MSG_SIZE_TOO_LARGE, KafkaError.RECORD_LIST_TOO_LARGE)


def client_config(settings: Kafka) -> dict[str, Any]:
    if not settings.bootstrap_servers:
        raise UserError("No Kafka is named. Set SAIDWHEN_KAFKA__BOOTSTRAP_SERVERS, or let `saidwhen up` run one.")
    config: dict[str, Any] = {
        "bootstrap.servers": settings.bootstrap_servers,
        "security.protocol": settings.security_protocol,
        "client.id": "saidwhen",
        "reconnect.backoff.max.ms": 1000,
        "logger": logging.getLogger("librdkafka"),
    }
    if settings.security_protocol.startswith("SASL"):
        config["sasl.mechanism"] = settings.sasl_mechanism
        config["sasl.username"] = settings.username
        config["sasl.password"] = settings.password.get_secret_value()
    if settings.ca_file:
        config["ssl.ca.location"] = settings.ca_file
    return config


def failure(error: KafkaError) -> JobError:
    if error.code() in _TOO_LARGE:
        return PermanentError("message_too_large", f"Kafka refused the message: {error.str()}")
    return DependencyDownError("kafka", f"Kafka is not available: {error.str()}")


class Publisher:
    """`timeout_s` is how long a send may wait for the broker. 0 waits for ever."""

    def __init__(self, settings: Kafka, timeout_s: float = 0) -> None:
        self._loop = asyncio.get_running_loop()
        self._producer = Producer(
            client_config(settings)
            | {
                "enable.idempotence": True,
                "partitioner": "murmur2_random",  # Java's and Faust's, where librdkafka's default differs.
                "compression.type": "gzip",  # The one codec that aiokafka reads with no extra package.
                "compression.level": 1,
                "linger.ms": 2,
                "message.max.bytes": 2_000_000,  # Each topic's own limit decides.
                "batch.size": 500_000,
                "message.timeout.ms": int(timeout_s * 1000),
            }
        )
        self.broken = False
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._deliver_answers, daemon=True)
        self._answers: list[_Answer] = []
        self._thread.start()

    async def send(
        self, topic: str, key: bytes | None, value: bytes | None, headers: Mapping[str, str] | None = None
    ) -> Message:
        """Returns the record as the broker placed it."""
        answer: asyncio.Future[Message] = self._loop.create_future()
        try:
            self._producer.produce(
                topic,
                value,
                key,
                headers=[
                    (name, text.encode(errors="replace"))
                    for name, text in (tracing.headers() | dict(headers or {})).items()
                ],
                on_delivery=lambda error, message: self._answers.append((answer, error, message)),
            )
        except BufferError as error:
            raise DependencyDownError("kafka", "Kafka is not keeping up with what is sent to it.") from error
        except KafkaException as error:
            # After a fatal error a producer sends nothing more, and only a new process helps.
            self.broken |= error.args[0].code() == KafkaError._FATAL
            raise failure(error.args[0]) from error
        return await answer

    def _deliver_answers(self) -> None:
        while not self._closed.is_set():
            try:
                self._producer.poll(0.2)
            except KafkaException:
                self.broken = True
            if self._answers:
                answers, self._answers = self._answers, []
                self._loop.call_soon_threadsafe(self._settle, answers)

    @staticmethod
    def _settle(answers: list[_Answer]) -> None:
        for answer, error, message in answers:
            if answer.cancelled():
                continue
            if error is None:
                answer.set_result(message)
            else:
                answer.set_exception(failure(error))

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._producer.purge()
        self._producer.flush(0)
