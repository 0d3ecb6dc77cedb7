"""The work before and after a model of another library: scaling its input, and calibrating its output."""

import math

import numpy as np

from streamod.core.arrays import Flags, Floats, Ids, Indices, Record, Records
from streamod.detectors.sampling.bursts_kernel import BURST, ends_as_lasting, is_withheld
from streamod.detectors.sampling.calibration_kernel import (
    TAIL,
    Spacing,
    calibrated,
    decay_tail,
    restart_tail,
    update_tail,
)
from streamod.detectors.sampling.ranges_kernel import describe, fill_gaps, remoteness
from streamod.detectors.sampling.reservoir_kernel import (
    MIN_FIT_ROWS,
    SAMPLE_ROWS,
    ReservoirRule,
    add_to_reservoir,
    has_unused_training,
    is_fit_due,
    refit,
)
from streamod.jit.compile import kernel, scanning_kernel, step

AS_GIVEN, STANDARDISED, IN_UNIT_RANGE = range(3)
LARGEST_GIVEN = 1e100  # so that its square is finite
LARGEST_STANDARDISED = 10.0  # so that one row cannot wreck a model that learns by gradient steps
GOLDEN_RATIO = 1.618033988749895  # the fractions of its multiples spread evenly, so they serve as random draws
SPACING = Spacing(first=0.1, least=0.05)

CALIBRATION = np.dtype(
    [
        ("ladder", TAIL),  # the tail estimator
        ("burst", BURST),
        ("rows", "i8"),  # learned since the estimator started
        ("answering", "i8"),  # 1 once the model has ended its own warm-up, in which it says 0
    ]
)


@kernel
def prepare(
    slots: Ids,
    values: Floats,
    learn: Flags,
    reservoirs: Records,
    samples: Floats,
    all_ranges: Records,
    scaling: int,
    sampling: ReservoirRule,
    verdicts: Records,
    usual: Floats,
    blame: Floats,
) -> tuple[Floats, Floats, Floats]:
    """The rows as the model needs them, their remoteness, and its own score; both NaN until there are ranges."""
    inputs, remote, far_scores = np.empty_like(values), np.empty(len(slots)), np.empty(len(slots))
    row = np.empty(values.shape[1])
    for i, slot in enumerate(slots):
        reservoir, sample, ranges = reservoirs[slot], samples[slot], all_ranges[slot]
        if not learn[i] and has_unused_training(reservoir, sampling):
            _refit(reservoir, sample, ranges)
        for feature in range(len(row)):
            row[feature] = values[i, feature]
        if reservoir["fitted"] and describe(row, ranges, verdicts[i], usual[i], blame[i]):
            fill_gaps(row, sample[: reservoir["filled"]], ranges)
        remote[i] = remoteness(row, ranges) if reservoir["fitted"] else np.nan
        far_scores[i] = calibrated(reservoir["ladder"], remote[i]) if reservoir["fitted"] else np.nan
        for feature in range(len(row)):
            inputs[i, feature] = _scaled(row[feature], ranges[feature], scaling)
        if learn[i]:
            add_to_reservoir(reservoir, sample, ranges, row, remote[i], SPACING, sampling)
            if is_fit_due(reservoir, sampling):
                _refit(reservoir, sample, ranges)
    return inputs, remote, far_scores


@kernel
def _refit(reservoir: Record, sample: Floats, ranges: Records) -> None:
    """Not a step, so that it is compiled once."""
    refit(reservoir, sample, ranges, 0.0, SPACING)


@step
def _scaled(value: float, known: Record, scaling: int) -> float:
    """A feature that has no range yet is put in the middle."""
    if scaling == AS_GIVEN:
        return value if math.isnan(value) else min(max(value, -LARGEST_GIVEN), LARGEST_GIVEN)
    if scaling == IN_UNIT_RANGE:
        share = 0.5 + (value - (0.5 * known["low"] + 0.5 * known["high"])) * known["per_span"]
        return 0.5 if math.isnan(share) else float(min(max(share, 0.0), 1.0))
    z = (value - known["usual"]) * known["per_deviation"]
    return 0.0 if math.isnan(z) else float(min(max(z, -LARGEST_STANDARDISED), LARGEST_STANDARDISED))


@scanning_kernel
def keep_until_outdated(
    start: int, slots: Ids, inputs: Floats, learn: Flags, counts: Indices, latest: Floats, as_reservoir: bool
) -> tuple[int, int]:
    """Writes rows to their rings of two windows. Returns where it stopped, and the slot to relearn there, or -1.

    With `as_reservoir`, a full ring is a reservoir: every row so far is as likely to be in it.
    """
    window = latest.shape[1] // 2
    for i in range(start, len(slots)):
        if learn[i]:
            slot = slots[i]
            place = counts[slot] % (2 * window)
            if as_reservoir and counts[slot] >= 2 * window:
                place = int(counts[slot] * GOLDEN_RATIO % 1 * (counts[slot] + 1))
            for feature in range(inputs.shape[1] if place < 2 * window else 0):
                latest[slot, place, feature] = inputs[i, feature]
            counts[slot] += 1
            if counts[slot] % window == 0 and counts[slot] > window:
                return i + 1, slot
    return len(slots), -1


@kernel
def calibrate(
    slots: Ids, learn: Flags, remote: Floats, far_scores: Floats, calibrations: Records, verdicts: Records
) -> None:
    """Scores asinh(raw) plus remoteness, which serves a `raw` that is bounded as well as one that is not."""
    for i, slot in enumerate(slots):
        if math.isnan(remote[i]):
            continue
        calibration, tail, raw = calibrations[slot], calibrations[slot]["ladder"], verdicts[i]["raw"]
        raw_statistic = math.asinh(raw) if math.isfinite(raw) else 0.0
        is_first_score = raw_statistic != 0 and not calibration["answering"]
        is_new = is_first_score or not calibration["rows"]
        if is_new:
            tail = np.zeros(1, TAIL)[0]  # not the series' own, which only a learned row may change
            restart_tail(tail, raw_statistic, SPACING)
        score = calibrated(tail, raw_statistic + remote[i])
        # Some models give their highest score so often that the sum would hide a far outlier.
        verdicts[i]["score"] = max(score, far_scores[i]) if far_scores[i] > 1 else score
        if not learn[i]:
            continue
        if (
            calibration["rows"] > MIN_FIT_ROWS
            and not is_new
            and is_withheld(calibration["burst"], verdicts[i]["score"] > 1)
        ):
            if ends_as_lasting(calibration["burst"], calibration["rows"]):
                calibration["rows"] = 0
        else:
            calibration["answering"] |= is_first_score
            calibration["rows"] = 1 if is_new else calibration["rows"] + 1
            _learn(calibration["ladder"], calibration["rows"], raw_statistic, remote[i])


@step
def _learn(tail: Record, rows: int, raw_statistic: float, remote: float) -> None:
    """A new model's scores are erratic, so they are soon forgotten."""
    if rows == 1 or rows == MIN_FIT_ROWS:
        restart_tail(tail, raw_statistic, SPACING)
    elif rows <= SAMPLE_ROWS and rows & (rows - 1) == 0:
        decay_tail(tail, 0.5)
    update_tail(tail, raw_statistic + (remote if rows > MIN_FIT_ROWS else 0.0), SPACING)
