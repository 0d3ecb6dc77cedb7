"""Remembers where a drift began that `min_deviation` hid, since the expected value follows it from there."""

import numpy as np

from streamod.core.arrays import Floats, Record
from streamod.detectors.auto.extremes_kernel import FIRST_BLOCKS
from streamod.detectors.auto.level_shift_kernel import MISSING, SHIFTED
from streamod.detectors.auto.memory_kernel import DAY, SHORT_MEAN, sign_of
from streamod.jit.compile import step

CREEP_SECONDS = 60 * DAY

CREEP = np.dtype(
    [
        ("origin", "f8", (2,)),  # on each side, the furthest level of the days before the drift
        ("until", "f8", (2,)),  # when it is forgotten; 0 if there is none
    ]
)


@step
def least_at(level: float, min_deviation: Floats) -> float:
    """`min_deviation` holds an amount and a share of the level."""
    return float(min_deviation[0] + min_deviation[1] * abs(level))


@step
def note_creep(creep: Record, records: Record, time: float, value: float, verdict: Record, least: float) -> None:
    """Takes the verdict that began a fault. A spike is no drift."""
    side = int(value < verdict["expected"])
    hidden = abs(value - verdict["expected"]) <= least and SHIFTED <= verdict["reason"] < MISSING
    if hidden and records["blocks"] >= FIRST_BLOCKS and not (creep["until"][side] and time < creep["until"][side]):
        creep["origin"][side] = records["centre"] + sign_of(side) * 0.5 * records["span"]
        creep["until"][side] = time + CREEP_SECONDS


@step
def crept_from(creep: Record, records: Record, time: float, value: float, min_deviation: Floats) -> float:
    """The origin of a drift that has now gone far enough to count, which is then forgotten; else NaN."""
    for side in range(2):
        if creep["until"][side] and time < creep["until"][side]:
            origin, sign = creep["origin"][side], sign_of(side)
            gone = min(sign * (value - origin), sign * (records["signals"][SHORT_MEAN] - origin))
            if gone > least_at(origin, min_deviation):
                creep["until"][side] = 0.0
                return float(origin)
    return np.nan
