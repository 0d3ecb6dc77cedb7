"""Turns a partition of Spark's input into shuffle batches, through the readers that a single process uses."""

import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from pathlib import Path, PurePosixPath

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from streamod.core.arrays import Floats
from streamod.core.batch import Rejection, Samples
from streamod.core.errors import InputError, StreamodError
from streamod.formats.clocks import RowClock
from streamod.formats.options import FieldOptions
from streamod.formats.reader import LineReader, Stream
from streamod.formats.table.frames import read_frame
from streamod.formats.table.learned import Learned
from streamod.formats.table.reader import Table
from streamod.sources.file.source import Files, FileSettings
from streamod.sources.text import BLOCK_BYTES
from streamod.spark.job import Job
from streamod.spark.partitions import key_of
from streamod.spark.shuffle import UNTIMED, Packer, ReaderStats, SeriesDirectory, rejection

SHUFFLE_SCHEMA = "bucket int, batch binary"
MOST_KNOWN_SERIES = 500_000  # that a Python worker remembers from task to task
MOST_MAP_KEYS = 1000  # in one column of one block
_BLOCK_CELLS = 1 << 19
_ROWS_AT_ONCE = 16
_directories: dict[str, SeriesDirectory] = {}


class NoClock(RowClock):
    """Gives rows no time, since their order and arrival change when Spark reads them again."""

    def take(self, count: int) -> Floats:
        return np.full(count, UNTIMED)


@dataclass
class Reader(ABC):
    job: Job
    source: str

    def __call__(self, batches: Iterable[pa.RecordBatch], partition: int = 0) -> Iterator[pa.RecordBatch]:
        directory = _directories.get(self.job.run)
        if directory is None or len(directory.slots) > MOST_KNOWN_SERIES:
            directory = self.job.directory()
        _directories.clear()  # also if this task fails halfway through a change to it
        packer = Packer(directory, self.source, partition, self.job.activity_step)
        rows = chain(packer.pack(self.read(batches, packer.stats)), packer.broadcast_stats())
        while some := list(islice(rows, _ROWS_AT_ONCE)):
            buckets, shuffle_batches = zip(*some, strict=True)
            keys = pa.array(map(key_of, buckets), pa.int32())
            yield pa.record_batch({"bucket": keys, "batch": pa.array(shuffle_batches, pa.binary())})
        _directories[self.job.run] = directory

    @abstractmethod
    def read(self, batches: Iterable[pa.RecordBatch], stats: ReaderStats) -> Iterator[Samples]:
        """Yields the samples, and records in `stats` what share of a micro-batch this input is."""


@dataclass
class TableReader(Reader):
    """Rows with types, read as those of a Parquet file are."""

    options: FieldOptions
    learned: Learned = field(default_factory=Learned)  # by the driver; other columns get their role by type

    def read(self, batches: Iterable[pa.RecordBatch], stats: ReaderStats) -> Iterator[Samples]:
        table = Table(self.options.with_roles_by_type(), NoClock(), learned=deepcopy(self.learned))
        for block in _blocks(batches):
            try:
                yield read_frame(table, as_frame(block), lambda _: "a row")
            except InputError as error:
                yield Samples.rejected(rejection("unreadable", block.num_rows, str(error)))


@dataclass
class FileReader(Reader):
    """Rows of `path` and `length`, and of `content` unless executors can open the files themselves."""

    settings: FileSettings
    most_bytes: int  # in a micro-batch

    def read(self, batches: Iterable[pa.RecordBatch], stats: ReaderStats) -> Iterator[Samples]:
        for batch in batches:
            for file in batch.sort_by("path").to_pylist():
                share = file["length"] / self.most_bytes
                stats.load, stats.largest = stats.load + share, max(stats.largest, share)
                path = file["path"].removeprefix("file:")  # Hadoop escapes nothing in it, so it is no URL
                if "content" not in file:
                    yield from self._read_file(Path(path), path)
                    continue
                with tempfile.TemporaryDirectory() as folder:
                    (copy := Path(folder, PurePosixPath(path).name)).write_bytes(file["content"])
                    yield from self._read_file(copy, file["path"])

    def _read_file(self, path: Path, name: str) -> Iterator[Samples]:
        def renamed(each: Rejection) -> Rejection:
            return each._replace(describe=lambda n: each.describe(n).replace(str(path), name))

        try:
            for samples in Files(self.settings.model_copy(update={"path": path}), NoClock()).read(as_written=True):
                yield replace(samples, rejections=list(map(renamed, samples.rejections)))
        except (StreamodError, OSError) as error:
            yield Samples.failure("unreadable", str(error).replace(str(path), name))


@dataclass
class MessageReader(Reader):
    """Rows whose `value` is one or more whole lines, as Spark's Kafka source gives them."""

    format: str
    options: FieldOptions
    most_messages: int  # in a micro-batch
    encoding: str | None = None

    def read(self, batches: Iterable[pa.RecordBatch], stats: ReaderStats) -> Iterator[Samples]:
        reader, stream = (
            LineReader(self.format, self.options.with_roles_by_type(), NoClock(), self.encoding),
            Stream(f"source {self.source}"),
        )
        for batch in batches:
            stats.load += batch.num_rows / self.most_messages
            lines = b"\n".join([value.removesuffix(b"\n") for value in batch["value"].to_pylist() if value])
            for start in range(0, len(lines), BLOCK_BYTES):
                reader.feed(stream, lines[start : start + BLOCK_BYTES])
                if reader.waiting_bytes >= BLOCK_BYTES:
                    yield from reader.flush()
            reader.feed(stream, b"\n" if lines else b"")
        reader.end(stream)
        yield from reader.flush()


def as_frame(block: pa.Table) -> pl.DataFrame:
    return pl.DataFrame(pa.table([_without_maps(column) for column in block.columns], block.column_names))


def _without_maps(column: pa.ChunkedArray) -> pa.ChunkedArray | pa.Array:
    """A map becomes a struct with a field for each key, which is how a nested object is read."""
    if pa.types.is_struct(column.type) and column.type.num_fields:
        fields = {each.name: _without_maps(part) for each, part in zip(column.type, column.flatten(), strict=True)}
    elif pa.types.is_map(column.type):
        keys = pc.unique(column.combine_chunks().keys)
        if len(keys) > MOST_MAP_KEYS:
            raise InputError(f"a map has more than {MOST_MAP_KEYS:,} different keys")
        fields = {str(key.as_py()): _without_maps(pc.map_lookup(column, key, "first")) for key in keys}
    else:
        return column
    return pa.table(fields).to_struct_array() if fields else pa.nulls(len(column))


def _blocks(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.Table]:
    """Spark's own batches are too small to pay for the calls that reading one takes."""
    waiting, cells = [], 0
    for batch in batches:
        waiting.append(batch)
        if (cells := cells + batch.num_rows * batch.num_columns) >= _BLOCK_CELLS:
            yield pa.Table.from_batches(waiting).combine_chunks()
            waiting, cells = [], 0
    if cells:
        yield pa.Table.from_batches(waiting).combine_chunks()
