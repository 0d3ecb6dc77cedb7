"""A column of times, however they are written, into Unix seconds."""

import logging
import re
from typing import NamedTuple

import numpy as np
import polars as pl

from streamod.core.arrays import Flags, Floats, Indices
from streamod.core.errors import InputError
from streamod.core.zones import from_named_zone, from_wall_clock
from streamod.formats.base import Place
from streamod.formats.options import FieldOptions
from streamod.formats.table.cells import Cells, Spans, filled, fingerprints, plain_numbers, texts
from streamod.formats.table.dates import read_dates
from streamod.formats.table.field_names import names_period
from streamod.formats.table.learned import Learned
from streamod.formats.table.times_kernel import parse_times

EARLIEST, LATEST = -1e10, 1e11  # the years 1653 and 5138
YEAR_FIELDS = ("year", "jahr")
_COMPACT = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])((0[1-9]|[12]\d|3[01])(([01]\d|2[0-3])([0-5]\d){1,2})?)?")
_SERIAL_1970, _SERIAL_1990, _SERIAL_2060 = 25569, 32874, 58441  # days, as spreadsheets count them
log = logging.getLogger(__name__)


def from_unix(numbers: Floats) -> Floats:
    """Seconds, ms, µs or ns, told apart by size."""
    lowest, highest = numbers.min(initial=np.inf), numbers.max(initial=-np.inf)
    if lowest > EARLIEST and highest < LATEST:
        return numbers.copy()
    if lowest >= LATEST and highest < LATEST * 1e3:
        return numbers / 1e3
    size = np.abs(numbers)
    return _in_range(numbers / np.select([size < LATEST, size < LATEST * 1e3, size < LATEST * 1e6], [1, 1e3, 1e6], 1e9))


def are_compact_dates(numbers: Floats, name: str) -> bool:
    """Whether nearly all are like 20260314. Months such as 202603 need a name for that, or more than a year of them."""
    fitting = [each for each in numbers.tolist() if each % 1 == 0 and _COMPACT.fullmatch(f"{each:.0f}")]
    if len(fitting) <= 0.9 * len(numbers):
        return False
    return fitting[0] > 1e6 or names_period(name) or len(set(fitting)) > 12


def _in_range(times: Floats) -> Floats:
    return np.where((times > EARLIEST) & (times < LATEST), times, np.nan)


class Times(NamedTuple):
    earlier: Floats  # NaN where a cell is not a time
    later: Floats  # differs in the hour that daylight saving repeats
    ambiguous: Flags  # the day or the month could be first


class TimeReader:
    def __init__(self, options: FieldOptions, learned: Learned | None = None) -> None:
        self._zone = options.timezone
        self.learned = learned or Learned(date_order=options.date_order)

    def read(self, cells: Cells, place: Place) -> Floats:
        """NaN where a cell is not a time. An ambiguous date is an error, and a repeated hour is its first pass."""
        times = self.parse(cells)
        for ambiguity in self.learned.ambiguities("date_order", "the time", cells, times.ambiguous, place):
            raise InputError(ambiguity.describe(0))
        return times.earlier

    def parse(self, cells: Cells, name: str = "") -> Times:
        ambiguous = np.zeros(len(cells), bool)
        if isinstance(cells, pl.Series) and cells.dtype.is_temporal():
            return Times(*self._typed(cells), ambiguous)
        numbers = plain_numbers(cells, self.learned.mark)
        if np.isnan(numbers).all():
            times = Times(numbers, numbers.copy(), ambiguous)
        else:
            times = Times(*self._numeric(numbers, name), ambiguous)
        if np.isnan(times.earlier).any() and (cells.dtype == pl.String or self.learned.numeric_times == "compact"):
            self._read_text(Spans.of(cells), name, times)
        return times

    def _local(self, wall: Floats) -> tuple[Floats, Floats]:
        wall = _in_range(wall)
        return (wall, wall) if self._zone == "UTC" else from_wall_clock(wall, self._zone)

    def _typed(self, cells: pl.Series) -> tuple[Floats, Floats]:
        if cells.dtype in (pl.Time, pl.Duration):
            times = plain_numbers(cells.cast(pl.Duration("ns")).dt.total_microseconds()) / 1e6
            return times, times
        times = _in_range(plain_numbers(cells.dt.epoch("us")) / 1e6)
        return (times, times) if getattr(cells.dtype, "time_zone", None) else self._local(times)

    def _numeric(self, numbers: Floats, name: str) -> tuple[Floats, Floats]:
        if name.lower() in YEAR_FIELDS:
            years = np.where((numbers > 0) & (numbers < 5000), numbers, 1970).astype(np.int64) - 1970
            return self._local(
                np.where(years + 1970 == numbers, years.astype("M8[Y]").astype("M8[s]").astype(float), np.nan)
            )
        if self.learned.numeric_times is None and (found := numbers[np.isfinite(numbers)][:100]).size:
            compact = are_compact_dates(found, name)
            self.learned.numeric_times = "compact" if compact else "serial" if _are_serial(found, name) else "unix"
        if self.learned.numeric_times == "serial":
            return self._local(np.round((np.clip(numbers, -1e9, 1e9) - _SERIAL_1970) * 86400))
        times = from_unix(numbers * np.nan if self.learned.numeric_times == "compact" else numbers)
        return times, times

    def _read_text(self, cells: Spans, name: str, times: Times) -> None:
        """Fills in the times that are still NaN."""
        wall, local = np.empty(len(cells)), np.empty(len(cells), bool)
        parse_times(cells.text, cells.bounds, wall, local)
        wall = _in_range(wall)
        unread, spelled = np.isnan(times.earlier), ~np.isnan(wall)
        for mine, found in zip(times, self._local(wall) if local.any() else (wall, wall), strict=False):
            np.copyto(mine, np.where(local, found, wall), where=spelled)
        if (rows := np.flatnonzero(unread & ~spelled & filled(cells))).size:
            # Rows of one moment follow each other, and one of them is enough to read.
            prints = fingerprints(Spans(cells.text, cells.bounds[rows]))
            is_new = np.append(True, prints[1:] != prints[:-1])
            read, spread = self._spelled(cells, rows[is_new], name), np.cumsum(is_new) - 1
            times.earlier[rows], times.later[rows], times.ambiguous[rows] = (each[spread] for each in read)

    def _spelled(self, cells: Spans, rows: Indices, name: str) -> Times:
        written = texts(cells, rows)
        dates = read_dates(written, self.learned)
        times = Times(np.full(len(rows), np.nan), np.full(len(rows), np.nan), dates.ambiguous)
        wall = _in_range(dates.wall)
        for zone in dates.zones.filter(~np.isnan(wall)).unique():
            mine = (dates.zones == zone).to_numpy()
            found = from_named_zone(wall[mine], zone, self._zone) if zone else self._local(wall[mine])
            times.earlier[mine], times.later[mine] = found
        numbers = plain_numbers(pl.Series(written).str.strip_chars().str.replace(",", ".", literal=True))
        if (numeric := np.isnan(wall) & np.isfinite(numbers)).any():
            times.earlier[numeric], times.later[numeric] = self._numeric(numbers[numeric], name)
        return times


def _are_serial(numbers: Floats, name: str) -> bool:
    """Whether these count days, as a spreadsheet does, and not seconds: by the name, or by fractions such as 1/24."""
    if not _SERIAL_1990 <= numbers[0] < _SERIAL_2060:
        return False
    days = numbers[(numbers >= _SERIAL_1990) & (numbers < _SERIAL_2060)]

    def is_whole(parts: int, within: float) -> Flags:
        return np.abs(days * parts - np.round(days * parts)) < within

    on_the_clock = is_whole(1440, 0.0075) | is_whole(86400, 0.005)  # five decimals show only the minute
    if name.lower() in ("date", "datetime") or (on_the_clock.all() and not is_whole(1000, 1e-6).all()):
        return True
    log.warning(
        "the time %g is read as Unix seconds; if it counts a spreadsheet's days, call the field 'date'", days[0]
    )
    return False
