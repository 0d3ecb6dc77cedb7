"""A reservoir sample of each series' rows, from which bursts of anomalies are left out."""

import math
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Floats, Record, Records
from streamod.detectors.sampling.bursts_kernel import BURST, ends_as_lasting, is_withheld
from streamod.detectors.sampling.calibration_kernel import (
    ROWS_PER_FALSE_ALERT,
    TAIL,
    Spacing,
    decay_tail,
    restart_tail,
    update_tail,
)
from streamod.detectors.sampling.ranges_kernel import measure, note_changes
from streamod.jit.compile import step

SAMPLE_ROWS = 1024
FITS_PER_WINDOW = 5
MIN_FIT_ROWS = 16  # a model fitted to fewer rows scores by a fixed limit, and says nothing about later ones
MARGIN_PER_CHANGE = 2.0  # spacings, since the model of a new level is rough at first
OLD_LEVEL_GONE = 3.0  # a range that shrinks by this factor gives a model with quite another statistic

RESERVOIR = np.dtype(
    [
        ("draws", "u8"),  # random numbers used so far
        ("learned", "i8"),  # rows
        ("weight", "i8"),  # how many rows the sample stands for: at most `window`, and fewer after a lasting change
        ("filled", "i8"),  # rows in the sample
        ("fitted", "i8"),  # and how many that were at the last fit
        ("unfitted", "i8"),  # rows learned since
        ("accepting", "i8"),  # 1 from finding that a change is lasting until the next fit
        ("burst", BURST),
        ("ladder", TAIL),  # the tail estimator
    ]
)


class ReservoirRule(NamedTuple):
    """The settings of a reservoir."""

    window: int
    seed: int
    frozen: bool  # all that is learned is training data, and the rest is only scored


@step
def draw(reservoir: Record, seed: int) -> float:
    """The series' next random number in [0, 1), from the SplitMix64 generator."""
    reservoir["draws"] += np.uint64(1)
    bits = (reservoir["draws"] + (np.uint64(seed) << np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(bits >> np.uint64(11)) / 2.0**53


@step
def add_to_reservoir(
    reservoir: Record,
    sample: Floats,
    ranges: Records,
    row: Floats,
    statistic: float,
    spacing: Spacing,
    sampling: ReservoirRule,
) -> int:
    """Learns a row unless it is in a burst. Returns its place in the sample, or -1 if it got none."""
    if reservoir["fitted"] >= MIN_FIT_ROWS and not reservoir["accepting"]:
        if not sampling.frozen and is_withheld(reservoir["burst"], statistic > reservoir["ladder"]["limit"]):
            if ends_as_lasting(reservoir["burst"], reservoir["weight"]):
                # With less weight on the past, new rows enter the sample quickly.
                reservoir["accepting"], reservoir["unfitted"], reservoir["weight"] = 1, 0, reservoir["filled"]
                reservoir["ladder"]["margin"] += MARGIN_PER_CHANGE
            return -1
        update_tail(reservoir["ladder"], statistic, spacing)
    elif reservoir["accepting"] and statistic <= reservoir["ladder"]["limit"] and reservoir["unfitted"] >= MIN_FIT_ROWS:
        reservoir["unfitted"] = reservoir["weight"]  # fit at once, or scores would hover around the old limit
    if reservoir["fitted"]:
        note_changes(row, ranges)
    reservoir["learned"] += 1
    reservoir["unfitted"] += 1
    reservoir["weight"] = min(reservoir["weight"] + 1, sampling.window)
    if reservoir["filled"] < len(sample):
        place = int(reservoir["filled"])
        reservoir["filled"] += 1
    else:  # every row has the same chance to stay, until `window` rows have passed
        place = int(draw(reservoir, sampling.seed) * reservoir["weight"])
    if place >= len(sample):
        return -1
    for feature in range(len(row)):
        sample[place, feature] = row[feature]
    return place


@step
def is_fit_due(reservoir: Record, sampling: ReservoirRule) -> bool:
    """Once a fifth of the sample is new. Fits to a short window, once it is full, wait longer, to bound their cost."""
    rows = reservoir["weight"]
    if rows == sampling.window:
        rows = max(rows, min(FITS_PER_WINDOW * rows, SAMPLE_ROWS))
    return bool(reservoir["filled"] >= 2 and FITS_PER_WINDOW * reservoir["unfitted"] >= rows)


@step
def has_unused_training(reservoir: Record, sampling: ReservoirRule) -> bool:
    """Whether a frozen model needs one last fit before it scores."""
    return bool(sampling.frozen and reservoir["filled"] >= 2 and reservoir["unfitted"] > 0)


@step
def refit(reservoir: Record, sample: Floats, ranges: Records, ordinary: float, spacing: Spacing) -> None:
    """Measures the features anew, and prepares the tail estimator for the model that is about to be built."""
    has_shrunk = False
    for feature in range(len(ranges)):
        known = ranges[feature]
        span = known["high"] - known["low"]
        measure(sample[: reservoir["filled"], feature], known)
        has_shrunk |= 0 < known["high"] - known["low"] < span / OLD_LEVEL_GONE
    # A limit that is already wide has learned of spikes that recur, and they move in and out of the range.
    is_narrow = reservoir["ladder"]["limit"] < ordinary + math.log(ROWS_PER_FALSE_ALERT) * spacing.first
    if reservoir["accepting"] or (has_shrunk and is_narrow) or reservoir["fitted"] < MIN_FIT_ROWS:
        restart_tail(reservoir["ladder"], ordinary, spacing)
    elif reservoir["fitted"] < len(sample):
        decay_tail(reservoir["ladder"], 1 - 1 / FITS_PER_WINDOW)  # a model on fewer rows was more easily surprised
    reservoir["fitted"], reservoir["unfitted"], reservoir["accepting"] = reservoir["filled"], 0, 0
