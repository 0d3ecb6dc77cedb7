"""Turns any statistic that rises with oddness into a score that noise seldom lifts above 1.

The tail estimator keeps nested means, called levels. The first is the mean of the statistic, and each further level is
the mean of the values above the level before. The limit extrapolates the levels to the wanted rarity, assuming an
exponential tail.
"""

import math
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Record
from streamod.jit.compile import step

LEVELS = 7
ROWS_PER_FALSE_ALERT = 50_000.0  # five weeks at one row a minute; also how many rows the estimator remembers
TRUSTED_AFTER = 8.0  # values at a level until its own spacing counts as much as that of the level below
MARGINAL_SCORE = 1.5  # a score up to this may well be noise, and a higher one says nothing about the limit

TAIL = np.dtype(
    [
        ("counts", "f8", LEVELS),
        ("rungs", "f8", LEVELS),  # the levels
        ("margin", "f8"),  # spacings added to the limit because values kept passing it narrowly
        ("limit", "f8"),
    ]
)


class Spacing(NamedTuple):
    """Distances between levels, in the statistic's unit."""

    first: float  # assumed until there is evidence
    least: float  # so that a statistic that hardly varies does not alert on a tiny change


@step
def calibrated(tail: Record, statistic: float) -> float:
    """1 at the limit. Up to halfway there it ignores the estimator, so that ordinary rows of any time rank alike."""
    share = _share(tail, statistic)
    if share >= 1:
        return share
    floor = 0.25 * (1 + statistic / (1 + abs(statistic)))
    return floor + (1 - floor) * max(2 * share - 1, 0.0)


@step
def restart_tail(tail: Record, ordinary: float, spacing: Spacing) -> None:
    """Forgets the levels, and assumes that the statistic lies around `ordinary`."""
    decay_tail(tail, 0.0)
    tail["rungs"][0] = ordinary
    _set_limit(tail, spacing)


@step
def decay_tail(tail: Record, kept: float) -> None:
    for level in range(LEVELS):
        tail["counts"][level] *= kept


@step
def shift_tail(tail: Record, rise: float, spacing: Spacing) -> None:
    for level in range(LEVELS):
        tail["rungs"][level] += rise
    _set_limit(tail, spacing)


@step
def update_tail(tail: Record, statistic: float, spacing: Spacing) -> None:
    counts, levels = tail["counts"], tail["rungs"]
    if statistic > tail["limit"]:
        marginal = levels[0] + MARGINAL_SCORE * (tail["limit"] - levels[0])
        tail["margin"] += statistic < marginal
        statistic = min(statistic, marginal)  # so that one huge spike does not hide the next
    height = 0
    for height in range(LEVELS):
        above = counts[height] > 0 and statistic > levels[height]
        counts[height] += 1
        levels[height] += (statistic - levels[height]) / counts[height]
        if not above:
            break
    if counts[0] >= ROWS_PER_FALSE_ALERT:
        decay_tail(tail, 0.5)
        tail["margin"] /= 2
    if height >= 3 or counts[0] < 256 or int(counts[0]) % 64 == 0:  # other values hardly move the limit
        _set_limit(tail, spacing)


@step
def _share(tail: Record, statistic: float) -> float:
    """How far the statistic is on the way from the mean (0) to the limit (1)."""
    return float((statistic - tail["rungs"][0]) / (tail["limit"] - tail["rungs"][0]))


@step
def _set_limit(tail: Record, spacing: Spacing) -> None:
    counts, levels = tail["counts"], tail["rungs"]
    top, gap, rarity = levels[0], spacing.first, 1.0
    for level in range(1, LEVELS):
        trust = counts[level] / (counts[level] + TRUSTED_AFTER)
        gap += trust * (max(levels[level] - levels[level - 1], 0.0) - gap)
        top += gap
        rarity *= (counts[level - 1] + math.e) / (counts[level] + 1)
    # In an exponential tail, each spacing makes values e times rarer.
    spacings_left = max(math.log(ROWS_PER_FALSE_ALERT / rarity) - 1, 1.0) + tail["margin"]
    tail["limit"] = top + spacings_left * max(gap, spacing.least)
