"""Between the time on a wall clock and Unix seconds."""

from datetime import datetime
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import polars as pl

from streamod.core.arrays import Fingerprints, Floats

_DAY = 86400
_LAST_SECOND = 253402214400  # late in the year 9999
# Hours east of UTC. CST, IST, BST and others stand for several zones, so they need the source's `timezone`.
_ABBREVIATIONS = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "wet": 0,
    "west": 1,
    "cet": 1,
    "cest": 2,
    "mez": 1,
    "mesz": 2,
    "eet": 2,
    "eest": 3,
    "msk": 3,
    "sgt": 8,
    "hkt": 8,
    "jst": 9,
    "kst": 9,
    "aest": 10,
    "aedt": 11,
    "nzst": 12,
    "nzdt": 13,
    "edt": -4,
    "est": -5,
    "cdt": -5,
    "mdt": -6,
    "mst": -7,
    "pdt": -7,
    "pst": -8,
    "akdt": -8,
    "akst": -9,
    "hst": -10,
}


def from_wall_clock(wall: Floats, zone: str) -> tuple[Floats, Floats]:
    """The earlier and later moment at which clocks showed these times. They differ in the hour that is repeated.

    `zone` is an IANA name. A time that the clocks skipped gives NaN.
    """
    whole = np.floor(wall)
    moments = pl.Series(whole * 1000).cast(pl.Int64, strict=False).cast(pl.Datetime("ms"))
    earlier, later = (
        moments.dt.replace_time_zone(zone, ambiguous=which, non_existent="null").dt.epoch("s").cast(pl.Float64)
        for which in ("earliest", "latest")
    )
    return wall + (earlier.to_numpy() - whole), wall + (later.to_numpy() - whole)


def utc_offsets(times: Floats, zone: str) -> Floats:
    """Seconds that the zone's clock is ahead of UTC.

    >>> utc_offsets(np.array([1774745999.0, 1774746000.0]), "Europe/Berlin").tolist()
    [3600.0, 7200.0]
    >>> [utc_offsets(np.array([1774746000.0 + hours * 3600]), "Europe/Berlin").item() for hours in (-24, -1, 0, 24)]
    [3600.0, 3600.0, 7200.0, 7200.0]
    """
    if zone == "UTC":
        return np.zeros(len(times))
    # On most days no clock changes. For a live batch this takes 4 µs, against 200 µs for a call into polars.
    if len(times) and (day := times.min() // _DAY) == times.max() // _DAY:
        first, last = _offsets_around(day, zone)
        if first == last:
            return np.full(len(times), first)
    return _looked_up_offsets(times, zone)


@lru_cache(256)
def _offsets_around(day: float, zone: str) -> Floats:
    return _looked_up_offsets(np.array([day, day + 1]) * _DAY, zone)


def _looked_up_offsets(times: Floats, zone: str) -> Floats:
    utc = pl.Series(np.clip(times, 0, _LAST_SECOND).astype(np.int64) * 1000).cast(pl.Datetime("ms"))
    local = utc.dt.replace_time_zone("UTC").dt.convert_time_zone(zone).dt.replace_time_zone(None)
    return (local - utc).dt.total_seconds().to_numpy().astype(np.float64)


def from_named_zone(wall: Floats, name: str, local_zone: str) -> tuple[Floats, Floats]:
    """Like `from_wall_clock`, for the name after a time, in lower case. An abbreviation may be one of `local_zone`."""
    if "/" in name and name in _zones():
        return from_wall_clock(wall, _zones()[name])
    times = wall - _offsets(local_zone).get(name, np.nan)
    return times, times


@cache
def _zones() -> dict[str, str]:
    return {zone.lower(): zone for zone in available_timezones()}


@cache
def _offsets(local_zone: str) -> dict[str, float]:
    offsets = {name: hours * 3600.0 for name, hours in _ABBREVIATIONS.items()}
    for month in (1, 7):
        moment = datetime(datetime.now().year, month, 1, tzinfo=ZoneInfo(local_zone))
        if (offset := moment.utcoffset()) is not None:
            offsets[moment.strftime("%Z").lower()] = offset.total_seconds()
    return offsets


class RepeatedHour:
    """Tells the two passes through the hour apart: a series is in its second once its time fails to move on."""

    def __init__(self, late_seconds: float = 0.0) -> None:
        """A step back that is shorter than `late_seconds` is a late row."""
        self._late_seconds = late_seconds
        self._before = -np.inf  # the last time outside such an hour, which shows the way that the rows run
        self._reached: dict[int, float] = {}

    def settle(self, earlier: Floats, later: Floats, series: Fingerprints) -> Floats:
        times, plain = earlier.copy(), np.flatnonzero(earlier == later)
        rows = np.flatnonzero(earlier < later)
        befores = np.append(self._before, earlier[plain])
        for row, before in zip(rows.tolist(), befores[np.searchsorted(plain, rows)].tolist(), strict=True):
            first, second, key = earlier[row], later[row], int(series[row])
            way = -1 if 0 < before - second <= 86400 else 1
            if way < 0:
                first, second = second, first
            times[row] = (
                second if self._late_seconds <= way * (self._reached.get(key, np.nan) - first) < 86400 else first
            )
            self._reached[key] = times[row] + (way * self._late_seconds if times[row] == second else 0)
        self._before = befores[-1]
        if len(plain) and not len(rows) and self._reached:
            self._reached = {key: time for key, time in self._reached.items() if abs(time - self._before) < 86400}
        return times
