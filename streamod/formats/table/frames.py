"""Tables that already have types, such as Parquet files."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from streamod.core.batch import Samples
from streamod.formats.base import Place
from streamod.formats.table.columns import Column, nested_name
from streamod.formats.table.reader import Table
from streamod.formats.table.rows import MOST_CELLS

_PANDAS_INDEX = "__index_level_"


def survey_frame(table: Table, frame: pl.DataFrame, complete: bool = True) -> None:
    """Fixes the roles from a whole table, before `read_frame` gets it in parts. Of a large one, samples are enough."""
    spans = surveyed_rows(frame.height, frame.width)
    survey_parts(table, [frame.slice(*span) for span in spans], complete and len(spans) == 1)


def surveyed_rows(height: int, width: int, most: int = 200_000, samples: int = 16) -> list[tuple[int, int]]:
    """The first row and the length of each part of a table to survey: all of it, or its head and samples."""
    most = max(min(most, MOST_CELLS // max(width, 1)), 64)
    if height <= most:
        return [(0, height)]
    size = most // 4 // samples
    starts = np.linspace(most // 4, height - size, samples).astype(int).tolist()
    return [(0, most // 4), *((start, size) for start in starts)]


def survey_parts(table: Table, parts: Sequence[pl.DataFrame], complete: bool) -> None:
    frame = pl.concat(parts)
    table.survey([(_columns(frame), np.ones(frame.height, bool))], complete, {})


def read_frame(table: Table, frame: pl.DataFrame, place: Place) -> Samples:
    columns = _columns(frame)
    table.require([column.name for column in columns], place(0))
    return table.read(columns, np.ones(frame.height, bool), place)


def _columns(frame: pl.DataFrame) -> list[Column]:
    return [column for cells in frame.get_columns() for column in _flattened(cells, [])]


def _flattened(cells: pl.Series, parents: list[str]) -> Iterator[Column]:
    path = [*parents, cells.name]
    if cells.dtype == pl.Struct:
        for field in cells.struct.unnest().get_columns():
            yield from _flattened(field, path)
    elif cells.name.startswith(_PANDAS_INDEX) and cells.dtype.is_integer():
        return  # row numbers
    elif not (cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Object, pl.Null)):
        name, is_label = nested_name(path)
        if cells.dtype in (pl.Categorical, pl.Enum):
            cells = cells.cast(pl.String)
        elif cells.dtype == pl.Duration:
            cells = cells.dt.total_microseconds() / 1e6
        is_text = not (cells.dtype.is_numeric() or cells.dtype == pl.Boolean)
        yield Column(name, cells, np.full(len(cells), is_text), is_label=is_label)
