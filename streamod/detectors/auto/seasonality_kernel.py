"""Learns the daily and weekly season: the slope and the limits of this hour, from the last seven days."""

import numpy as np

from streamod.core.arrays import Floats, Record
from streamod.detectors.auto.extremes_kernel import (
    FIRST_BLOCKS,
    MEAN_SAMPLING_POWER,
    sampling_factor,
    signal_weight,
    step_and_trend_margin,
)
from streamod.detectors.auto.memory_kernel import (
    DOWN,
    HOUR,
    KEPT_HOURS,
    LONG_MEAN,
    NO_JUMP,
    UNSEEN,
    UP,
    from_bfloat16,
    origin_of,
    ring_index,
    to_bfloat16,
)
from streamod.jit.compile import step

FIRST_DAYS = 3  # days needed before the hour of day sets a limit
FIT_WEIGHT = 0.005  # weight of one hour in the regression of the slope
SEASONAL_ERROR_WEIGHT = 0.01  # weight of one hour in the mean seasonal error
# The margin beyond all past days, as shares of this hour's span, of the whole span and of the noise.
HOUR_SPAN = 0.3
WHOLE_SPAN = 0.3
HOUR_NOISE = 1.0
# The margin beyond most past days and last week.
TYPICAL_SPAN = 0.17
TYPICAL_NOISE = 1.6
TYPICAL_SEASONAL_ERROR = 8.0

SEASONALITY = np.dtype(
    [
        ("hour", "i8"),  # the open one, in local hours since the epoch
        ("extremes", "f8", (2,)),  # of the long mean in it
        ("centre", "f8"),  # of the long mean at this hour of past days
        ("slope", "f8"),  # for each second
        # The rest is read once an hour.
        ("opening_level", "f8"),
        ("daily_rise", "f8"),  # in this hour, by past days; NaN if unknown
        ("weekly_rise", "f8"),
        # The seasonal error: the mean distance of an hour's long mean from the same hour of past days.
        ("misfit", "f8"),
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
def store_hour(seasonality: Record, memory: Record, level: float, ranked: Floats) -> None:
    """Stores the hour that has ended, and learns its distance from last week or the median day, whichever is less."""
    now, peaks = seasonality["hour"] % KEPT_HOURS, memory["hour_extremes"]
    for side in range(2):
        peaks[now, side] = to_bfloat16(
            (seasonality["extremes"][side] - origin_of(memory, LONG_MEAN, side)) / memory["unit"]
        )
    memory["hour_level"][now] = to_bfloat16((level - memory["origin"]) / memory["unit"])
    count, miss = 0, np.inf
    for day in range(1, 8):
        place = ring_index(now, 24 * day)
        if memory["hour_kind"][place] != UNSEEN:
            change = from_bfloat16(peaks[now, UP]) - from_bfloat16(peaks[place, UP])
            change -= from_bfloat16(peaks[now, DOWN]) - from_bfloat16(peaks[place, DOWN])
            count = insert(ranked, count, 0.5 * change)
            miss = abs(0.5 * change) if day == 7 else miss
    if count:
        miss = min(miss, abs(median(ranked, count))) * memory["unit"]
        if seasonality["compared_hours"] >= 8 and seasonality["misfit"] > 0:
            miss = min(miss, 5 * seasonality["misfit"])
        seasonality["compared_hours"] += 1
        seasonality["misfit"] += max(SEASONAL_ERROR_WEIGHT, 1 / seasonality["compared_hours"]) * (
            miss - seasonality["misfit"]
        )


@step
def learn_rise(seasonality: Record, actual: float, noise: float) -> None:
    """Updates the regression of the last hour's rise on the rises that past days predicted."""
    daily, weekly = seasonality["daily_rise"], seasonality["weekly_rise"]
    size = max(abs(actual), abs(daily), abs(weekly), noise)
    if size > 0 and not np.isnan(daily):
        actual, daily, weekly = actual / size, daily / size, weekly / size  # so that no one hour outweighs the rest
        seasonality["daily_daily"] += FIT_WEIGHT * (daily * daily - seasonality["daily_daily"])
        seasonality["daily_weekly"] += FIT_WEIGHT * (daily * weekly - seasonality["daily_weekly"])
        seasonality["weekly_weekly"] += FIT_WEIGHT * (weekly * weekly - seasonality["weekly_weekly"])
        seasonality["daily_actual"] += FIT_WEIGHT * (daily * actual - seasonality["daily_actual"])
        seasonality["weekly_actual"] += FIT_WEIGHT * (weekly * actual - seasonality["weekly_actual"])


@step
def plan_slope(seasonality: Record, memory: Record, hourly: bool, drift: float, ranked: Floats) -> None:
    """Sets this hour's slope from its median rise on past days and its rise last week, weighted by the regression."""
    now, kinds, levels = seasonality["hour"] % KEPT_HOURS, memory["hour_kind"], memory["hour_level"]
    count, weekly = 0, np.nan
    for day in range(1, 8):
        this, before = ring_index(now, 24 * day), ring_index(now, 24 * day + 1)
        # Between samples that are closer than an hour, a jump must not pass for a slope.
        if min(kinds[this], kinds[before]) != UNSEEN and (hourly or max(kinds[this], kinds[before]) == NO_JUMP):
            rise = (from_bfloat16(levels[this]) - from_bfloat16(levels[before])) * memory["unit"] - drift * HOUR
            count = insert(ranked, count, rise)
            weekly = rise if day == 7 else weekly
    daily = median(ranked, count) if count else np.nan
    weekly = daily if np.isnan(weekly) else weekly
    ridge = 0.2 * FIT_WEIGHT + 0.01 * seasonality["daily_daily"]
    dd, dw, ww = seasonality["daily_daily"] + ridge, seasonality["daily_weekly"], seasonality["weekly_weekly"] + ridge
    weekly_trust = (dd * seasonality["weekly_actual"] - dw * seasonality["daily_actual"]) / (dd * ww - dw * dw)
    weekly_trust = max(0.0, min(1.0, weekly_trust))
    daily_trust = max(0.0, min(1 - weekly_trust, (seasonality["daily_actual"] - weekly_trust * dw) / dd))
    seasonality["daily_rise"], seasonality["weekly_rise"] = daily, weekly
    seasonality["slope"] = (daily_trust * daily + weekly_trust * weekly) / HOUR if count else 0.0


@step
def _same_hour_extremes(memory: Record, now: int, side: int, ranked: Floats) -> tuple[int, float, float, float]:
    """Takes the extreme of this hour and its neighbours on each past day.

    Gives the number of days, the extreme of all, their median, and the extreme without two days but with last week.
    """
    count, extreme = 0, -np.inf
    for day in range(1, 8):
        extreme = -np.inf
        for offset in range(-1, 2):
            place = ring_index(now, 24 * day + offset)
            if memory["hour_kind"][place] != UNSEEN:
                extreme = max(extreme, from_bfloat16(memory["hour_extremes"][place, side]))
        if extreme > -np.inf:
            count = insert(ranked, count, extreme)
    origin, unit = origin_of(memory, LONG_MEAN, side), memory["unit"]
    typical = max(ranked[2], extreme) if count >= 6 and extreme > -np.inf else np.inf
    return count, origin + ranked[0] * unit, origin + median(ranked, max(count, 1)) * unit, origin + typical * unit


@step
def plan_limits(
    seasonality: Record,
    extremes: Record,
    memory: Record,
    spread: float,
    resolution: float,
    interval: float,
    ranked: Floats,
) -> None:
    """Sets the long mean's limits a little beyond all past days, or well beyond most days and last week if nearer."""
    now = seasonality["hour"] % KEPT_HOURS
    days, high, usual_high, typical_high = _same_hour_extremes(memory, now, UP, ranked)
    days, low, usual_low, typical_low = _same_hour_extremes(memory, now, DOWN, ranked)
    if days < FIRST_DAYS or extremes["blocks"] < FIRST_BLOCKS:
        extremes["limits"][LONG_MEAN, UP] = extremes["limits"][LONG_MEAN, DOWN] = np.inf
        return
    seasonality["centre"] = 0.5 * usual_high - 0.5 * usual_low
    weight = signal_weight(LONG_MEAN, interval)
    noise = spread * np.sqrt(weight)
    beyond_all = HOUR_SPAN * (high + low) + WHOLE_SPAN * extremes["span"] + HOUR_NOISE * noise
    beyond_all *= sampling_factor(interval) ** MEAN_SAMPLING_POWER
    beyond_most = (
        TYPICAL_SPAN * extremes["span"] + TYPICAL_SEASONAL_ERROR * seasonality["misfit"] + TYPICAL_NOISE * noise
    )
    for side in range(2):
        limit = min((low if side else high) + beyond_all, (typical_low if side else typical_high) + beyond_most)
        extremes["limits"][LONG_MEAN, side] = limit + step_and_trend_margin(
            extremes, LONG_MEAN, side, resolution * weight
        )
