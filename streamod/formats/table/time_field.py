"""Finds the time in a table that has it under none of the usual names."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from streamod.core.arrays import Flags, Floats, Indices
from streamod.formats.options import FieldOptions
from streamod.formats.table.cells import filled, plain_numbers, take, texts
from streamod.formats.table.columns import Column
from streamod.formats.table.field_names import hint_of, names_elapsed, names_later_time, names_period, time_hint
from streamod.formats.table.numbers import is_missing, looks_numeric, read_numbers
from streamod.formats.table.times import YEAR_FIELDS, TimeReader, are_compact_dates, from_unix

_READ_CELLS = 200
_YEAR_1990, _YEAR_2100 = 631e6, 4.1e9
_NEAR_SECONDS = 31 * 86400  # a second time, such as when a row arrived, lies this close to the row's own
_DATED = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)|\d[-/.]\d\d?[-/.]\d\d \d|\d/\d\d?/\d\d|\d{8}T\d")
# The fields of a date that is spread over columns. Each has its names, and its text if it is absent.
_DATE_PARTS = (
    (YEAR_FIELDS, ""),
    (("month", "monat"), ""),
    (("day", "tag"), "1"),
    (("hour", "stunde"), "0"),
    (("minute",), "0"),
)


def time_fields(
    columns: Sequence[Column], usable: Flags, options: FieldOptions, timed_by: Sequence[Column] | None, has_metric: bool
) -> list[str]:
    """The fields that hold times, the likeliest to be the rows' own first. `timed_by` is None if rows have no time yet.

    A number is taken for a time only where another field is left to be the metric.
    """
    has_other_field = has_metric or len(columns) > 1
    found = []
    for column in columns:
        rows = _sampled_rows(column, usable)
        numbers = plain_numbers(take(column.cells, rows))
        is_number = np.isfinite(numbers)
        if column.cells.dtype in (pl.Datetime, pl.Date):
            is_time = True
        elif 2 * np.count_nonzero(is_number) <= len(rows):
            is_time = _are_dates([text for text in texts(column.cells, rows) if not is_missing(text)], options)
        elif timed_by is None:
            is_time = has_other_field and _are_row_times(column.name, numbers[is_number], column is columns[0])
        else:
            is_time = has_other_field and _are_second_times(column.name, numbers, rows, timed_by, options)
        found += [column.name] if is_time else []
    return sorted(found, key=names_later_time)


def holds_durations(column: Column, others: Sequence[Column], usable: Flags, options: FieldOptions) -> bool:
    """Whether a field such as `time` holds small numbers that do not rise, in rows that another field dates."""
    if column.cells.dtype.is_temporal() or not others:
        return False
    numbers = read_numbers(take(column.cells, rows := _sampled_rows(column, usable)))
    numbers = numbers[np.isfinite(numbers)]
    if 2 * len(numbers) <= len(rows) or np.median(numbers) > _YEAR_1990 or are_compact_dates(numbers, column.name):
        return False
    if column.name.lower().startswith("date") or (np.ptp(numbers) > 0 and _are_in_order(numbers)):
        return False  # a spreadsheet's days, or seconds since a start
    return bool(time_fields(others, usable & filled(column.cells), options, None, True))


def date_parts(columns: Sequence[Column]) -> list[Column]:
    """The fields `year` and `month`, and as many of `day`, `hour` and `minute` as follow on. Else none."""
    by_name, parts = {column.name.lower(): column for column in columns}, []
    for names, _ in _DATE_PARTS:
        if not (found := [by_name[name] for name in names if name in by_name]):
            break
        parts.append(found[0])
    return parts if len(parts) > 1 else []


def dates_in_parts(columns: Sequence[Column], usable: Flags, options: FieldOptions) -> list[str]:
    """The fields that make a date together. A `day` that holds weekdays is not one of them."""
    parts = date_parts(columns)
    while len(parts) > 1 and not _are_dates(texts(_joined_parts(parts), _sampled_rows(parts[0], usable)), options):
        parts.pop()
    return [part.name for part in parts] if len(parts) > 1 else []


def with_dates_joined(columns: list[Column]) -> list[Column]:
    """Makes one time of `year` and `month` and so on, or of `date` and a `time` that holds only the time of day."""
    if len(columns) < 2:
        return columns
    if parts := date_parts(columns):
        others = [column for column in columns if all(column is not part for part in parts)]
        return [*others, parts[0]._replace(name="date", cells=_joined_parts(parts))]
    by_name = {column.name.lower(): column for column in columns}
    date, time = by_name.get("date"), by_name.get("time")
    if date is None or time is None or time.cells.dtype not in (pl.String, pl.Time):
        return columns
    clock = _strings(time)
    joined = (_strings(date) + " " + clock).zip_with(clock.str.contains(r"^\s*\d\d?:\d\d"), clock)
    return [column._replace(cells=joined) if column is time else column for column in columns]


def _joined_parts(parts: Sequence[Column]) -> pl.Series:
    written = [_strings(part).str.strip_suffix(".0") for part in parts]
    written += [pl.Series([default]) for _, default in _DATE_PARTS[len(parts) :]]
    year, month, day, hour, minute = (each.str.zfill(2) for each in written)
    return year + "-" + month + "-" + day + " " + hour + ":" + minute + ":00"


def _strings(column: Column) -> pl.Series:
    return pl.Series(texts(column.cells, np.arange(len(column.cells))), dtype=pl.String)


def _sampled_rows(column: Column, usable: Flags) -> Indices:
    rows = np.flatnonzero(usable & filled(column.cells))
    is_named = time_hint(column.name) or names_period(column.name)
    return rows[:: len(rows) // _READ_CELLS + 1] if is_named else rows[:_READ_CELLS]


def _are_dates(written: list[str], options: FieldOptions) -> bool:
    if 2 * sum(bool(_DATED.search(text)) and not looks_numeric(text) for text in written) <= len(written):
        return False
    times = TimeReader(options).parse(pl.Series(written))
    return bool(np.mean(np.isfinite(times.earlier) | times.ambiguous) > 0.5)


def _are_recent(times: Floats) -> bool:
    return bool(np.count_nonzero((times > _YEAR_1990) & (times < _YEAR_2100)) > 0.9 * np.isfinite(times).sum())


def _are_in_order(numbers: Floats) -> bool:
    """Oldest or newest first, apart from a few steps such as those from one series to the next."""
    steps = np.diff(numbers)
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(min(rises, falls) <= (rises + falls) / 5)


def _are_second_times(
    name: str, numbers: Floats, rows: Indices, timed_by: Sequence[Column], options: FieldOptions
) -> bool:
    """`updated_at` is one by its name. `received` may count bytes, so it must lie near the rows' own times."""
    if not (hint := time_hint(name)) or not _are_recent(times := from_unix(numbers)):
        return False
    row_times = (TimeReader(options).parse(take(each.cells, rows), each.name).earlier for each in timed_by)
    return hint == "sure" or any(np.mean(np.abs(times - own) < _NEAR_SECONDS) > 0.5 for own in row_times)


def _are_row_times(name: str, numbers: Floats, is_first: bool) -> bool:
    times, hint = from_unix(numbers), time_hint(name)
    steps = np.diff(np.unique(times))
    if are_compact_dates(numbers, name):
        return bool(hint or names_period(name) or (len(steps) >= 4 and _are_in_order(numbers)))
    if name.lower() in YEAR_FIELDS:  # unless there are rows within each year
        return bool(len(steps) + 1 == len(times) > 2 and times.min() > 1700 and times.max() < 2200)
    if not _are_recent(times):
        is_rising = len(steps) >= 2 and np.mean(np.diff(times) >= 0) > 0.95
        return names_elapsed(name) and bool(is_rising or (is_first and times[0] == 0))
    if hint == "sure" or (hint and _are_in_order(times)):
        return True
    # A counter of bytes may be as large as a Unix time, but it does not rise in equal steps.
    step = np.median(steps) if len(steps) >= 4 and not hint_of(name) else 0
    return bool(step >= 1e-3 and np.mean(np.abs(steps - step) <= step / 100) >= 0.8)
