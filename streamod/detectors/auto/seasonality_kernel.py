"""What this hour looked like on each of the last seven days."""

import numpy as np

from streamod.core.arrays import Floats, Record
from streamod.detectors.auto.extremes_kernel import FIRST_BLOCKS, MEAN_BREVITY, brevity, leeway, signal_weight
from streamod.detectors.auto.memory_kernel import (
    CALM,
    DOWN,
    HOUR,
    KEPT_HOURS,
    LONG_MEAN,
    UNSEEN,
    UP,
    cell,
    narrow,
    origin_of,
    wide,
)
from streamod.jit.compile import step

FIRST_DAYS = 3
FIT_WEIGHT = 0.005
MISFIT_WEIGHT = 0.01
# The margin beyond all past days, as shares of this hour's span, of the whole span and of the noise.
HOUR_SPAN = 0.3
WHOLE_SPAN = 0.3
HOUR_NOISE = 1.0
# The margin beyond most past days and last week.
TYPICAL_SPAN = 0.17
TYPICAL_NOISE = 1.6
TYPICAL_MISFIT = 8.0

RHYTHM = np.dtype(
    [
        ("hour", "i8"),  # the open one, in local hours since the epoch
        ("extremes", "f8", (2,)),  # of the long mean in it
        ("centre", "f8"),  # of the long mean at this hour of past days
        ("slope", "f8"),  # for each second
        # The rest is read once an hour.
        ("opening_level", "f8"),
        ("daily_rise", "f8"),  # in this hour, by past days; NaN if unknown
        ("weekly_rise", "f8"),
        ("misfit", "f8"),  # mean distance of an hour's long mean from that of a like hour
        ("compared_hours", "f4"),
        ("daily_daily", "f4"),  # mean products, to regress an hour's rise on the daily and the weekly one
        ("daily_weekly", "f4"),
        ("weekly_weekly", "f4"),
        ("daily_actual", "f4"),
        ("weekly_actual", "f4"),
    ]
)


@step
def insert(ranked: Floats, count: int, value: float) -> int:
    """Keeps the first `count` numbers in falling order, and gives the new count."""
    for i in range(count):
        ranked[i], value = max(ranked[i], value), min(ranked[i], value)
    ranked[count] = value
    return count + 1


@step
def median(ranked: Floats, count: int) -> float:
    return float(0.5 * (ranked[count // 2] + ranked[(count - 1) // 2]))


@step
def file_hour(rhythm: Record, memory: Record, level: float, ranked: Floats) -> None:
    """Keeps the hour that has ended, and learns how far it was from the nearer of last week's and the usual one."""
    now, extremes = rhythm["hour"] % KEPT_HOURS, memory["hour_extremes"]
    for side in range(2):
        extremes[now, side] = narrow((rhythm["extremes"][side] - origin_of(memory, LONG_MEAN, side)) / memory["unit"])
    memory["hour_level"][now] = narrow((level - memory["origin"]) / memory["unit"])
    count, miss = 0, np.inf
    for day in range(1, 8):
        place = cell(now, 24 * day)
        if memory["hour_kind"][place] != UNSEEN:
            change = wide(extremes[now, UP]) - wide(extremes[place, UP])
            change -= wide(extremes[now, DOWN]) - wide(extremes[place, DOWN])
            count = insert(ranked, count, 0.5 * change)
            miss = abs(0.5 * change) if day == 7 else miss
    if count:
        miss = min(miss, abs(median(ranked, count))) * memory["unit"]
        if rhythm["compared_hours"] >= 8 and rhythm["misfit"] > 0:
            miss = min(miss, 5 * rhythm["misfit"])
        rhythm["compared_hours"] += 1
        rhythm["misfit"] += max(MISFIT_WEIGHT, 1 / rhythm["compared_hours"]) * (miss - rhythm["misfit"])


@step
def learn_rise(rhythm: Record, actual: float, noise: float) -> None:
    """Compares how far the level rose in the hour that has ended with what past days foretold."""
    daily, weekly = rhythm["daily_rise"], rhythm["weekly_rise"]
    size = max(abs(actual), abs(daily), abs(weekly), noise)
    if size > 0 and not np.isnan(daily):
        actual, daily, weekly = actual / size, daily / size, weekly / size  # so that no one hour outweighs the rest
        rhythm["daily_daily"] += FIT_WEIGHT * (daily * daily - rhythm["daily_daily"])
        rhythm["daily_weekly"] += FIT_WEIGHT * (daily * weekly - rhythm["daily_weekly"])
        rhythm["weekly_weekly"] += FIT_WEIGHT * (weekly * weekly - rhythm["weekly_weekly"])
        rhythm["daily_actual"] += FIT_WEIGHT * (daily * actual - rhythm["daily_actual"])
        rhythm["weekly_actual"] += FIT_WEIGHT * (weekly * actual - rhythm["weekly_actual"])


@step
def plan_slope(rhythm: Record, memory: Record, hourly: bool, drift: float, ranked: Floats) -> None:
    """This hour's median rise on past days and its rise last week, each trusted as far as it has come true."""
    now, kinds, levels = rhythm["hour"] % KEPT_HOURS, memory["hour_kind"], memory["hour_level"]
    count, weekly = 0, np.nan
    for day in range(1, 8):
        this, before = cell(now, 24 * day), cell(now, 24 * day + 1)
        # Between samples that are closer than an hour, a jump must not pass for a slope.
        if min(kinds[this], kinds[before]) != UNSEEN and (hourly or max(kinds[this], kinds[before]) == CALM):
            rise = (wide(levels[this]) - wide(levels[before])) * memory["unit"] - drift * HOUR
            count = insert(ranked, count, rise)
            weekly = rise if day == 7 else weekly
    daily = median(ranked, count) if count else np.nan
    weekly = daily if np.isnan(weekly) else weekly
    ridge = 0.2 * FIT_WEIGHT + 0.01 * rhythm["daily_daily"]
    dd, dw, ww = rhythm["daily_daily"] + ridge, rhythm["daily_weekly"], rhythm["weekly_weekly"] + ridge
    weekly_trust = (dd * rhythm["weekly_actual"] - dw * rhythm["daily_actual"]) / (dd * ww - dw * dw)
    weekly_trust = max(0.0, min(1.0, weekly_trust))
    daily_trust = max(0.0, min(1 - weekly_trust, (rhythm["daily_actual"] - weekly_trust * dw) / dd))
    rhythm["daily_rise"], rhythm["weekly_rise"] = daily, weekly
    rhythm["slope"] = (daily_trust * daily + weekly_trust * weekly) / HOUR if count else 0.0


@step
def _like_hours(memory: Record, now: int, side: int, ranked: Floats) -> tuple[int, float, float, float]:
    """Takes the extreme of this hour and its neighbours on each past day.

    Gives the number of days, the extreme of all, their median, and the extreme without two days but with last week.
    """
    count, extreme = 0, -np.inf
    for day in range(1, 8):
        extreme = -np.inf
        for offset in range(-1, 2):
            place = cell(now, 24 * day + offset)
            if memory["hour_kind"][place] != UNSEEN:
                extreme = max(extreme, wide(memory["hour_extremes"][place, side]))
        if extreme > -np.inf:
            count = insert(ranked, count, extreme)
    origin, unit = origin_of(memory, LONG_MEAN, side), memory["unit"]
    typical = max(ranked[2], extreme) if count >= 6 and extreme > -np.inf else np.inf
    return count, origin + ranked[0] * unit, origin + median(ranked, max(count, 1)) * unit, origin + typical * unit


@step
def plan_limits(
    rhythm: Record, records: Record, memory: Record, spread: float, grain: float, interval: float, ranked: Floats
) -> None:
    """The long mean is odd a little beyond all past days, or well beyond both most of them and last week."""
    now = rhythm["hour"] % KEPT_HOURS
    days, high, usual_high, typical_high = _like_hours(memory, now, UP, ranked)
    days, low, usual_low, typical_low = _like_hours(memory, now, DOWN, ranked)
    if days < FIRST_DAYS or records["blocks"] < FIRST_BLOCKS:
        records["limits"][LONG_MEAN, UP] = records["limits"][LONG_MEAN, DOWN] = np.inf
        return
    rhythm["centre"] = 0.5 * usual_high - 0.5 * usual_low
    weight = signal_weight(LONG_MEAN, interval)
    noise = spread * np.sqrt(weight)
    beyond_all = HOUR_SPAN * (high + low) + WHOLE_SPAN * records["span"] + HOUR_NOISE * noise
    beyond_all *= brevity(interval) ** MEAN_BREVITY
    beyond_most = TYPICAL_SPAN * records["span"] + TYPICAL_MISFIT * rhythm["misfit"] + TYPICAL_NOISE * noise
    for side in range(2):
        limit = min((low if side else high) + beyond_all, (typical_low if side else typical_high) + beyond_most)
        records["limits"][LONG_MEAN, side] = limit + leeway(records, LONG_MEAN, side, grain * weight)
