"""What the forests and the SVM remember of a series: a random sample of its rows, with bursts kept out of it."""

import math
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Floats, Record, Records
from streamod.detectors.sampling.bursts_kernel import BURST, ends_as_lasting, is_withheld
from streamod.detectors.sampling.calibration_kernel import LADDER, ROWS_PER_FALSE_ALERT, Strides, climb, fade, restart
from streamod.detectors.sampling.ranges_kernel import measure, note_changes
from streamod.jit.compile import step

SAMPLE_ROWS = 1024
FITS_PER_WINDOW = 5
MATURE_AT = 16  # a model fitted to fewer rows scores by a fixed limit, and says nothing about later ones
MARGIN_PER_CHANGE = 2.0  # strides, since the model of a new level is rough at first
OLD_LEVEL_GONE = 3.0  # a range that shrinks by this factor gives a model with quite another statistic

MEMORY = np.dtype(
    [
        ("draws", "u8"),  # random numbers used so far
        ("learned", "i8"),  # rows
        ("weight", "i8"),  # how many rows the sample stands for: at most `window`, and fewer after a lasting change
        ("filled", "i8"),  # rows in the sample
        ("fitted", "i8"),  # and how many that were at the last fit
        ("unfitted", "i8"),  # rows learned since
        ("accepting", "i8"),  # 1 from finding that a change is lasting until the next fit
        ("burst", BURST),
        ("ladder", LADDER),
    ]
)


class Recall(NamedTuple):
    """The settings of a memory."""

    window: int
    seed: int
    frozen: bool  # all that is learned is training data, and the rest is only scored


@step
def draw(memory: Record, seed: int) -> float:
    """The series' next random number in [0, 1), from the SplitMix64 generator."""
    memory["draws"] += np.uint64(1)
    bits = (memory["draws"] + (np.uint64(seed) << np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(bits >> np.uint64(11)) / 2.0**53


@step
def remember(
    memory: Record, sample: Floats, ranges: Records, row: Floats, statistic: float, strides: Strides, recall: Recall
) -> int:
    """Learns a row unless it is in a burst. Returns its place in the sample, or -1 if it got none."""
    if memory["fitted"] >= MATURE_AT and not memory["accepting"]:
        if not recall.frozen and is_withheld(memory["burst"], statistic > memory["ladder"]["limit"]):
            if ends_as_lasting(memory["burst"], memory["weight"]):
                # With less weight on the past, new rows enter the sample quickly.
                memory["accepting"], memory["unfitted"], memory["weight"] = 1, 0, memory["filled"]
                memory["ladder"]["margin"] += MARGIN_PER_CHANGE
            return -1
        climb(memory["ladder"], statistic, strides)
    elif memory["accepting"] and statistic <= memory["ladder"]["limit"] and memory["unfitted"] >= MATURE_AT:
        memory["unfitted"] = memory["weight"]  # fit at once, or scores would hover around the old limit
    if memory["fitted"]:
        note_changes(row, ranges)
    memory["learned"] += 1
    memory["unfitted"] += 1
    memory["weight"] = min(memory["weight"] + 1, recall.window)
    if memory["filled"] < len(sample):
        place = int(memory["filled"])
        memory["filled"] += 1
    else:  # every row has the same chance to stay, until `window` rows have passed
        place = int(draw(memory, recall.seed) * memory["weight"])
    if place >= len(sample):
        return -1
    for feature in range(len(row)):
        sample[place, feature] = row[feature]
    return place


@step
def is_fit_due(memory: Record, recall: Recall) -> bool:
    """Once a fifth of the sample is new. Fits to a short window, once it is full, wait longer, to bound their cost."""
    rows = memory["weight"]
    if rows == recall.window:
        rows = max(rows, min(FITS_PER_WINDOW * rows, SAMPLE_ROWS))
    return bool(memory["filled"] >= 2 and FITS_PER_WINDOW * memory["unfitted"] >= rows)


@step
def has_unused_training(memory: Record, recall: Recall) -> bool:
    """Whether a frozen model needs one last fit before it scores."""
    return bool(recall.frozen and memory["filled"] >= 2 and memory["unfitted"] > 0)


@step
def refit(memory: Record, sample: Floats, ranges: Records, ordinary: float, strides: Strides) -> None:
    """Measures the features anew, and makes the ladder fit for the model that is about to be built."""
    has_shrunk = False
    for feature in range(len(ranges)):
        known = ranges[feature]
        span = known["high"] - known["low"]
        measure(sample[: memory["filled"], feature], known)
        has_shrunk |= 0 < known["high"] - known["low"] < span / OLD_LEVEL_GONE
    # A limit that is already wide has learned of spikes that recur, and they move in and out of the range.
    is_narrow = memory["ladder"]["limit"] < ordinary + math.log(ROWS_PER_FALSE_ALERT) * strides.first
    if memory["accepting"] or (has_shrunk and is_narrow) or memory["fitted"] < MATURE_AT:
        restart(memory["ladder"], ordinary, strides)
    elif memory["fitted"] < len(sample):
        fade(memory["ladder"], 1 - 1 / FITS_PER_WINDOW)  # a model on fewer rows was more easily surprised
    memory["fitted"], memory["unfitted"], memory["accepting"] = memory["filled"], 0, 0
