"""Finds the time in a table that has it under none of the usual names."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from streamod.core.arrays import Flags, Floats
from streamod.formats.options import FieldOptions
from streamod.formats.table.cells import filled, plain_numbers, take, texts
from streamod.formats.table.columns import Column
from streamod.formats.table.field_names import hint_of, names_elapsed, names_later_time, names_time
from streamod.formats.table.numbers import is_missing, looks_numeric
from streamod.formats.table.times import YEAR_FIELDS, TimeReader, from_unix

_READ_CELLS = 200
_YEAR_1990, _YEAR_2100 = 631e6, 4.1e9
_DATED = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)|\d[-/.]\d\d?[-/.]\d\d \d|\d/\d\d?/\d\d|\d{8}T\d")


def time_fields(
    columns: Sequence[Column], usable: Flags, options: FieldOptions, is_timed: bool, has_metric: bool
) -> list[str]:
    """The fields that hold times, the likeliest to be the rows' own first.

    A number is taken for a time only where another field is left to be the metric.
    """
    has_company = has_metric or len(columns) > 1
    found = []
    for column in columns:
        rows = np.flatnonzero(usable & filled(column.cells))
        rows = rows[:: len(rows) // _READ_CELLS + 1] if names_time(column.name) else rows[:_READ_CELLS]
        numbers = plain_numbers(take(column.cells, rows))
        if column.cells.dtype in (pl.Datetime, pl.Date):
            is_time = True
        elif 2 * len(numbers := numbers[np.isfinite(numbers)]) <= len(rows):
            is_time = _are_dates([text for text in texts(column.cells, rows) if not is_missing(text)], options)
        else:
            is_time = has_company and _are_times(column.name, numbers, is_timed, column is columns[0])
        found += [column.name] if is_time else []
    return sorted(found, key=names_later_time)


def _are_dates(written: list[str], options: FieldOptions) -> bool:
    if 2 * sum(bool(_DATED.search(text)) and not looks_numeric(text) for text in written) <= len(written):
        return False
    times = TimeReader(options).parse(pl.Series(written))
    return bool(np.mean(np.isfinite(times.earlier) | times.doubtful) > 0.5)


def _are_times(name: str, numbers: Floats, is_timed: bool, is_first: bool) -> bool:
    times = from_unix(numbers)
    is_recent = np.mean((times > _YEAR_1990) & (times < _YEAR_2100)) > 0.9
    if is_recent and names_time(name):
        return True
    if is_timed or not (is_recent or names_elapsed(name) or name.lower() in YEAR_FIELDS):
        return False
    steps = np.diff(np.unique(times))
    if name.lower() in YEAR_FIELDS:  # unless there are rows within each year
        return bool(len(steps) + 1 == len(times) > 2 and times.min() > 1700 and times.max() < 2200)
    if names_elapsed(name):
        return bool((len(steps) >= 2 and np.mean(np.diff(times) >= 0) > 0.95) or (is_first and times[0] == 0))
    # A counter of bytes may be as large as a Unix time, but it does not rise in equal steps.
    step = np.median(steps) if len(steps) >= 4 and not hint_of(name) else 0
    return bool(step >= 1e-3 and np.mean(np.abs(steps - step) <= step / 100) >= 0.8)
