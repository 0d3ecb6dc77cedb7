"""Decides on the driver which columns of a DataFrame are labels and metrics, so that all tasks agree."""

import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import pyarrow as pa

from streamod.core.errors import ConfigError, InputError
from streamod.formats.options import FieldOptions
from streamod.formats.table.columns import nested_name
from streamod.formats.table.field_names import hint_of
from streamod.formats.table.frames import survey_parts, surveyed_rows
from streamod.formats.table.learned import Learned
from streamod.formats.table.reader import Table
from streamod.spark.readers import NoClock, as_frame

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_ROW_BITS = 33  # of `monotonically_increasing_id`, below the partition's number
log = logging.getLogger(__name__)


def sample_rows(dataframe: "DataFrame") -> tuple[pa.Table, bool]:
    """Collects the rows of a batch DataFrame that one process would survey, and says whether they are all of it."""
    from pyspark.sql import functions

    rows = dataframe.drop(*(name for name, kind in dataframe.dtypes if kind.startswith(("binary", "array"))))
    sizes = sorted(rows.select(functions.spark_partition_id().alias("part")).groupBy("part").count().collect())
    spans = surveyed_rows(sum(size for _, size in sizes), len(rows.columns))
    if len(spans) == 1:
        return rows.toArrow(), True
    ranges = " or ".join(f"_row between {first} and {last}" for first, last in _id_ranges(sizes, spans))
    return rows.withColumn("_row", functions.monotonically_increasing_id()).where(ranges).drop("_row").toArrow(), False


def _id_ranges(sizes: Iterable[tuple[int, int]], spans: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Turns spans of row numbers into Spark's row ids, given the size of each partition.

    >>> [(first % 2**33, last % 2**33) for first, last in _id_ranges([(0, 10), (2, 10)], [(0, 2), (8, 5)])]
    [(0, 1), (8, 9), (0, 2)]
    """
    offset = 0
    for partition, size in sizes:
        for start, length in spans:
            first, stop = max(start - offset, 0), min(start + length - offset, size)
            if first < stop:
                yield (partition << _ROW_BITS) + first, (partition << _ROW_BITS) + stop - 1
        offset += size


def roles_from_rows(rows: pa.Table, is_complete: bool, options: FieldOptions) -> tuple[FieldOptions, Learned]:
    """Surveys the rows as a Parquet file's are. The options come back with the time field that it found."""
    try:
        frame = as_frame(rows)
    except InputError:  # the tasks reject and count such rows
        return options, roles_from_schema(rows.schema, options)
    table = Table(options, NoClock())
    if frame.height:
        survey_parts(table, [frame], is_complete)
    times = [name for name, role in table.learned.roles.items() if role == "time"]
    return options.model_copy(update={"time_field": times[0]}) if times else options, table.learned


def roles_from_schema(schema: pa.Schema, options: FieldOptions) -> Learned:
    """A stream has no rows to survey yet, so the name of each integer column decides whether it is an id."""
    table = Table(options, NoClock())
    for name, is_label in map(nested_name, _integer_columns(schema, [])):
        hint = "" if table.roles.given(name, is_label) else hint_of(name)
        if hint in ("id", "numbered"):
            table.learned.roles[name] = "label"
        elif hint == "event":
            table.learned.roles[name] = "ignored"
        elif hint == "reference":
            raise ConfigError(
                f"the column {name!r} holds ids, and a stream's schema does not show whether they name series; "
                "list it under 'labels' if they do, and otherwise under 'ignore'"
            )
        elif hint == "entity" and options.values is None:
            log.warning("the column %r is read as a metric; if it names a series, list it under 'labels'", name)
    return table.learned


def _integer_columns(fields: Iterable[pa.Field], parents: list[str]) -> Iterator[list[str]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _integer_columns(field.type, [*parents, field.name])
        elif pa.types.is_integer(field.type) or (pa.types.is_decimal(field.type) and field.type.scale == 0):
            yield [*parents, field.name]
