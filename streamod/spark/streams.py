"""A config's sources as Spark's streams."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from streamod.config.model import Config
from streamod.core.errors import ConfigError
from streamod.formats import FORMATS
from streamod.formats.options import FieldOptions
from streamod.sources.file.source import FileSettings
from streamod.sources.kafka.source import KafkaSettings
from streamod.spark.job import Job
from streamod.spark.readers import FileReader, MessageReader, Reader

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

BYTES_PER_BUCKET = 64_000_000  # of files, in one micro-batch
MESSAGES_PER_BUCKET = 500_000
_FILE_SCHEMA = "path string, modificationTime timestamp, length long, content binary"
_URL = re.compile(r"(?:^|/)([a-z][a-z0-9]+):/(.*)")  # as it looks once it has been taken for a relative path
_LIBRDKAFKA_ONLY = re.compile(r"sasl\.(username|password|mechanisms)|ssl\.(ca|certificate|key)\.(location|pem)")

_JAVA_CLIENTS = re.compile(r"(?!kafka\.)[a-z0-9]+(\.[a-z0-9]+)+")  # Spark's own look like `failOnDataLoss`


class Stream(NamedTuple):
    description: str
    format: str
    options: dict[str, str]
    columns: list[str]
    reader: Reader

    @property
    def input(self) -> str:
        """What Spark's offsets belong to. It knows a stream only by its place in the query."""
        return self.options["subscribe" if self.format == "kafka" else "path"]

    def open(self, session: "SparkSession") -> "DataFrame":
        builder = session.readStream.format(self.format).options(**self.options)
        return (builder if self.format == "kafka" else builder.schema(_FILE_SCHEMA)).load().select(*self.columns)


def streams_of(config: Config, job: Job) -> Iterator[Stream]:
    for index, source in enumerate(config.sources):
        try:
            if getattr(source, "format", None) == "statsd":
                raise ConfigError("StatsD's lines have no time, which on Spark is all that orders samples")
            if isinstance(source, FileSettings):
                yield from (_files(source, path, job) for path in _paths(source))
            elif isinstance(source, KafkaSettings):
                yield _kafka(source, job)
            elif source.type == "tail":
                raise ConfigError("Spark reads each new file once and would miss lines added later; use 'type: file'")
            else:
                raise ConfigError(f"Spark reads only 'file' and 'kafka', which it can read again, not {source.type!r}")
        except ConfigError as error:
            raise ConfigError(f"sources[{index}]: {error}") from None


def require_apart(config: Config, checkpoint: str) -> None:
    """A folder is read with all that is under it."""
    written = [Path(checkpoint.removeprefix("file://")), *(each.path for each in config.sinks if hasattr(each, "path"))]
    for index, source in enumerate(config.sources):
        for folder in _paths(source) if isinstance(source, FileSettings) else ():
            if inside := [path for path in written if path.resolve().is_relative_to(folder.resolve())]:
                raise ConfigError(f"sources[{index}]: {inside[0]} would be read as input; write it elsewhere")


def _paths(source: FileSettings) -> list[Path]:
    return source.path if isinstance(source.path, list) else [source.path]


def _files(source: FileSettings, path: Path, job: Job) -> Stream:
    url = _URL.search(str(path))
    where = _restored(url[1], url[2]) if url else str(path.absolute())
    most = BYTES_PER_BUCKET * job.placement.buckets
    options = {
        "path": where if url else f"file://{where}",
        "recursiveFileLookup": "true",
        "maxBytesPerTrigger": str(most),
        "maxFileAge": "36500d",  # else a file that is moved in with an old date would be passed over
    }
    if "**" in where:
        options["path"], _, options["pathGlobFilter"] = options["path"].partition("/**/")
        if not options["pathGlobFilter"] or "/" in options["pathGlobFilter"]:
            raise ConfigError("on Spark, ** can stand only before the file's name, as in logs/**/*.csv")
    columns = ["path", "length", "content"] if url else ["path", "length"]
    return Stream(f"new files of {where}", "binaryFile", options, columns, FileReader(job, source.name, source, most))


def _restored(scheme: str, rest: str) -> str:
    """A path keeps one slash of two or three. HDFS's name node is told from a folder by its port."""
    has_host = scheme != "file" and (scheme != "hdfs" or ":" in rest.partition("/")[0])
    return f"{scheme}://{rest}" if has_host else f"{scheme}:///{rest}"


def _kafka(source: KafkaSettings, job: Job) -> Stream:
    format = source.format or ("regex" if source.pattern else None)
    if format is None or FORMATS.load(format).has_header:
        raise ConfigError("on Spark a task starts in the middle of a topic, so name a 'format' that has no header")
    if foreign := [name for name in source.options if _LIBRDKAFKA_ONLY.fullmatch(name)]:
        raise ConfigError(f"on Spark, 'options' are those of Kafka's Java client, which has no {foreign[0]!r}")
    if chosen := [name for name in source.options if name.lower() in ("subscribe", "subscribepattern", "assign")]:
        raise ConfigError(f"name the topics under 'topic', not in the option {chosen[0]!r}")
    most, topics = MESSAGES_PER_BUCKET * job.placement.buckets, ",".join(map(str.strip, source.topic))
    options = {
        "kafka.bootstrap.servers": ",".join(source.brokers),
        "subscribe": topics,
        "groupIdPrefix": source.group,
        "startingOffsets": "earliest" if source.from_ == "start" else "latest",
        "maxOffsetsPerTrigger": str(most),
    }
    for name, value in source.options.items():
        options[f"kafka.{name}" if _JAVA_CLIENTS.fullmatch(name) else name] = value.get_secret_value()
    if not options["maxOffsetsPerTrigger"].isdecimal():
        raise ConfigError("the option 'maxOffsetsPerTrigger' must be a whole number")
    fields = FieldOptions(**source.model_dump(include=set(FieldOptions.model_fields)))
    reader = MessageReader(job, source.name, format, fields, int(options["maxOffsetsPerTrigger"]), source.encoding)
    return Stream(f"the Kafka topic {topics} at {', '.join(source.brokers)}", "kafka", options, ["value"], reader)
