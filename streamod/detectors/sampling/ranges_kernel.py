"""Where each feature lies in a sample of rows, and how a new row compares."""

import math

import numpy as np

from streamod.core.arrays import Floats, Record, Records
from streamod.jit.compile import step
from streamod.jit.moments_kernel import ROUNDING, TINY

ROWS_PER_TRIMMED = 200  # a range leaves out one row in so many at each end
ENOUGH_VALUES = 64  # for the range of a feature that is mostly missing
LARGEST = 1e300

RANGE = np.dtype(
    [
        ("usual", "f8"),  # this and the next four are NaN while too few values are known
        ("per_deviation", "f8"),
        ("low", "f8"),
        ("high", "f8"),
        ("per_span", "f8"),
        ("tailedness", "f8"),  # log(1 + kurtosis); 0 for a constant
        ("least_change", "f8"),  # the smallest change of a constant feature, used as its span; 0 if none
    ]
)


@step
def describe(row: Floats, ranges: Records, verdict: Record, usual: Floats, blame: Floats) -> bool:
    """Fills in `usual`, `blame` and a lone metric's expected value, and says whether a feature is missing."""
    has_gap = False
    for feature in range(len(row)):
        usual[feature] = ranges[feature]["usual"]
        blame[feature] = min(abs(row[feature] - usual[feature]) * ranges[feature]["per_deviation"], LARGEST)
        has_gap |= math.isnan(row[feature])
    if len(row) == 1:
        verdict["expected"] = usual[0]
    return has_gap


@step
def remoteness(row: Floats, ranges: Records) -> float:
    """log(1 + spans by which the row lies beyond a range). Trees and kernels cannot tell far from very far."""
    beyond = 0.0
    for feature in range(len(row)):
        known = ranges[feature]
        outside = max(known["low"] - row[feature], row[feature] - known["high"]) * known["per_span"]
        beyond = outside if outside > beyond else beyond
    return math.log1p(min(beyond, LARGEST)) if beyond > 0 else 0.0


@step
def fill_gaps(row: Floats, sample: Floats, ranges: Records) -> None:
    """Takes missing features from the sampled row that is nearest in the others, so that a gap is not odd."""
    nearest, least = -1, np.inf
    for candidate in range(len(sample)):
        distance = 0.0
        for feature in range(len(row)):
            apart = (row[feature] - sample[candidate, feature]) * ranges[feature]["per_deviation"]
            distance += 0.0 if math.isnan(apart) else apart * apart
        if distance < least:
            nearest, least = candidate, distance
    for feature in range(len(row)):
        if math.isnan(row[feature]) and not math.isnan(ranges[feature]["usual"]):
            row[feature] = sample[nearest, feature] if nearest >= 0 else ranges[feature]["usual"]


@step
def note_changes(row: Floats, ranges: Records) -> None:
    """Gives a constant feature a scale once it has moved, so that a count's occasional 1 becomes ordinary."""
    for feature in range(len(row)):
        known = ranges[feature]
        change = min(abs(row[feature] - known["low"]), LARGEST)
        if known["low"] == known["high"] and change > max(ROUNDING * abs(known["low"]), TINY):
            known["least_change"] = min(change, known["least_change"] or change)
            known["per_span"] = known["per_deviation"] = 1 / known["least_change"]


@step
def measure(column: Floats, known: Record) -> None:
    """Sets one feature's range, and its mean and deviation with values pulled into that range."""
    present = 0
    for value in column:
        present += not math.isnan(value)
    if present < min(len(column) / 2, ENOUGH_VALUES):
        known["usual"] = known["per_deviation"] = known["low"] = known["high"] = known["per_span"] = np.nan
        known["tailedness"] = 0.0
        return
    if present < len(column):
        _backfill(column)
    rank = 1 + (present >= 32) + len(column) // ROWS_PER_TRIMMED
    low, high = -nth_highest(column, rank, -1.0), nth_highest(column, rank, 1.0)
    least = max(ROUNDING * max(abs(low), abs(high)), TINY, known["least_change"] if low == high else 0.0)
    span = max(min(high - low, LARGEST), least)
    total = squares = 0.0
    for value in column:
        share = min((min(max(value, low), high) - low) / span, 1.0)
        total += share
        squares += share * share
    mean = total / len(column)
    deviation = span * math.sqrt(max(squares / len(column) - mean * mean, 0.0))
    known["usual"], known["per_deviation"] = low + mean * span, 1 / max(deviation, least)
    known["low"], known["high"], known["per_span"] = low, high, 1 / span
    squares = fourths = 0.0
    for value in column:
        square = min(abs(value - known["usual"]) * known["per_span"], 1e50) ** 2
        squares += square
        fourths += square * square
    known["tailedness"] = math.log1p(len(column) * fourths / squares**2) if squares > 1e-100 else 0.0


@step
def _backfill(column: Floats) -> None:
    """Gives the rows from before a feature was known its values in turn, so that those rows stay comparable."""
    values, count = np.empty(len(column)), 0
    for value in column:
        values[count] = value
        count += not math.isnan(value)
    for place in range(len(column)):
        if math.isnan(column[place]):
            column[place] = values[place % count]


@step
def nth_highest(values: Floats, rank: int, sign: float) -> float:
    """Of the values times `sign`."""
    highest = np.empty(rank)
    for place in range(rank):
        highest[place] = -np.inf
    for value in values:
        place = rank - 1
        if sign * value > highest[place]:
            while place > 0 and sign * value > highest[place - 1]:
                highest[place] = highest[place - 1]
                place -= 1
            highest[place] = sign * value
    return float(highest[rank - 1])
