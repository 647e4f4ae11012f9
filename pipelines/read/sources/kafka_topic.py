"""A connection to a Kafka topic, with the user's client settings."""

import logging
import re

from confluent_kafka import Consumer, KafkaError, KafkaException, TopicPartition

from heavyhitters.pipelines.plan.errors import JobError, UsageError
from heavyhitters.pipelines.plan.input import Input
from heavyhitters.pipelines.storage import read_file

CONNECT_SECONDS = 10.0
_SECRET = re.compile(r"password|secret|token|jaas|key|pem|oauthbearer")


class Topic:
    """A connection to one topic, which must be there."""

    def __init__(self, source: Input) -> None:
        found = re.fullmatch(r"kafka://([^/@]+)/([\w.-]+)", source.paths[0])
        if not found:
            raise UsageError("expected kafka://HOST:PORT/TOPIC, with secrets in --kafka_config")
        self.servers, self.name = found.groups()
        self.last_error = ""
        own = _settings_in(source.kafka_config)
        settings = {
            "group.id": "heavyhitters",  # The client needs one, though it never joins.
            "queued.max.messages.kbytes": 16_384,
            "fetch.queue.backoff.ms": 5,
            "fetch.wait.max.ms": 100,
            "reconnect.backoff.max.ms": 1000,
            "topic.metadata.refresh.interval.ms": 10_000,
            "log_level": 7 if logging.getLogger(__name__).isEnabledFor(logging.INFO) else 0,
            **own,
            "bootstrap.servers": self.servers,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "error",
            "error_cb": self.note_error,
        }
        try:
            self.consumer = Consumer(settings)
        except KafkaException as error:
            reason = _without_secrets(error.args[0].str(), own)
            named = [it for it in own if it in reason] or list(own)
            raise UsageError(
                f"Kafka's client refuses {', '.join(named)} in --kafka_config: {reason}"
            ) from None

    def partitions(self, timeout: float = CONNECT_SECONDS) -> list[int]:
        try:
            topic = self.consumer.list_topics(self.name, timeout).topics[self.name]
        except KafkaException as error:
            raise JobError(f"cannot reach Kafka at {self.servers}: {error.args[0].str()}") from None
        if topic.error:
            raise JobError(f"cannot read the topic {self.name}: {topic.error.str()}")
        return sorted(topic.partitions)

    def ends(self, partition: int) -> tuple[int, int]:
        low, high = self.consumer.get_watermark_offsets(
            TopicPartition(self.name, partition), CONNECT_SECONDS
        )
        return low, high

    def note_error(self, error: KafkaError) -> None:
        """Keeps a cause, such as a refused password, over the lost connection that follows it."""
        is_vague = error.code() in (KafkaError._ALL_BROKERS_DOWN, KafkaError._TRANSPORT)
        is_harmless = error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED
        if not is_harmless and not (is_vague and self.last_error):
            self.last_error = error.str()


def _without_secrets(reason: str, settings: dict[str, str]) -> str:
    for name, value in settings.items():
        if value and _SECRET.search(name):
            reason = reason.replace(value, "...")
    return reason


def count_partitions(source: Input) -> int:
    topic = Topic(source)
    try:
        return len(topic.partitions())
    except JobError as error:
        topic.consumer.poll(0)  # Delivers the cause, such as a refused password.
        raise JobError(
            f"{error} ({topic.last_error})" if topic.last_error else str(error)
        ) from None
    finally:
        topic.consumer.close()


def _settings_in(path: str | None) -> dict[str, str]:
    settings = {}
    for number, line in enumerate(
        read_file(path).decode("utf-8-sig").splitlines() if path else (), 1
    ):
        name, equals, value = map(str.strip, line.partition("="))
        if name and not name.startswith("#"):
            if not equals:
                raise UsageError(f"{path}, line {number}: expected name=value")
            settings[name] = value
    return settings
