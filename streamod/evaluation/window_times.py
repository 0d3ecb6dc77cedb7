"""The start and end of each labelled window."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from streamod.core.arrays import Floats
from streamod.core.durations import parse_duration
from streamod.core.errors import ConfigError
from streamod.core.text import excerpt
from streamod.evaluation.window_table import DAYS, END, START, Row
from streamod.formats.options import FieldOptions
from streamod.formats.table.times import TimeReader

INSTANT = 0.001  # seconds by which a day ends before the next begins
_DATED = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{2,4}([T ,]|$)|1\d{9}(\d{3})*$")
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d")
_MINUTE = re.compile(r"[^:]*\d:\d\d(?![:\d])")
_MONTH = re.compile(r"\d{4}[-/]\d\d?|\d\d?[-/.]\d{4}|[^\W\d]+[-. ]+\d{4}")
_DAY = re.compile(r"(19|20)\d{6}|(?![-+]?\d+([.,]\d+)?$)(?!.*\d{6})[^:]+")
_DURATION = re.compile(r"duration[ _(]*(?:in[ _])?(?P<unit>ms|[smhd]|)[a-z]*\)?", re.IGNORECASE)


def read_windows(rows: list[Row], options: FieldOptions) -> Floats:
    """A row of start and end for each. An end that is written as a minute, a day or a month takes in all of it."""
    written = [text for row in rows for text in _start_and_end(row)]
    reader, cells = TimeReader(options), pl.Series(written)
    times = reader.parse(cells)
    if times.ambiguous.any():  # a later date may have shown the order
        times = reader.parse(cells)
    for at in np.flatnonzero(np.isnan(times.earlier) | times.ambiguous)[:1].tolist():
        problem = "could have the day or the month first" if times.ambiguous[at] else "is not a time"
        advice = "write it like 2026-03-01 10:15" + ", or give --date-order" * bool(times.ambiguous[at])
        raise ConfigError(f"{rows[at // 2].place}: {excerpt(written[at])} {problem}; {advice}")
    windows, zone = times.earlier.reshape(-1, 2), ZoneInfo(options.timezone)
    for row, window, text in zip(rows, windows, written[1::2], strict=True):
        duration = None if row.cells.get(END) else _duration(row)
        window[1] = _last_instant(text, window[1], zone) if duration is None else window[0] + duration
        if window[1] < window[0]:
            raise ConfigError(f"{row.place}: the window ends before it starts")
    return windows


def _start_and_end(row: Row) -> tuple[str, str]:
    cells = row.cells
    day = cells.pop(DAYS[START], "") or next((cells[name] for name in cells if name.lower() in ("date", "day")), "")
    if not (start := _dated(cells.get(START, ""), day) or day):
        raise ConfigError(f"{row.place}: the window has no 'start'")
    if END not in cells:  # else a window would shrink to a moment unnoticed
        for name in (name for name, text in cells.items() if name != START and text != day and _DATED.match(text)):
            raise ConfigError(f"{row.place}: {excerpt(name)} holds a time; to end the window, call that column 'end'")
    last_day = cells.pop(DAYS[END], "")
    return start, _dated(cells.get(END, ""), last_day or day) or last_day or start


def _dated(text: str, day: str) -> str:
    return f"{day} {text}" if day and _TIME_OF_DAY.match(text) else text


def _duration(row: Row) -> float | None:
    """From a column such as `duration` or `duration_minutes`."""
    for name, text in row.cells.items():
        if text and (found := _DURATION.fullmatch(name)):
            del row.cells[name]
            try:
                return parse_duration(text + found["unit"].lower() * text[-1].isdigit())
            except ValueError:
                raise ConfigError(f"{row.place}: {name} {excerpt(text)} is not a duration; write it like 30m") from None
    return None


def _last_instant(text: str, time: float, zone: ZoneInfo) -> float:
    if _MINUTE.match(text):
        return time + 60 - INSTANT
    if not _DAY.fullmatch(text):
        return time
    first = datetime.fromtimestamp(time, zone)
    following = (first + timedelta(days=31)).replace(day=1) if _MONTH.fullmatch(text) else first + timedelta(days=1)
    return following.timestamp() - INSTANT
