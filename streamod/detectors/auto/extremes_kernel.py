"""Sets limits from the extremes of the last three weeks, which are kept in blocks of half a day.

Four signals are tracked: the value, its short mean, its long mean and its volatility.
"""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.memory_kernel import (
    DOWN,
    HOUR,
    KEPT_BLOCKS,
    LONG_MEAN,
    SHORT_MEAN,
    SIGNALS,
    UP,
    VALUE,
    VOLATILITY,
    clipped,
    from_bfloat16,
    origin_of,
    sign_of,
    to_bfloat16,
)
from streamod.jit.compile import step

BLOCK_SECONDS = 12 * HOUR  # a block closes once it has lasted this long
BLOCK_SAMPLES = 18  # and has this many samples
FIRST_BLOCKS = 3  # blocks needed before any limit is set
VOLATILITY_BLOCKS = 10  # volatility is compared with only this many recent blocks

# Each mean reaches back over a time, but over no fewer than some samples.
SHORT_SECONDS = 4000.0
SHORT_SAMPLES = 2.0
LONG_SECONDS = 6000.0
LONG_SAMPLES = 5.0
VOLATILITY_SECONDS = 14400.0
VOLATILITY_SAMPLES = 4.0

# A limit lies beyond a signal's extreme by a share of its span, and a share of what noise alone does to it.
VALUE_SPAN = 0.1
VALUE_NOISE = 0.3
SHORT_SPAN = 0.35
SHORT_NOISE = 0.4
VOLATILITY_SPAN = 0.15
VOLATILITY_NOISE = 1.2
DAILY_CHANGE_SHARE = 0.06  # share of an extreme's mean change from day to day that is added to the margin
MEAN_STEPS = 4.1  # steps of the resolution that are added to the margin of a mean
TREND_DAYS = 5.0  # days of a steady trend that are added to the margin
VALUE_SAMPLING_POWER = 2.0  # the value's margin is multiplied by `sampling_factor` to this power
MEAN_SAMPLING_POWER = 0.5  # the same for the other signals

EXTREMES = np.dtype(
    [
        ("signals", "f8", (SIGNALS,)),  # the present value of each signal
        ("extremes", "f8", (SIGNALS, 2)),  # of the open block
        ("limits", "f8", (SIGNALS, 2)),  # those of the long mean follow the hour of day
        ("centre", "f8"),  # the middle of the long mean's range
        ("span", "f8"),  # the width of that range
        ("trend", "f8"),  # the long mean's rise in a day, as far as that is steady
        ("opened", "f8"),  # when the open block began
        ("samples", "i4"),
        ("blocks", "i4"),
    ]
)


@step
def signal_weight(signal: int, interval: float) -> float:
    """Returns the weight of one sample in a signal's exponential moving average."""
    if signal == VALUE:
        return 1.0
    if signal == SHORT_MEAN:
        return min(1 / SHORT_SAMPLES, interval * (1 / SHORT_SECONDS))
    if signal == LONG_MEAN:
        return min(1 / LONG_SAMPLES, interval * (1 / LONG_SECONDS))
    return min(1 / VOLATILITY_SAMPLES, interval * (1 / VOLATILITY_SECONDS))


@step
def sampling_factor(interval: float) -> float:
    """Rises from 1 at a sample every 5 minutes to 5 at one a minute, since more samples reach further by chance."""
    return max(1.0, 300 / max(interval, 60.0))


@step
def open_block(extremes: Record, time: float) -> None:
    extremes["opened"], extremes["samples"] = time, 0
    for signal in range(SIGNALS):
        for side in range(2):
            extremes["extremes"][signal, side] = sign_of(side) * extremes["signals"][signal]


@step
def learn_extremes(extremes: Record, value: float, error: float, interval: float, share: float) -> None:
    extremes["samples"] += 1
    for signal in range(SIGNALS):
        mean, weight = extremes["signals"][signal], max(share, signal_weight(signal, interval))
        mean = value if signal == VALUE else mean + weight * ((abs(error) if signal == VOLATILITY else value) - mean)
        extremes["signals"][signal] = mean
        extremes["extremes"][signal, UP] = max(extremes["extremes"][signal, UP], mean)
        extremes["extremes"][signal, DOWN] = max(extremes["extremes"][signal, DOWN], -mean)


@step
def sample_limit(extremes: Record, signal: int, side: int, interval: float, shift_margin: float) -> float:
    """Returns the value that one sample must pass to take a mean beyond its limit. It is never inside that limit."""
    limit = extremes["limits"][signal, side] + shift_margin
    room = max(0.0, limit - sign_of(side) * extremes["signals"][signal])
    return float(limit + room * max(1e-9, 1 / signal_weight(signal, interval) - 1))


@step
def widen_limits(extremes: Record, side: int) -> None:
    """Widens the limits to include what an incident reached, so that the same level does not alert again."""
    limits, peaks = extremes["limits"], extremes["extremes"]
    for signal in range(VALUE, SHORT_MEAN + 1):
        margin = 0.1 * abs(peaks[signal, side] - sign_of(side) * extremes["centre"])
        limits[signal, side] = max(limits[signal, side], peaks[signal, side] + margin)
    limits[VOLATILITY, UP] = max(limits[VOLATILITY, UP], 1.1 * peaks[VOLATILITY, UP])


@step
def reset_means(extremes: Record, baseline: float, width: float) -> None:
    """Pulls the means back to the baseline after a fault, so that they do not raise a second alert."""
    extremes["signals"][VOLATILITY] = min(extremes["signals"][VOLATILITY], 3 * width)
    for signal in range(SHORT_MEAN, LONG_MEAN + 1):
        mean = baseline + clipped(extremes["signals"][signal] - baseline, 3 * width)
        high, low = extremes["limits"][signal, UP], -extremes["limits"][signal, DOWN]
        if high < np.inf:
            middle = 0.5 * high + 0.5 * low
            mean = middle + clipped(mean - middle, 0.5 * (high - middle))
        extremes["signals"][signal] = mean


@step
def block_statistics(memory: Record, signal: int, side: int, blocks: int) -> tuple[float, float, float, float]:
    """Returns the kept blocks' extreme, their second extreme, the mean daily change and the mean size of a change."""
    row = memory["block_extremes"][signal, side]
    kept = min(blocks, VOLATILITY_BLOCKS if signal == VOLATILITY else KEPT_BLOCKS)
    top, second, change, variation = -np.inf, -np.inf, 0.0, 0.0
    for back in range(1, kept + 1):
        extreme = from_bfloat16(row[(blocks - back) % KEPT_BLOCKS])
        top, second = max(top, extreme), max(second, min(top, extreme))
        if back + 2 <= kept:
            day = extreme - from_bfloat16(row[(blocks - back - 2) % KEPT_BLOCKS])
            change, variation = change + day, variation + abs(day)
    origin, unit, days = origin_of(memory, signal, side), memory["unit"], max(1, kept - 2)
    return origin + top * unit, origin + second * unit, change / days * unit, variation / days * unit


@step
def close_block(
    extremes: Record, memory: Record, time: float, spread: float, resolution: float, interval: float
) -> None:
    """Stores the open block and sets the limits. `spread` measures the noise; `resolution` is the values' step."""
    for signal in range(SIGNALS):
        for side in range(2):
            extreme = (extremes["extremes"][signal, side] - origin_of(memory, signal, side)) / memory["unit"]
            memory["block_extremes"][signal, side, extremes["blocks"] % KEPT_BLOCKS] = to_bfloat16(extreme)
    extremes["blocks"] += 1
    lateness = max(1.0, (time - extremes["opened"]) / max(BLOCK_SECONDS, BLOCK_SAMPLES * interval))
    open_block(extremes, time)
    if extremes["blocks"] < FIRST_BLOCKS:
        return
    for signal in (LONG_MEAN, VALUE, SHORT_MEAN, VOLATILITY):
        high, next_high, rise, high_variation = block_statistics(memory, signal, UP, extremes["blocks"])
        low, next_low, fall, low_variation = block_statistics(memory, signal, DOWN, extremes["blocks"])
        # The second extreme keeps one past fault from hiding the next. It needs each daily peak to have come twice.
        if signal in (LONG_MEAN, SHORT_MEAN) and extremes["blocks"] > FIRST_BLOCKS:
            high, low = next_high, next_low
        if signal == LONG_MEAN:
            extremes["centre"], extremes["span"] = 0.5 * high - 0.5 * low, abs(high + low)
            change = clipped(rise, abs(fall)) if (rise > 0) == (fall < 0) else 0.0  # highs and lows must agree
            extremes["trend"] = (
                change * (change / min(high_variation, low_variation)) ** 2 * lateness if change else 0.0
            )
            continue
        of_span, of_noise, power = VOLATILITY_SPAN, VOLATILITY_NOISE, MEAN_SAMPLING_POWER
        if signal == VALUE:
            of_span, of_noise, power = VALUE_SPAN, VALUE_NOISE, VALUE_SAMPLING_POWER
        elif signal == SHORT_MEAN:
            of_span, of_noise = SHORT_SPAN, SHORT_NOISE
        weight = signal_weight(signal, interval)
        common = of_span * abs(high + low) + of_noise * spread * np.sqrt(weight)
        for side in range(2):
            margin = sampling_factor(interval) ** power * (
                common + DAILY_CHANGE_SHARE * (low_variation if side else high_variation)
            )
            extremes["limits"][signal, side] = (
                (low if side else high) + margin + step_and_trend_margin(extremes, signal, side, resolution * weight)
            )


@step
def step_and_trend_margin(extremes: Record, signal: int, side: int, resolution: float) -> float:
    """Returns a margin for a few more steps of a count, and for a steady trend to continue."""
    return (2.1 if signal == VALUE else MEAN_STEPS) * resolution + (
        0.0 if signal == VOLATILITY else TREND_DAYS * max(0.0, sign_of(side) * float(extremes["trend"]))
    )
