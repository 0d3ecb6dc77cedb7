"""Gives the median level of past days at this time, which tells an incident where the series would have been."""

import numpy as np

from streamod.core.arrays import Floats, Record
from streamod.detectors.auto.band_kernel import Band
from streamod.detectors.auto.memory_kernel import (
    DAY,
    HOUR,
    JUMPED,
    KEPT_HOURS,
    UNSEEN,
    WEEK_HOURS,
    from_bfloat16,
    ring_index,
)
from streamod.detectors.auto.seasonality_kernel import FIRST_DAYS, insert, median
from streamod.jit.compile import step

SMALL_SHIFT = 0.3, 1.3  # widths; a shift between these may have gone unreported
RETURN_WIDTH = 0.7  # widths around the usual level that are normal after such a shift

SEASON = np.dtype(
    [
        ("opening", "f8"),  # the median level at the start of the open hour
        ("closing", "f8"),
        ("lowest", "f8"),  # of all hours, for a series that is too young for the medians; else NaN
        ("highest", "f8"),
        ("jump_second", "f4"),  # when it moves from one to the other; negative if it moves steadily
        ("known", "?"),
    ],
    align=True,
)


@step
def _median_level(memory: Record, now: int, hours_back: int, ranked: Floats) -> float:
    count = 0
    for day in range(1, 8):
        place = ring_index(now, 24 * day + hours_back)
        if memory["hour_kind"][place] != UNSEEN:
            count = insert(ranked, count, from_bfloat16(memory["hour_level"][place]))
    return float(memory["origin"] + median(ranked, count) * memory["unit"]) if count else np.nan


@step
def plan_season(season: Record, memory: Record, hour: int, hourly: bool, ranked: Floats) -> None:
    now = hour % KEPT_HOURS
    season["closing"] = _median_level(memory, now, 0, ranked)
    season["opening"] = season["closing"] if hourly else _median_level(memory, now, 1, ranked)
    low, high = np.nan, np.nan
    for place in range(KEPT_HOURS if np.isnan(season["closing"]) else 0):
        if memory["hour_kind"][place] != UNSEEN:
            level = memory["origin"] + from_bfloat16(memory["hour_level"][place]) * memory["unit"]
            low, high = low if low < level else level, high if high > level else level
    season["lowest"], season["highest"] = low, high
    kind = memory["hour_kind"][ring_index(now, 24)]
    season["jump_second"], season["known"] = 60.0 * (kind % JUMPED) if kind >= JUMPED else -1.0, True


@step
def seasonal_level(season: Record, second: float) -> float:
    if not season["known"]:
        return np.nan
    share = second * (1 / HOUR) if season["jump_second"] < 0 else 1.0 * (second >= season["jump_second"])
    return float((1 - share) * season["opening"] + share * season["closing"])


@step
def _is_usual_level(memory: Record, hour: int, age: float, value: float, width: float) -> bool:
    """Whether the series was near this value at this hour of most past days or, while it is young, in most hours."""
    stride, near, seen = 24 if age > FIRST_DAYS * DAY else 1, 0, 0
    for back in range(stride, WEEK_HOURS + 1, stride):
        place = ring_index(hour % KEPT_HOURS, back)
        if memory["hour_kind"][place] != UNSEEN:
            level = memory["origin"] + from_bfloat16(memory["hour_level"][place]) * memory["unit"]
            near, seen = near + (abs(value - level) <= RETURN_WIDTH * width), seen + 1
    return seen >= FIRST_DAYS and 2 * near > seen


@step
def is_reset(memory: Record, hour: int, age: float, value: float, forecast: float, width: float) -> bool:
    """Whether a jump leads from an unusual level to the usual one, as when a restart ends a leak."""
    return _is_usual_level(memory, hour, age, value, width) and not (
        _is_usual_level(memory, hour, age, forecast, width) or _is_usual_level(memory, hour - 1, age, forecast, width)
    )


@step
def with_return(band: Band, season: Record, usual: float, value: float, forecast: float, width: float) -> Band:
    """Widens the band to include the usual level after a small shift, so that the recovery is not an anomaly."""
    expected, lower, upper, reason = band
    if lower <= value <= upper:
        return band
    low, high = (season["lowest"], season["highest"]) if np.isnan(usual) and season["known"] else (usual, usual)
    if SMALL_SHIFT[0] * width < forecast - low < SMALL_SHIFT[1] * width:
        lower = min(lower, low - RETURN_WIDTH * width)
    if SMALL_SHIFT[0] * width < high - forecast < SMALL_SHIFT[1] * width:
        upper = max(upper, high + RETURN_WIDTH * width)
    return expected, lower, upper, reason
