"""The hourly and half-daily history of a series. It is updated once an hour, and stored as bfloat16."""

import numpy as np

from streamod.core.arrays import Record
from streamod.jit.compile import step
from streamod.jit.moments_kernel import TINY

HOUR = 3600.0
DAY = 24 * HOUR
WEEK_HOURS = 168
KEPT_HOURS = WEEK_HOURS + 2  # last week's hour is read together with its neighbours
KEPT_BLOCKS = 42  # three weeks of half days
LARGEST_BFLOAT16 = 1e37  # numbers are clipped to this before they are stored
LARGEST_VALUE = 1e302  # leaves room to add and scale
LARGEST_WIDTH = 1e305  # keeps the limits of a band finite

SIGNALS = 4
VALUE, SHORT_MEAN, LONG_MEAN, VOLATILITY = 0, 1, 2, 3  # volatility is the mean absolute forecast error
# Whatever has two sides is kept as a pair, and the lower side is negated, so that one rule serves both.
UP, DOWN = 0, 1
UNSEEN, NO_JUMP, JUMPED, JUMPS_WEEKLY = 0, 1, 64, 128  # kinds of hour; the last two have the minute of the jump added

MEMORY = np.dtype(
    [
        ("origin", "f8"),  # levels are kept as distances from it
        ("unit", "f8"),  # stored numbers are multiples of it
        ("block_extremes", "u2", (SIGNALS, 2, KEPT_BLOCKS)),
        ("hour_extremes", "u2", (KEPT_HOURS, 2)),  # of the long mean
        ("hour_level", "u2", (KEPT_HOURS,)),  # the level at the end of each hour
        ("hour_error", "u2", (KEPT_HOURS,)),  # the size of its largest forecast error
        ("job_jump", "u2", (24,)),  # the jump that each hour of the day last brought
        ("job_minute", "u1", (24,)),
        ("job_streak", "u1", (24,)),  # on how many days running it came at that minute
        ("hour_kind", "u1", (KEPT_HOURS + 6,)),  # the 6 extra bytes keep the next row aligned
    ]
)


@step
def sign_of(side: int) -> float:
    return 1.0 - 2.0 * side


@step
def clipped(value: float, bound: float) -> float:
    return max(-bound, min(bound, value))


@step
def ring_index(now: int, back: int) -> int:
    """Returns the index in the ring of hours that is `back` hours before the index `now`."""
    place = now - back
    return place + KEPT_HOURS if place < 0 else place


@step
def to_bfloat16(number: float) -> int:
    """Returns the upper half of a float32, rounded up so that a stored extreme is never below the real one."""
    bits = np.float32(clipped(number, LARGEST_BFLOAT16)).view(np.uint32)
    return int((bits + (0xFFFF if number > 0 else 0)) >> 16)


@step
def from_bfloat16(bits: int) -> float:
    return float(np.uint32(np.uint32(bits) << 16).view(np.float32))


@step
def origin_of(memory: Record, signal: int, side: int) -> float:
    return 0.0 if signal == VOLATILITY else float(sign_of(side) * memory["origin"])


@step
def rescale_memory(memory: Record, high: float, low: float, whole_block: bool) -> None:
    """Moves the origin and unit if values from `low` to `high` would overflow, or a whole block would lose detail."""
    span, middle = high - low, 0.5 * high + 0.5 * low
    distance = abs(middle - memory["origin"])
    blurred = whole_block and (distance > 4 * span or 0 < span < 1e-15 * memory["unit"])
    if distance + span < 1e15 * memory["unit"] and not blurred:
        return
    unit = max(span if span > 0 else max(distance, memory["unit"]), TINY)
    shift, ratio = (
        clipped((memory["origin"] - middle) / unit, LARGEST_BFLOAT16),
        min(memory["unit"] / unit, LARGEST_BFLOAT16),
    )
    blocks, hours = memory["block_extremes"], memory["hour_extremes"]
    for signal in range(SIGNALS):
        for side in range(2):
            move = 0.0 if signal == VOLATILITY else sign_of(side) * shift
            for block in range(KEPT_BLOCKS):
                blocks[signal, side, block] = to_bfloat16(from_bfloat16(blocks[signal, side, block]) * ratio + move)
    for hour in range(KEPT_HOURS):
        for side in range(2):
            hours[hour, side] = to_bfloat16(from_bfloat16(hours[hour, side]) * ratio + sign_of(side) * shift)
        memory["hour_level"][hour] = to_bfloat16(from_bfloat16(memory["hour_level"][hour]) * ratio + shift)
        memory["hour_error"][hour] = to_bfloat16(from_bfloat16(memory["hour_error"][hour]) * ratio)
    for hour in range(24):
        memory["job_jump"][hour] = to_bfloat16(from_bfloat16(memory["job_jump"][hour]) * ratio)
    memory["origin"], memory["unit"] = middle, unit
