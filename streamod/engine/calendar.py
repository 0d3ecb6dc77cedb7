"""Features taken from a row's time."""

from collections.abc import Callable, Sequence

import numpy as np

from streamod.core.arrays import Floats
from streamod.core.zones import utc_offsets

_DAY = 86400


def _day_of_month(times: Floats) -> Floats:
    days = (times // _DAY).astype("datetime64[D]")
    return np.asarray(days - days.astype("datetime64[M]")).astype(np.float64) + 1


def _month(times: Floats) -> Floats:
    return (times // _DAY).astype("datetime64[D]").astype("datetime64[M]").astype(np.float64) % 12 + 1


_PARTS: dict[str, Callable[[Floats], Floats]] = {
    "hour": lambda times: times % _DAY // 3600,
    "weekday": lambda times: (times // _DAY + 3) % 7,  # Monday is 0, and the epoch was a Thursday
    "day": _day_of_month,
    "month": _month,
}


def calendar_features(times: Floats, parts: Sequence[str], zone: str) -> list[Floats]:
    wall_clock = times + utc_offsets(times, zone)
    return [_PARTS[name](wall_clock) for name in parts]
