"""Joins the readers and the buckets into a DataFrame."""

import gc
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import polars as pl
import pyarrow as pa

from streamod.config.load import parse_config, read_document
from streamod.config.model import Config
from streamod.core.errors import ConfigError, suggest
from streamod.formats.options import FieldOptions
from streamod.sinks.score_table import ScoreTable
from streamod.spark.job import DEFAULT_BUCKETS, load_training, plan
from streamod.spark.readers import SHUFFLE_SCHEMA, Reader, TableReader
from streamod.spark.results import RESULT_SCHEMA, Scoring
from streamod.spark.roles import roles_from_rows, roles_from_schema, sample_rows
from streamod.spark.schema import label_columns

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_SCHEMAS = {
    "alerts": """id string, status string, severity string, detector string, name string, labels map<string, string>,
        time timestamp, starts_at timestamp, value double, expected double, lower double, upper double, score double,
        summary string, causes array<struct<name: string, value: double, expected: double>>,
        annotations map<string, string>, resolution string""",
    "rejections": "reason string, count long, example string",
}


def detect(
    dataframe: "DataFrame",
    config: str | PathLike[str] | Mapping[str, Any] | None = None,
    *,
    output: Literal["alerts", "scores", "rejections"] = "alerts",
    buckets: int = DEFAULT_BUCKETS,
    live: bool | None = None,
) -> "DataFrame":
    """Runs a config's transforms and detectors on a streaming or batch DataFrame.

    `config` is a path or a dict. Its first source, if it has one, only says how fields are read, and its sinks
    are not opened. A checkpoint keeps the `buckets` that it was made with.

    With `live=True`, a stream's micro-batches go on while no input comes, so that waits can end; the default is
    that only for a config with `silence`. With `live=False`, the wall clock plays no part, as in a replay.
    """
    from pyspark.sql import functions
    from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

    if output not in (*_SCHEMAS, "scores"):
        raise ConfigError(f"unknown output {output!r}; {suggest(output, [*_SCHEMAS, 'scores'])}")
    settings = _config_for_table(config)
    source = settings.sources[0]
    assert isinstance(source, FieldOptions)
    options = FieldOptions(**source.model_dump(include=set(FieldOptions.model_fields)))
    if repeated := [name for name in dataframe.columns if dataframe.columns.count(name) > 1]:
        raise ConfigError(f"two columns are called {repeated[0]!r}")
    job = plan(settings, buckets, [source.name], dataframe.isStreaming and live is not False)
    ignored = {name.lower() for name in options.ignore}
    needed = dataframe.drop(*(name for name in dataframe.columns if name.lower() in ignored))
    columns = to_arrow_schema(dataframe.schema, timezone="UTC")
    if dataframe.isStreaming:
        learned = roles_from_schema(columns, options)
    else:
        options, learned = roles_from_rows(*sample_rows(needed), options)
    labels = label_columns(columns, options, learned)
    sets_timeouts = job.live and bool(live or job.activity_step)
    scoring = Scoring(job, load_training(settings, job), output, labels, sets_timeouts)
    results = score(pack(needed, TableReader(job, source.name, options, learned)), scoring, sets_timeouts)
    if dataframe.isStreaming:
        totals = {"accepted": "accepted", "rejected": "rejections"}
        sums = (f"coalesce(sum(if(kind = '{kind}', size, 0)), 0) as {name}" for name, kind in totals.items())
        results = results.observe("streamod", *map(functions.expr, sums))
    payloads = results.where(f"kind = '{output}'").select("payload")
    if output == "scores":
        schema = from_arrow_schema(
            ScoreTable(labels).empty_frame().to_arrow(compat_level=pl.CompatLevel.oldest()).schema
        )
        return payloads.mapInArrow(partial(_score_rows, to_arrow_schema(schema, timezone="UTC")), schema)
    line = functions.from_json(functions.col("payload").cast("string"), _SCHEMAS[output])
    # An array of one, so that Spark parses each line once and not once for each field.
    lines = payloads.select(functions.inline(functions.array(line)))
    if output == "alerts" and job.activity_step and not dataframe.isStreaming:
        return lines.dropDuplicates(["id", "status", "severity"])  # each bucket reports a quiet source
    return lines


def pack(rows: "DataFrame", reader: Reader) -> "DataFrame":
    def read(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        from pyspark import TaskContext

        _tune_worker_gc()
        return reader(batches, TaskContext.get().partitionId())

    return rows.mapInArrow(read, SHUFFLE_SCHEMA)


def score(shuffle_batches: "DataFrame", scoring: Scoring, has_timeouts: bool) -> "DataFrame":
    """A checkpoint is made either with timeouts or without."""

    def in_batch(key: Any, frame: Any) -> Any:
        _tune_worker_gc()
        return scoring.in_batch(key, frame)

    def in_stream(key: Any, frames: Any, state: Any) -> Any:
        _tune_worker_gc()
        return scoring.in_stream(key, frames, state)

    buckets = shuffle_batches.groupBy("bucket")
    if not shuffle_batches.isStreaming:
        return buckets.applyInPandas(in_batch, RESULT_SCHEMA)
    timeouts = "ProcessingTimeTimeout" if has_timeouts else "NoTimeout"
    return buckets.applyInPandasWithState(in_stream, RESULT_SCHEMA, "checkpoint binary", "append", timeouts)


@cache
def _tune_worker_gc() -> None:
    """Spark collects garbage after every task, which need not walk the libraries each time."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(200_000)  # nor a batch of new series, which holds no cycles


def _config_for_table(config: str | PathLike[str] | Mapping[str, Any] | None) -> Config:
    """Loads the config, with one source whose keys say how the DataFrame is read."""
    document = None if config is None or isinstance(config, Mapping) else read_document(Path(config))
    data = document.data if document else config or {}
    if not isinstance(data, Mapping):
        raise ConfigError(f"{config}: a config is a block of keys such as 'detectors'; is this file the data?")
    first: Any = next(iter(sources), {}) if isinstance(sources := data.get("sources"), list) else {}
    keys = dict(first) if isinstance(first, Mapping) else {}
    if "type" in keys:  # the keys of its own kind have no say here
        keys = {key: value for key, value in keys.items() if key in (*FieldOptions.model_fields, "name")}
    data = {**data, "sources": [{"name": "dataframe", **keys, "type": "stdin"}], "sinks": None}
    return parse_config(data, Path(str(config)).parent, document.place) if document else parse_config(data)


def _score_rows(schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for payload in batch["payload"]:
            yield from pa.ipc.open_stream(payload.as_buffer()).read_all().cast(schema).to_batches()
