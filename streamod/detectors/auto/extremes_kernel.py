"""How far the value, two of its means and its unrest have gone, in blocks of half a day."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.memory_kernel import (
    DOWN,
    HOUR,
    KEPT_BLOCKS,
    LONG_MEAN,
    SHORT_MEAN,
    SIGNALS,
    UNREST,
    UP,
    VALUE,
    clipped,
    narrow,
    origin_of,
    sign_of,
    wide,
)
from streamod.jit.compile import step

BLOCK_SECONDS = 12 * HOUR
BLOCK_SAMPLES = 18  # at least
FIRST_BLOCKS = 3
UNREST_BLOCKS = 10

# Each mean reaches back over a time, but over no fewer than some samples.
SHORT_SECONDS = 4000.0
SHORT_SAMPLES = 2.0
LONG_SECONDS = 6000.0
LONG_SAMPLES = 5.0
UNREST_SECONDS = 14400.0
UNREST_SAMPLES = 4.0

# A limit lies beyond a signal's extreme by a share of its span, and a share of what noise alone does to it.
VALUE_SPAN = 0.1
VALUE_NOISE = 0.3
SHORT_SPAN = 0.35
SHORT_NOISE = 0.4
UNREST_SPAN = 0.15
UNREST_NOISE = 1.2
WANDER = 0.06  # and by a share of its extreme's mean change from day to day
MEAN_STEPS = 4.1
TREND_DAYS = 5.0  # and by so many days of a steady trend
VALUE_BREVITY = 2.0  # powers by which margins grow as samples come faster than every 5 minutes
MEAN_BREVITY = 0.5

RECORDS = np.dtype(
    [
        ("signals", "f8", (SIGNALS,)),
        ("extremes", "f8", (SIGNALS, 2)),  # of the open block
        ("limits", "f8", (SIGNALS, 2)),  # those of the long mean follow the hour of day
        ("centre", "f8"),  # of the long mean, like the next two
        ("span", "f8"),
        ("trend", "f8"),  # its rise in a day, as far as that is steady
        ("opened", "f8"),
        ("samples", "i4"),
        ("blocks", "i4"),
    ]
)


@step
def signal_weight(signal: int, interval: float) -> float:
    if signal == VALUE:
        return 1.0
    if signal == SHORT_MEAN:
        return min(1 / SHORT_SAMPLES, interval * (1 / SHORT_SECONDS))
    if signal == LONG_MEAN:
        return min(1 / LONG_SAMPLES, interval * (1 / LONG_SECONDS))
    return min(1 / UNREST_SAMPLES, interval * (1 / UNREST_SECONDS))


@step
def brevity(interval: float) -> float:
    return max(1.0, 300 / max(interval, 60.0))


@step
def open_block(records: Record, time: float) -> None:
    records["opened"], records["samples"] = time, 0
    for signal in range(SIGNALS):
        for side in range(2):
            records["extremes"][signal, side] = sign_of(side) * records["signals"][signal]


@step
def learn_records(records: Record, value: float, error: float, interval: float, share: float) -> None:
    records["samples"] += 1
    for signal in range(SIGNALS):
        mean, weight = records["signals"][signal], max(share, signal_weight(signal, interval))
        mean = value if signal == VALUE else mean + weight * ((abs(error) if signal == UNREST else value) - mean)
        records["signals"][signal] = mean
        records["extremes"][signal, UP] = max(records["extremes"][signal, UP], mean)
        records["extremes"][signal, DOWN] = max(records["extremes"][signal, DOWN], -mean)


@step
def tipping_point(records: Record, signal: int, side: int, interval: float, allowance: float) -> float:
    """What a sample must pass to take a mean beyond its limit, and to be beyond that limit itself."""
    limit = records["limits"][signal, side] + allowance
    room = max(0.0, limit - sign_of(side) * records["signals"][signal])
    return float(limit + room * max(1e-9, 1 / signal_weight(signal, interval) - 1))


@step
def absorb(records: Record, side: int) -> None:
    """What an incident has reached is no longer a record."""
    limits, extremes = records["limits"], records["extremes"]
    for signal in range(VALUE, SHORT_MEAN + 1):
        margin = 0.1 * abs(extremes[signal, side] - sign_of(side) * records["centre"])
        limits[signal, side] = max(limits[signal, side], extremes[signal, side] + margin)
    limits[UNREST, UP] = max(limits[UNREST, UP], 1.1 * extremes[UNREST, UP])


@step
def calm_down(records: Record, home: float, width: float) -> None:
    """A fault that has ended must not linger in the means."""
    records["signals"][UNREST] = min(records["signals"][UNREST], 3 * width)
    for signal in range(SHORT_MEAN, LONG_MEAN + 1):
        mean = home + clipped(records["signals"][signal] - home, 3 * width)
        high, low = records["limits"][signal, UP], -records["limits"][signal, DOWN]
        if high < np.inf:
            middle = 0.5 * high + 0.5 * low
            mean = middle + clipped(mean - middle, 0.5 * (high - middle))
        records["signals"][signal] = mean


@step
def survey(memory: Record, signal: int, side: int, blocks: int) -> tuple[float, float, float, float]:
    """Of the kept blocks: the extreme, the runner-up, the mean change in a day, and that change's mean size."""
    row = memory["block_extremes"][signal, side]
    kept = min(blocks, UNREST_BLOCKS if signal == UNREST else KEPT_BLOCKS)
    top, second, change, wander = -np.inf, -np.inf, 0.0, 0.0
    for back in range(1, kept + 1):
        extreme = wide(row[(blocks - back) % KEPT_BLOCKS])
        top, second = max(top, extreme), max(second, min(top, extreme))
        if back + 2 <= kept:
            day = extreme - wide(row[(blocks - back - 2) % KEPT_BLOCKS])
            change, wander = change + day, wander + abs(day)
    origin, unit, days = origin_of(memory, signal, side), memory["unit"], max(1, kept - 2)
    return origin + top * unit, origin + second * unit, change / days * unit, wander / days * unit


@step
def close_block(records: Record, memory: Record, time: float, spread: float, grain: float, interval: float) -> None:
    """Files the open block and sets the limits. `spread` measures the noise, and `grain` is the values' step."""
    for signal in range(SIGNALS):
        for side in range(2):
            extreme = (records["extremes"][signal, side] - origin_of(memory, signal, side)) / memory["unit"]
            memory["block_extremes"][signal, side, records["blocks"] % KEPT_BLOCKS] = narrow(extreme)
    records["blocks"] += 1
    lateness = max(1.0, (time - records["opened"]) / max(BLOCK_SECONDS, BLOCK_SAMPLES * interval))
    open_block(records, time)
    if records["blocks"] < FIRST_BLOCKS:
        return
    for signal in (LONG_MEAN, VALUE, SHORT_MEAN, UNREST):
        high, next_high, rise, high_wander = survey(memory, signal, UP, records["blocks"])
        low, next_low, fall, low_wander = survey(memory, signal, DOWN, records["blocks"])
        # So that one past fault does not hide the next; but in the first blocks, a day's peak has come only once too.
        if signal in (LONG_MEAN, SHORT_MEAN) and records["blocks"] > FIRST_BLOCKS:
            high, low = next_high, next_low
        if signal == LONG_MEAN:
            records["centre"], records["span"] = 0.5 * high - 0.5 * low, abs(high + low)
            change = clipped(rise, abs(fall)) if (rise > 0) == (fall < 0) else 0.0  # highs and lows must agree
            records["trend"] = change * (change / min(high_wander, low_wander)) ** 2 * lateness if change else 0.0
            continue
        of_span, of_noise, power = UNREST_SPAN, UNREST_NOISE, MEAN_BREVITY
        if signal == VALUE:
            of_span, of_noise, power = VALUE_SPAN, VALUE_NOISE, VALUE_BREVITY
        elif signal == SHORT_MEAN:
            of_span, of_noise = SHORT_SPAN, SHORT_NOISE
        weight = signal_weight(signal, interval)
        common = of_span * abs(high + low) + of_noise * spread * np.sqrt(weight)
        for side in range(2):
            margin = brevity(interval) ** power * (common + WANDER * (low_wander if side else high_wander))
            records["limits"][signal, side] = (
                (low if side else high) + margin + leeway(records, signal, side, grain * weight)
            )


@step
def leeway(records: Record, signal: int, side: int, grain: float) -> float:
    """Room for a few more steps of a count, and for a steady trend to go on."""
    return (2.1 if signal == VALUE else MEAN_STEPS) * grain + (
        0.0 if signal == UNREST else TREND_DAYS * max(0.0, sign_of(side) * float(records["trend"]))
    )
