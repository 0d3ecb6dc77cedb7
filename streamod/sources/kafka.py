"""Lines in the messages of a Kafka topic."""

import time
from collections import defaultdict
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict, Field

from streamod.core.batch import Samples
from streamod.core.errors import ConfigError, StreamodError
from streamod.formats.reader import Stream
from streamod.sources.base import POLL_SECONDS, Feed, Source
from streamod.sources.pace import Pace
from streamod.sources.text import BLOCK_BYTES, TextSourceSettings
from streamod.web.client_settings import Secret

BATCH_MESSAGES = 20_000
JOIN_SECONDS = 120.0  # joining can take 45 s after a crash; brokers that stay away for longer count as silence
FETCH_SECONDS = 5.0  # from getting partitions to their first messages
_Names = Annotated[list[str], BeforeValidator(lambda names: names.split(",") if isinstance(names, str) else names)]
_Option = Annotated[Secret, BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)]


class KafkaSettings(TextSourceSettings):
    """Messages of one or more whole lines. Needs `pip install 'streamod[kafka]'`."""

    model_config = ConfigDict(hide_input_in_errors=True)

    brokers: _Names = Field(min_length=1)
    """One or more addresses, such as `kafka-1:9092`."""
    topic: _Names = Field(min_length=1)
    """One or more topics."""
    group: str = "streamod"
    """The consumer group, under which the brokers keep the read position."""
    from_: Literal["end", "start"] = Field("end", alias="from")
    """Where a group that has no position yet begins."""
    options: dict[str, _Option] = Field(default_factory=dict)
    """Further librdkafka properties, such as `security.protocol` and `sasl.password`."""

    def open(self) -> Source:
        return Kafka(self)


class Kafka(Source):
    resumable = True

    def __init__(self, settings: KafkaSettings) -> None:
        try:
            import confluent_kafka
        except ImportError:
            raise ConfigError("the kafka source needs an extra: pip install 'streamod[kafka]'") from None
        self._kafka = confluent_kafka
        self._reader = settings.reader()
        self._streams: dict[tuple[str, int], Stream] = {}
        self._errors: list[Any] = []
        self._offsets: dict[str, int] = {}  # of the next message, by the name of the partition's stream
        self._restored: dict[str, int] = {}
        self._quiet_from = 0.0  # until then, a backlog may be on its way whose windows must stay open
        self.description = f"the Kafka topic {', '.join(settings.topic)} at {', '.join(settings.brokers)}"
        properties: dict[str, Any] = {
            "bootstrap.servers": ",".join(settings.brokers),
            "group.id": settings.group,
            "auto.offset.reset": "earliest" if settings.from_ == "start" else "latest",
            "log_level": 0,  # errors come through the callback, where they are counted and their rate is limited
            **{name: value.get_secret_value() for name, value in settings.options.items()},
            "enable.auto.offset.store": False,
            "error_cb": self._errors.append,
        }
        strategy = properties.get("partition.assignment.strategy", "")
        self._cooperative = "cooperative" in strategy or properties.get("group.protocol") == "consumer"
        try:
            self._consumer = confluent_kafka.Consumer(properties)
            self._consumer.subscribe([topic.strip() for topic in settings.topic], on_assign=self._resume)
        except confluent_kafka.KafkaException as error:
            raise ConfigError(f"source {settings.name}: {error.args[0].str()}") from None

    def run(self, feed: Feed) -> None:
        self._quiet_from, pace = time.monotonic() + JOIN_SECONDS, Pace(self._reader)
        while not feed.stopping.is_set():
            # `consume` alone would sit on a message until its batch is full or its time is up.
            first = self._consumer.poll(POLL_SECONDS)
            messages = [] if first is None else [first, *self._consumer.consume(BATCH_MESSAGES, 0)]
            self._pass_on(messages, feed)
            self._report_errors(feed)
            feed.at_rest()
            if messages and not messages[0].error():
                self._quiet_from = 0.0
            if time.monotonic() >= self._quiet_from and len(messages) <= BATCH_MESSAGES:
                feed.caught_up()
                time.sleep(pace.pause())

    def save(self) -> dict[str, Any]:
        held = {_name(each.topic, each.partition) for each in self._consumer.assignment()}
        return self._restored | {name: offset for name, offset in self._offsets.items() if name in held}

    def restore(self, saved: dict[str, Any]) -> None:
        self._restored = dict(saved)

    def close(self) -> None:
        self._consumer.close()  # commits the offsets that are stored

    def _resume(self, consumer: Any, partitions: list[Any]) -> None:
        """After a crash the group is ahead of the checkpoint, whose models have yet to see what lies between."""
        for partition in partitions:
            if (name := _name(partition.topic, partition.partition)) in self._restored:
                partition.offset = self._offsets[name] = self._restored[name]
        self._restored = {}  # the rest have gone to other members
        self._quiet_from = time.monotonic() + FETCH_SECONDS
        (consumer.incremental_assign if self._cooperative else consumer.assign)(partitions)

    def _pass_on(self, messages: list[Any], feed: Feed) -> None:
        by_partition: dict[tuple[str, int], list[Any]] = defaultdict(list)
        for message in messages:
            if message.error():
                self._errors.append(message.error())
            else:
                by_partition[message.topic(), message.partition()].append(message)
        for partition, arrived in by_partition.items():
            stream = self._streams.setdefault(partition, Stream(_name(*partition), untitled=True))
            lines = b"".join([value.removesuffix(b"\n") + b"\n" for each in arrived if (value := each.value())])
            for start in range(0, len(lines), BLOCK_BYTES):
                self._reader.feed(stream, lines[start : start + BLOCK_BYTES])
                if self._reader.waiting_bytes >= BLOCK_BYTES:
                    feed.put(self._reader.flush())
        feed.put(self._reader.flush())
        for partition, arrived in by_partition.items():
            self._offsets[_name(*partition)] = arrived[-1].offset() + 1
            with suppress(self._kafka.KafkaException):  # the partition has gone to another member meanwhile
                self._consumer.store_offsets(arrived[-1])

    def _report_errors(self, feed: Feed) -> None:
        while self._errors:
            error = self._errors.pop(0)
            message = f"{self.description}: {error.str()}"
            if error.fatal():
                raise StreamodError(message)
            feed.put([Samples.failure("kafka_error", message)])


def _name(topic: str, partition: int) -> str:
    return f"{topic} partition {partition}"
