"""An online one-class SVM, after the NORMA rule of Kivinen, Smola and Williamson.

A row that falls outside the boundary becomes a support vector, and the boundary moves so that a share `nu` does.
The RBF expansion is approximate in that it keeps only the support vectors that are in the series' sample.
"""

import math
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Flags, Floats, Ids, Record, Records
from streamod.detectors.sampling.calibration_kernel import Spacing, calibrated, shift_tail
from streamod.detectors.sampling.ranges_kernel import describe, fill_gaps, remoteness
from streamod.detectors.sampling.reservoir_kernel import (
    SAMPLE_ROWS,
    ReservoirRule,
    add_to_reservoir,
    has_unused_training,
    is_fit_due,
    refit,
)
from streamod.jit.compile import kernel, step

SPACING = Spacing(first=0.1, least=0.02)
FIRST_SUPPORTS = 32  # until there are so many, every row becomes one
LEARNING_RATE = 0.05
NEGLIGIBLE = 30.0  # a kernel value e to this power below the largest is not worth computing
FARTHEST = 1e100
ORDINARY = 1.5

MACHINE = np.dtype(
    [
        ("boundary", "f8"),  # the sparseness beyond which a row is outside
        ("count", "i8"),
        ("supports", "u2", SAMPLE_ROWS),  # their places in the sample
    ]
)


class Rule(NamedTuple):
    nu: float
    gamma: float


@kernel
def score_and_learn(
    slots: Ids,
    values: Floats,
    learn: Flags,
    reservoirs: Records,
    samples: Floats,
    all_ranges: Records,
    machines: Records,
    rule: Rule,
    sampling: ReservoirRule,
    verdicts: Records,
    usual: Floats,
    blame: Floats,
) -> None:
    """`raw` is sparseness less the boundary. The statistic that is calibrated is sparseness plus remoteness."""
    row, exponents = np.empty(values.shape[1]), np.empty(SAMPLE_ROWS)
    for i, slot in enumerate(slots):
        reservoir, sample, ranges, machine = reservoirs[slot], samples[slot], all_ranges[slot], machines[slot]
        if not learn[i] and has_unused_training(reservoir, sampling):
            _refit(reservoir, sample, ranges, machine)
        for feature in range(len(row)):
            row[feature] = values[i, feature]
        sparseness = statistic = np.nan
        if reservoir["fitted"]:
            if describe(row, ranges, verdicts[i], usual[i], blame[i]):
                fill_gaps(row, sample[: reservoir["filled"]], ranges)
            sparseness = _sparseness(row, machine, sample, ranges, rule.gamma, exponents)
            statistic = sparseness + remoteness(row, ranges)
            verdicts[i]["raw"] = sparseness - machine["boundary"]
            verdicts[i]["score"] = calibrated(reservoir["ladder"], statistic)
        if learn[i]:
            # One support vector would be enough to make the rest of its burst look normal.
            is_suspect = statistic > reservoir["ladder"]["limit"] and not (reservoir["accepting"] or sampling.frozen)
            place = add_to_reservoir(reservoir, sample, ranges, row, statistic, SPACING, sampling)
            if place >= 0:
                _descend(machine, place, sparseness, is_suspect, rule.nu)
            if is_fit_due(reservoir, sampling):
                _refit(reservoir, sample, ranges, machine)


@kernel
def _refit(reservoir: Record, sample: Floats, ranges: Records, machine: Record) -> None:
    """Not a step, so that it is compiled once and kept out of the hot loop."""
    if not reservoir["fitted"]:
        machine["boundary"] = ORDINARY
    before = np.empty(len(ranges))
    for feature in range(len(ranges)):
        before[feature] = _scale(ranges[feature])
    refit(reservoir, sample, ranges, ORDINARY, SPACING)
    # As an old level leaves the sample, deviations shrink. That stretches all distances, and the limit must follow.
    stretch = 0.0
    for feature in range(len(ranges)):
        ratio = _scale(ranges[feature]) / before[feature]
        stretch += 2 * math.log(ratio) / len(ranges) if 0 < ratio < np.inf else 0.0
    if stretch > 0 and reservoir["fitted"] == len(sample) and reservoir["ladder"]["counts"][0]:
        shift_tail(reservoir["ladder"], stretch, SPACING)


@step
def _scale(known: Record) -> float:
    return float(known["per_deviation"]) if known["low"] < known["high"] else np.nan


@step
def _sparseness(
    row: Floats, machine: Record, sample: Floats, ranges: Records, gamma: float, exponents: Floats
) -> float:
    """log(1 - log f), where f is the mean kernel value at the support vectors. Far away, f itself would round to 0."""
    count, nearest = machine["count"], np.inf
    for support in range(count):
        place, squares = machine["supports"][support], 0.0
        for feature in range(len(row)):
            apart = (row[feature] - sample[place, feature]) * ranges[feature]["per_deviation"]
            squares += 0.0 if math.isnan(apart) else apart * apart
        exponents[support] = min(gamma * squares, FARTHEST)
        nearest = min(nearest, exponents[support])
    total = 0.0
    for support in range(count):
        if exponents[support] - nearest < NEGLIGIBLE:
            total += math.exp(nearest - exponents[support])
    return math.log1p(nearest - math.log(total / count))


@step
def _descend(machine: Record, place: int, sparseness: float, is_suspect: bool, nu: float) -> None:
    """One gradient step on the row that has just taken `place` from another."""
    supports, count = machine["supports"], machine["count"]
    for support in range(count):
        if supports[support] == place:
            count -= 1
            supports[support] = supports[count]
            break
    is_outside = sparseness > machine["boundary"]
    machine["boundary"] += LEARNING_RATE * (is_outside - nu)
    if count < FIRST_SUPPORTS or (is_outside and not is_suspect):
        supports[count] = place
        count += 1
    machine["count"] = count
