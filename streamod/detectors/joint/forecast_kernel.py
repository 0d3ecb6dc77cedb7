"""Forecasts each feature from a moving level, a daily or weekly profile, and the errors of the last few rows."""

import math

import numpy as np

from streamod.core.arrays import Floats, Record
from streamod.detectors.joint.history_kernel import DAY, HALF_HOURS, LATEST, LONG_TERM, History, Moment
from streamod.jit.compile import step
from streamod.jit.moments_kernel import usable_deviation

PROFILE_CYCLES = 7.0  # days or weeks that the profile remembers
LEVEL_SECONDS = 4 * 3600.0  # the time that the level's moving average covers
LEVEL_LEAST_ROWS = 50.0  # but it covers at least this many rows
LEVEL_MOST_ROWS = 500.0  # and at most this many
GAP = 10.0  # after this many usual intervals, rows count as missing
STEPS_TO_TRUST = 8.0  # changes needed before the smallest one counts fully as the feature's resolution


@step
def moment_of(history: History, time: float, utc_offset: float) -> Moment:
    group, cycle = history.group, len(history.visits)
    half_hours = (time + utc_offset) * (HALF_HOURS / DAY)
    whole = np.floor(half_hours)
    earlier = int(whole % cycle)
    opens = (group["clock"] + utc_offset) * (HALF_HOURS / DAY) < whole
    after_gap = time - group["clock"] > GAP * group["interval"] > 0
    return Moment(time, earlier, (earlier + 1) % cycle, half_hours - whole, earlier % HALF_HOURS, opens, after_gap)


@step
def advance_clock(group: Record, visits: Floats, time: float) -> bool:
    """Says whether another day has passed."""
    if not group["rows"]:
        group["clock"] = group["day_start"] = time
    elapsed, interval = time - group["clock"], group["interval"]
    if elapsed > 0:
        group["clock"] = time
        group["interval"] = interval + 0.1 * (min(elapsed, GAP * interval) - interval) if interval else elapsed
    if time - group["day_start"] < DAY:
        return False
    group["day_start"] = time
    group["days"] += 1
    for half_hour in range(len(visits)):
        visits[half_hour] *= 1 - HALF_HOURS / (PROFILE_CYCLES * len(visits))
    return True


@step
def level_rows(group: Record) -> float:
    """How many rows the level remembers, which is also how long a shift must last to become normal."""
    interval: float = group["interval"]
    return min(max(LEVEL_SECONDS / interval, LEVEL_LEAST_ROWS), LEVEL_MOST_ROWS) if interval else LEVEL_MOST_ROWS


@step
def visit(visits: Floats, moment: Moment) -> tuple[float, float]:
    """The shares of a row's error that the profile takes, at the half hours before and after it."""
    share = moment.share
    visits[moment.earlier] += 1 - share
    visits[moment.later] += share
    return (1 - share) / (visits[moment.earlier] + 1), share / (visits[moment.later] + 1)


@step
def detrend_profile(history: History, moment: Moment) -> None:
    """Tilts the first cycle's profile so that it ends where it began. The level has taken the difference."""
    profile, excess = history.profile, 0.0
    cycle, width = profile.shape
    for j in range(width):
        z = (profile[moment.earlier, j] - profile[moment.later, j]) / history.spreads[LONG_TERM, j]["scale"]
        excess += z * z - 1
    if excess > 0:  # else it is noise. A tilt of only some features would put them out of step
        for j in range(width):
            difference = profile[moment.earlier, j] - profile[moment.later, j]
            for ahead in range(cycle - 1):
                profile[(moment.later + ahead) % cycle, j] += difference * (1 - ahead / (cycle - 1))


@step
def note_value(feature: Record, value: float) -> None:
    size = abs(value - feature["last"])
    if feature["count"] and size > usable_deviation(value, 0.0):
        feature["least_step"] = min(size, feature["least_step"]) if feature["steps"] else size
        feature["steps"] += 1
    feature["last"] = value
    feature["count"] += 1


@step
def least_scale(feature: Record) -> float:
    """A feature that has often moved in whole steps, like a count that is mostly 0, may do so again."""
    weight = min(feature["steps"] / STEPS_TO_TRUST, 1.0)
    return usable_deviation(feature["level"], 0.5 * feature["least_step"] * weight * weight)


@step
def median_and_spread(latest: Floats, count: float) -> tuple[float, float]:
    """Returns the median and a robust standard deviation, which ignores the farthest quarter of the values."""
    size = int(min(count, LATEST))
    middle = _ranked(latest, size, -math.inf, size // 2)
    return middle, _ranked(latest, size, middle, 3 * size // 4)


@step
def _ranked(values: Floats, size: int, origin: float, rank: int) -> float:
    """The value with `rank` others below it; or if the origin is finite, the same of their distances from it."""
    found = -math.inf
    for j in range(size):
        key, below = values[j] if math.isinf(origin) else abs(values[j] - origin), 0
        for k in range(size):
            below += (values[k] if math.isinf(origin) else abs(values[k] - origin)) < key
        if below <= rank:
            found = max(found, key)
    return found
