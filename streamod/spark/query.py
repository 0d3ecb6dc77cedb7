"""Joins the readers and the buckets into a DataFrame."""

import gc
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from streamod.spark.readers import SHUFFLE_SCHEMA, Reader
from streamod.spark.results import RESULT_SCHEMA, Scoring

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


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
