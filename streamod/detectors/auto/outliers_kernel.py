"""Evidence from the errors' tails: one error far beyond them, or two values in a row far from the slow mean.

Errors are measured in units of their scale. Each side has its own tail, and no distribution is assumed.
"""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.seasonality.numbers_kernel import HOUR, sign_of
from streamod.jit.compile import step

SINGLE, RUN = 0, 1
BATCH = 8  # errors between two updates of the limits, and the fewest for a peak
QUANTILE_STEP = 0.01
LEAST_QUANTILE = 1.5  # the errors' mean size is 1, so a smaller quantile only means that they have been 0 for a while
PEAK_SECONDS = 4 * HOUR  # the peak is the median of the largest error in each such period
PEAK_SAMPLES = 400  # or in so many samples, if they come sooner
PEAK_STEP = 0.02
QUANTILE_REACH = 2.0  # a limit is so many times the 99% quantile,
PEAK_REACH = 2.75  # or the peak, whichever is more
YOUTH = 50.0  # samples at which the limits are doubled for want of evidence
LIGHT_TAIL = 2.0  # a tail is heavy if the peak or the 99% quantile is over this many times the 90% one
PROOF_SAMPLES = 200.0  # for each so many, the 99% quantile and the peak may grow by the 90% quantile
MOST_STRETCH = 4.0  # of the limit of a heavy tail
RUN_REACH = 1.25  # the limit of a run is so much further
PAIR_GAIN = 3.0  # how far an error takes the stretch away for the next, as a multiple of its size
JUMP = 3.5  # times the 90% quantile; a larger error stands out from the noise

TAIL = np.dtype(
    [
        ("q90", "f4"),  # quantiles of the size, as if both sides were like this one
        ("q99", "f4"),
        ("peak", "f4"),
        ("open_peak", "f4"),
        ("limit", "f4"),
        ("over_q90", "u2"),  # since the quantiles last moved
        ("over_q99", "u2"),
    ]
)
OUTLIERS = np.dtype(
    [
        ("last_offset", "f8"),  # of the last value from the slow mean
        ("last", "f8"),  # error
        ("opened", "f8"),
        ("blocks", "f8"),
        ("light_limit", "f4", (2,)),  # of a single error, if its tail were light
        ("tails", TAIL, (2, 2)),
    ]
)


@step
def start_outliers(outliers: Record, time: float) -> None:
    outliers["opened"], outliers["blocks"] = time, 0
    for kind in range(2):
        for side in range(2):
            tail = outliers["tails"][kind, side]
            tail["q90"], tail["q99"], tail["peak"], tail["open_peak"] = 2.0, 3.0, 0.0, 0.0
            tail["limit"] = outliers["light_limit"][side] = tail["limit"] or 100.0


@step
def usual_error(outliers: Record) -> float:
    """The 90% quantile of the errors' size, on the wider side."""
    return float(max(outliers["tails"][SINGLE, 0]["q90"], outliers["tails"][SINGLE, 1]["q90"]))


@step
def largest_usual_error(outliers: Record) -> float:
    return float(max(outliers["light_limit"][0], outliers["light_limit"][1]))


@step
def single_limit(outliers: Record, side: int) -> float:
    """A heavy tail explains one large error, but not two in a row on the same side."""
    limit = outliers["tails"][SINGLE, side]["limit"] - PAIR_GAIN * max(0.0, sign_of(side) * outliers["last"])
    return float(max(outliers["light_limit"][side], limit))


@step
def run_limit(outliers: Record, side: int) -> float:
    """How far from the slow mean a value may lie. There is no limit unless the last one was beyond it."""
    limit = outliers["tails"][RUN, side]["limit"]
    return float(limit) if sign_of(side) * outliers["last_offset"] > limit else np.inf


@step
def _set_limits(outliers: Record, samples: float) -> None:
    youth = 1 + YOUTH / samples
    for side in range(2):
        single, run = outliers["tails"][SINGLE, side], outliers["tails"][RUN, side]
        heaviness = max(single["peak"], single["q99"]) / (LIGHT_TAIL * usual_error(outliers))
        stretch = max(1.0, min(heaviness**3, MOST_STRETCH))
        outliers["light_limit"][side] = youth * max(QUANTILE_REACH * single["q99"], PEAK_REACH * single["peak"])
        single["limit"] = stretch * outliers["light_limit"][side]
        run["limit"] = (
            stretch
            * (RUN_REACH + 1 / (1 + outliers["blocks"]))
            * youth
            * max(QUANTILE_REACH * run["q99"], PEAK_REACH * run["peak"])
        )


@step
def _moved(quantile: float, passes: int, share: float, samples: float) -> float:
    """A quantile steps up when it is passed and down otherwise, so it rests where `share` of the errors pass it."""
    pace = max(QUANTILE_STEP, 1 / (share * samples + 4))
    return float(quantile * (1 + pace * (passes - share * BATCH)))


@step
def update_tails(outliers: Record, time: float, interval: float, samples: float) -> None:
    """Once in each `BATCH` of errors."""
    block_ends = time - outliers["opened"] >= min(PEAK_SECONDS, PEAK_SAMPLES * interval)
    most = LIGHT_TAIL + samples / PROOF_SAMPLES  # one early fault proves no heavy tail
    for kind in range(2):
        for side in range(2):
            tail = outliers["tails"][kind, side]
            tail["q90"] = max(LEAST_QUANTILE / (1 + kind), _moved(tail["q90"], tail["over_q90"], 0.05, samples))
            tail["q99"] = min(
                most * tail["q90"], 100.0, max(tail["q90"], _moved(tail["q99"], tail["over_q99"], 0.005, samples))
            )
            tail["over_q90"] = tail["over_q99"] = 0
            if block_ends:
                peak, pace = tail["peak"] or tail["q99"], 1 + max(PEAK_STEP, 1 / (outliers["blocks"] + 6))
                tail["peak"], tail["open_peak"] = (
                    max(tail["q90"], peak / pace, min(peak * pace, tail["open_peak"], most * tail["q90"])),
                    0,
                )
    if block_ends:
        outliers["opened"], outliers["blocks"] = time, outliers["blocks"] + 1
    _set_limits(outliers, samples)


@step
def _count(tail: Record, size: float) -> None:
    tail["over_q90"] += size > tail["q90"]
    tail["over_q99"] += size > tail["q99"]
    tail["open_peak"] = max(tail["open_peak"], size)


@step
def learn_outliers(outliers: Record, error: float, offset: float) -> None:
    """`offset` is the value's distance from the slow mean."""
    side, last = int(offset < 0), outliers["last_offset"]
    _count(outliers["tails"][SINGLE, int(error < 0)], abs(error))
    _count(outliers["tails"][RUN, side], min(abs(offset), sign_of(side) * last))
    outliers["last"], outliers["last_offset"] = error, offset
