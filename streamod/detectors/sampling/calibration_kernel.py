"""Turns any statistic that rises with oddness into a score that noise seldom lifts above 1.

The statistic's tail is kept as a ladder: the lowest rung is its mean, and each further rung is the mean of the
values above the rung before. The limit continues the ladder to the wanted rarity, as an exponential tail would.
"""

import math
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Record
from streamod.jit.compile import step

RUNGS = 7
ROWS_PER_FALSE_ALERT = 50_000.0  # five weeks at one row a minute; also the ladder's memory
TRUSTED_AFTER = 8.0  # values on a rung until its own stride counts as much as that of the rung below
NARROWLY = 1.5  # a score up to this may well be noise, and a higher one says nothing about the limit

LADDER = np.dtype(
    [
        ("counts", "f8", RUNGS),
        ("rungs", "f8", RUNGS),
        ("margin", "f8"),  # strides added to the limit because values kept passing it narrowly
        ("limit", "f8"),
    ]
)


class Strides(NamedTuple):
    """Distances between rungs, in the statistic's unit."""

    first: float  # assumed until there is evidence
    least: float  # so that a statistic that hardly varies does not alert on a trifle


@step
def calibrated(ladder: Record, statistic: float) -> float:
    """1 at the limit. Up to halfway there it ignores the ladder, so that ordinary rows of any time rank alike."""
    share = _share(ladder, statistic)
    if share >= 1:
        return share
    floor = 0.25 * (1 + statistic / (1 + abs(statistic)))
    return floor + (1 - floor) * max(2 * share - 1, 0.0)


@step
def restart(ladder: Record, ordinary: float, strides: Strides) -> None:
    """Forgets the rungs, and assumes that the statistic lies around `ordinary`."""
    fade(ladder, 0.0)
    ladder["rungs"][0] = ordinary
    _set_limit(ladder, strides)


@step
def fade(ladder: Record, kept: float) -> None:
    for rung in range(RUNGS):
        ladder["counts"][rung] *= kept


@step
def lift(ladder: Record, rise: float, strides: Strides) -> None:
    for rung in range(RUNGS):
        ladder["rungs"][rung] += rise
    _set_limit(ladder, strides)


@step
def climb(ladder: Record, statistic: float, strides: Strides) -> None:
    """Learns one value."""
    counts, rungs = ladder["counts"], ladder["rungs"]
    if statistic > ladder["limit"]:
        narrow = rungs[0] + NARROWLY * (ladder["limit"] - rungs[0])
        ladder["margin"] += statistic < narrow
        statistic = min(statistic, narrow)  # so that one huge spike does not hide the next
    height = 0
    for height in range(RUNGS):
        above = counts[height] > 0 and statistic > rungs[height]
        counts[height] += 1
        rungs[height] += (statistic - rungs[height]) / counts[height]
        if not above:
            break
    if counts[0] >= ROWS_PER_FALSE_ALERT:
        fade(ladder, 0.5)
        ladder["margin"] /= 2
    if height >= 3 or counts[0] < 256 or int(counts[0]) % 64 == 0:  # other values hardly move the limit
        _set_limit(ladder, strides)


@step
def _share(ladder: Record, statistic: float) -> float:
    """Of the way from the mean to the limit."""
    return float((statistic - ladder["rungs"][0]) / (ladder["limit"] - ladder["rungs"][0]))


@step
def _set_limit(ladder: Record, strides: Strides) -> None:
    counts, rungs = ladder["counts"], ladder["rungs"]
    top, stride, rarity = rungs[0], strides.first, 1.0
    for rung in range(1, RUNGS):
        trust = counts[rung] / (counts[rung] + TRUSTED_AFTER)
        stride += trust * (max(rungs[rung] - rungs[rung - 1], 0.0) - stride)
        top += stride
        rarity *= (counts[rung - 1] + math.e) / (counts[rung] + 1)
    # In an exponential tail, each stride makes values e times rarer.
    strides_left = max(math.log(ROWS_PER_FALSE_ALERT / rarity) - 1, 1.0) + ladder["margin"]
    ladder["limit"] = top + strides_left * max(stride, strides.least)
