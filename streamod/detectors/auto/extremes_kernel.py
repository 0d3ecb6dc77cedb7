"""Evidence from slow signals: each is compared with its own extremes in the last 42 blocks of half a day."""

import numpy as np

from streamod.core.arrays import Floats, Record
from streamod.detectors.auto.noise_kernel import ROUNDING
from streamod.detectors.seasonality.numbers_kernel import DAY, DOWN, HOUR, UP, clipped, insert, pack, sign_of, unpack
from streamod.jit.compile import step

BLOCK_SECONDS = 12 * HOUR
BLOCK_SAMPLES = 18  # at least
KEPT_BLOCKS = 42
FIRST_BLOCKS = 3

# The value; its mean; its mean distance from the seasonal range; and the mean size of the forecast's errors.
SIGNALS = 4
VALUE, MEAN, RESIDUAL, VOLATILITY = range(SIGNALS)
MEAN_SECONDS = HOUR  # the volatility's mean is four times as long
MEAN_SAMPLES = 2.0  # at least
MEAN_RANK = 0.05  # the share of blocks that set no record of a mean, so that one past fault does not hide the next

# A limit lies beyond the signal's record by shares of:
VALUE_SPAN = 0.1  # the signal's span, for the value
MEAN_SPAN = 0.2  # and for a mean
SPREAD_MARGIN = 0.25  # the record's distance from that of a usual block
NOISE_MARGIN = 0.5  # what noise alone does to the signal
RANGE_MARGIN = 0.2  # the level's span, for the residual
TREND_DAYS = 5.0  # and by so many days of a steady trend
FEW_SAMPLES = 250.0  # at which the margin is doubled for want of evidence
BRIEF_INTERVAL = 300.0  # margins grow as samples come faster than this, since a brief record means less

EXTREMES = np.dtype(
    [
        ("signals", "f8", (SIGNALS, 2)),
        ("peaks", "f8", (SIGNALS, 2)),  # of the open block
        ("limits", "f8", (SIGNALS, 2)),
        ("weights", "f4", (SIGNALS,)),
        ("inertias", "f4", (SIGNALS,)),  # the weight of a signal's past over that of a sample
        ("opened", "f8"),
        ("samples", "i4"),
        ("blocks", "i4"),
        ("centre", "f8"),  # of the mean's range; the kept levels are distances from it
        ("span", "f8"),  # of that range
        ("kept", "u2", (SIGNALS, 2, KEPT_BLOCKS)),
    ]
)


@step
def set_weights(extremes: Record, interval: float) -> None:
    weights, weight = extremes["weights"], min(1 / MEAN_SAMPLES, interval / MEAN_SECONDS)
    weights[VALUE], weights[MEAN], weights[RESIDUAL], weights[VOLATILITY] = 1.0, weight, weight, weight / 4
    for signal in range(SIGNALS):
        extremes["inertias"][signal] = max(1e-9, 1 / weights[signal] - 1)


@step
def open_block(extremes: Record, time: float) -> None:
    extremes["opened"], extremes["samples"] = time, 0
    for signal in range(SIGNALS):
        for side in range(2):
            extremes["peaks"][signal, side] = -np.inf


@step
def start_extremes(extremes: Record, time: float, value: float) -> None:
    open_block(extremes, time)
    extremes["centre"] = value
    for signal in range(SIGNALS):
        for side in range(2):
            extremes["limits"][signal, side] = np.inf


@step
def tipping_point(extremes: Record, signal: int, side: int) -> float:
    """What a sample must pass to take a signal beyond its limit, and to be beyond that limit itself."""
    limit = extremes["limits"][signal, side]
    if signal == VALUE:
        return float(limit)
    room = max(0.0, limit - extremes["signals"][signal, side])
    return float(limit + room * extremes["inertias"][signal])


@step
def learn_signal(extremes: Record, signal: int, side: int, value: float, share: float, counts: bool) -> None:
    mean = extremes["signals"][signal, side]
    mean = value if signal == VALUE else mean + max(share, extremes["weights"][signal]) * (value - mean)
    extremes["signals"][signal, side] = mean
    if counts:
        extremes["peaks"][signal, side] = max(extremes["peaks"][signal, side], mean)


@step
def origin_of(extremes: Record, signal: int, side: int) -> float:
    return float(sign_of(side) * extremes["centre"]) if signal <= MEAN else 0.0


@step
def _survey(extremes: Record, signal: int, side: int, usual_span: float, work: Floats) -> tuple[float, float, int]:
    """The record of the kept blocks, their median, and their number."""
    count = 0
    for block in range(min(extremes["blocks"], KEPT_BLOCKS)):
        count = insert(work, count, unpack(extremes["kept"][signal, side, block]))
    if not count:
        return np.inf, np.inf, 0
    rank = min(count // 4, int(np.ceil(MEAN_RANK * count))) if signal in (MEAN, RESIDUAL) else 0
    if not rank and count > 1 and work[0] - work[1] > 2 * (work[1] - work[count - 1] + usual_span):
        rank = 1  # a glitch sets no record
    origin = origin_of(extremes, signal, side)
    return origin + work[rank], origin + work[count // 2], count


@step
def _trend(extremes: Record) -> float:
    """The mean's rise in a day, as far as it is steady and its highs and lows agree."""
    kept, blocks, trend = extremes["kept"][MEAN], extremes["blocks"], 0.0
    for side in range(2):
        change, wander, days = 0.0, 0.0, min(blocks, KEPT_BLOCKS) - 2
        for block in range(blocks - days, blocks):
            day = unpack(kept[side, block % KEPT_BLOCKS]) - unpack(kept[side, (block - 2) % KEPT_BLOCKS])
            change, wander = change + day, wander + abs(day)
        rise = sign_of(side) * change / days * (change / wander) ** 2 if wander > 0 else 0.0
        trend = rise if side == UP else clipped(trend, abs(rise)) * (trend * rise > 0)
    return trend


@step
def set_slow_limits(extremes: Record, noise: float, least: float, interval: float, work: Floats) -> None:
    """`noise` is the usual size of an error, and one below `least` is only rounding."""
    level_span, trend, centre = np.inf, _trend(extremes), extremes["centre"]
    brevity = np.sqrt(max(1.0, BRIEF_INTERVAL / max(interval, 60.0)))
    for signal in (MEAN, VALUE, RESIDUAL, VOLATILITY):
        high, usual_high, count = _survey(extremes, signal, UP, level_span + 6 * noise + least, work)
        low, usual_low, low_count = _survey(extremes, signal, DOWN, level_span + 6 * noise + least, work)
        span, weight = abs(high + low), extremes["weights"][signal]
        if signal == MEAN:
            level_span, centre = span, 0.5 * (high - low)
        margin = span * (VALUE_SPAN * brevity**2 if signal == VALUE else MEAN_SPAN)
        margin += NOISE_MARGIN * noise * np.sqrt(weight) + RANGE_MARGIN * level_span * (signal == RESIDUAL) / brevity
        doubt = brevity * (1 + FEW_SAMPLES / (max(1, count) * max(BLOCK_SAMPLES, BLOCK_SECONDS / interval)))
        for side, top, usual in ((UP, high, usual_high), (DOWN, low, usual_low)):
            limit = top + doubt * (margin + SPREAD_MARGIN * (top - usual)) + least * weight + ROUNDING * abs(centre)
            limit += (signal != VOLATILITY) * TREND_DAYS * max(0.0, sign_of(side) * trend)
            extremes["limits"][signal, side] = limit if min(count, low_count) >= FIRST_BLOCKS else np.inf
    extremes["span"] = level_span
    if abs(centre - extremes["centre"]) > 0.25 * level_span:  # a bfloat16 is exact only near its origin
        for signal in range(MEAN + 1):
            for side in range(2):
                kept, move = extremes["kept"][signal, side], sign_of(side) * (extremes["centre"] - centre)
                for block in range(KEPT_BLOCKS):
                    kept[block] = pack(unpack(kept[block]) + move)
        extremes["centre"] = centre


@step
def is_block_over(extremes: Record, time: float) -> bool:
    return bool(time - extremes["opened"] >= BLOCK_SECONDS and extremes["samples"] >= BLOCK_SAMPLES)


@step
def close_block(extremes: Record, time: float) -> None:
    for signal in range(SIGNALS):
        for side in range(2):
            peak = extremes["peaks"][signal, side] - origin_of(extremes, signal, side)
            extremes["kept"][signal, side, extremes["blocks"] % KEPT_BLOCKS] = pack(peak if peak > -np.inf else np.nan)
    extremes["blocks"] += 1
    open_block(extremes, time)


@step
def days_since(extremes: Record, side: int, value: float, interval: float) -> float:
    """For at least how long no value has gone as far as this one, which has been learned already."""
    reach, blocks, quiet = sign_of(side) * value, extremes["blocks"], 0
    if extremes["peaks"][VALUE, side] > reach:
        return 0.0
    reach -= origin_of(extremes, VALUE, side)
    while quiet < min(blocks, KEPT_BLOCKS):
        peak = unpack(extremes["kept"][VALUE, side, (blocks - 1 - quiet) % KEPT_BLOCKS])
        if not peak + 0.02 * abs(peak) < reach:  # with room for rounding
            break
        quiet += 1
    return float(quiet * max(BLOCK_SECONDS, BLOCK_SAMPLES * interval) / DAY)
