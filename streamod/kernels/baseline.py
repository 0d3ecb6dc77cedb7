"""The held baseline: where a series would be without its incident, which a model forgets as it learns the fault."""

import math
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Record
from streamod.kernels.compile import step

ABOVE, BELOW = 1, 2  # bits of `sides`
DISPLACED = 0.5  # widths from the baseline at which a value, or a model's expectation, has left it
FAULT_SHARE = 0.25  # of the fault's size; a smaller difference neither ends the fault nor makes a new one
WIDEST = 2.0  # widths from the baseline that can count as back, however large the fault was
NEGLIGIBLE = 1e-4  # of the fault's size; this much is always back, since the band of a constant has no width
SAME_LEVEL = 0.25  # widths within which the fault's level cannot be told from the baseline
FLAT = 0.03  # widths within which values are equal
LEVEL_WEIGHT = 1 / 4
PINNED_WEIGHT = 1 / 32

BASELINE = np.dtype(
    [
        ("expected", "f8"),  # when the incident began, like the next three
        ("seasonal", "f8"),  # NaN if the model knew no seasonality
        ("above", "f8"),  # the widths, from the expected value to each edge of the band; 0 while no baseline is held
        ("below", "f8"),
        ("level", "f8"),  # the running mean of the values that were not back
        ("back_mean", "f8"),  # the mean of those that have been back since
        ("pinned", "f4"),  # the share of recent values at 0, or flat at a ceiling
        ("feature", "i2"),  # the one most to blame at the start, which is the one that is followed
        ("sides", "u1"),  # on which the series has been away
    ],
    align=True,
)


class Sample(NamedTuple):
    """One feature of a row, as its model saw it."""

    value: float
    expected: float
    seasonal: float


@step
def hold(baseline: Record, sample: Sample, feature: int, above: float, below: float) -> None:
    baseline["expected"], baseline["seasonal"], baseline["feature"] = sample.expected, sample.seasonal, feature
    baseline["above"], baseline["below"] = (above, below) if math.isfinite(above + below) else (0.0, 0.0)
    baseline["level"], baseline["pinned"], baseline["sides"] = sample.value, 0.0, 0


@step
def centre(baseline: Record, sample: Sample) -> float:
    """The baseline at the sample's time."""
    change = sample.seasonal - baseline["seasonal"]
    return float(baseline["expected"] + (change if math.isfinite(change) else 0.0))


@step
def _side(offset: float) -> int:
    return ABOVE if offset > 0 else BELOW


@step
def _width(baseline: Record, offset: float) -> float:
    return float(baseline["above"] if offset > 0 else baseline["below"])


@step
def _beyond(baseline: Record, offset: float, widths: float) -> bool:
    """Only on the fault's side: an offset the other way is for the model to judge."""
    return bool(abs(offset) > widths * _width(baseline, offset) and baseline["sides"] & _side(offset))


@step
def _fault_size(baseline: Record, sample: Sample) -> float:
    return abs(float(baseline["level"]) - centre(baseline, sample))


@step
def tolerance(baseline: Record, sample: Sample) -> float:
    """How far from the baseline still counts as back. A series wanders during a fault, so a large one allows more."""
    width, size = _width(baseline, sample.value - centre(baseline, sample)), _fault_size(baseline, sample)
    return max(width, min(FAULT_SHARE * size, WIDEST * width), NEGLIGIBLE * size)


@step
def is_away(baseline: Record, sample: Sample) -> bool:
    offset = sample.value - centre(baseline, sample)
    # At night the baseline may come within a daytime width of 0, but traffic that stays at 0 has not come back.
    still_zero = sample.value == 0 and abs(baseline["level"]) <= FLAT * _width(baseline, offset)
    return _beyond(baseline, offset, FLAT) and (still_zero or abs(offset) > tolerance(baseline, sample))


@step
def is_near(baseline: Record, sample: Sample) -> bool:
    return abs(sample.value - centre(baseline, sample)) <= tolerance(baseline, sample)


@step
def model_is_displaced(baseline: Record, sample: Sample) -> bool:
    """Whether the model has learned the fault, in part or in whole."""
    return _beyond(baseline, sample.expected - centre(baseline, sample), DISPLACED)


@step
def is_recovering(baseline: Record, sample: Sample) -> bool:
    """Whether the value lies between the baseline and what a displaced model expects."""
    home = centre(baseline, sample)
    nearer = abs(sample.value - home) < abs(sample.expected - home)
    return model_is_displaced(baseline, sample) and nearer and (is_near(baseline, sample) or is_away(baseline, sample))


@step
def is_different(baseline: Record, sample: Sample) -> bool:
    """Whether the value is clearly past the fault's level, or on the other side of the baseline."""
    home, size = centre(baseline, sample), _fault_size(baseline, sample)
    offset = sample.value - home
    if _side(offset) != _side(baseline["level"] - home):
        return not is_near(baseline, sample)
    return abs(offset) > (1 + FAULT_SHARE) * size + DISPLACED * _width(baseline, offset)


@step
def follow_fault(baseline: Record, sample: Sample) -> None:
    """Takes a value that is not back."""
    value, home = sample.value, centre(baseline, sample)
    width = _width(baseline, value - home)
    if math.isnan(value) or not width:
        return
    if abs(value - home) > DISPLACED * width and not baseline["sides"] & _side(value - home):
        baseline["sides"] |= _side(value - home)
        baseline["level"] = value
    # A constant that moves to another constant had no noise to lose, so it has hit no ceiling.
    flat = abs(value - baseline["level"]) <= FLAT * min(width, abs(value)) and width > 1e-6 * abs(value - home)
    pinned = flat if value > home else abs(value) <= FLAT * min(width, abs(home))
    baseline["pinned"] += PINNED_WEIGHT * (pinned - baseline["pinned"])
    baseline["level"] = (1 - LEVEL_WEIGHT) * baseline["level"] + LEVEL_WEIGHT * value


@step
def follow_return(baseline: Record, sample: Sample, run: int) -> None:
    """Takes the `run`-th value in a row that is back."""
    value = centre(baseline, sample) if math.isnan(sample.value) else sample.value
    baseline["back_mean"] = value if run == 1 else baseline["back_mean"] + (value - baseline["back_mean"]) / run


@step
def has_returned(baseline: Record, sample: Sample) -> bool:
    """A small shift stays mostly inside the band, so the run as a whole must be nearer the baseline than the fault."""
    mean, home = baseline["back_mean"], centre(baseline, sample)
    distinct = _beyond(baseline, mean - home, SAME_LEVEL)
    return not (distinct and abs(mean - baseline["level"]) < abs(mean - home))
