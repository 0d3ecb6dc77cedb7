"""A drop too small for one sample to prove, as when a noisy count falls to 0, is proved by a run of them."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.extremes_kernel import FIRST_BLOCKS
from streamod.detectors.auto.memory_kernel import DAY, KEPT_HOURS, UNSEEN, WEEK_HOURS, cell, wide
from streamod.jit.compile import step

MEAN_SECONDS = 2400.0
MEAN_SAMPLES = 8.0  # at least
MOST_MEAN_SAMPLES = 40.0
SCATTER_WEIGHT = 1 / 64
FIRST_SAMPLES = 30
LOW = 2.0  # scatters below the mean from which a sample is low
BELOW_USUAL = 1.5  # and below where this hour led in the past
TROUGH_SHARE = 0.03  # of the span of recent days, above their trough; a smaller fall is mostly harmless
DEEPEST = 3.5  # a sample counts for no more, so that it takes five
PROOF = 50.0  # the sum of a run's squared depths
LONGEST_RUN = 20
FALL_SHARE = 0.6  # of the run's mean fall, which the sample that proves it must reach
OUTLIER = 4.0  # scatters; the mean and the scatter take no more from one sample
HABIT_REACH = 2.0  # times a past run's sum, which later runs must add to the proof
HABIT_WEIGHT = 0.7
HABIT_SECONDS = 10 * DAY

SAG = np.dtype(
    [
        ("mean", "f8"),  # it stands still during a run, like the next two
        ("scatter", "f8"),  # about the mean; for Gaussian noise, the standard deviation
        ("top", "f8"),  # from where the run fell
        ("fall", "f8"),  # and how far, on average
        ("usual", "f8"),  # the level that this hour and the next led to last week, or else yesterday
        ("trough", "f8"),  # about the lowest level of recent days
        ("sum", "f4"),
        ("habit", "f4"),
        ("run", "i4"),
        ("trough_known", "i4"),  # 1 once past days give it; till then it is the lowest mean so far
    ]
)


@step
def plan_sag(sag: Record, records: Record, memory: Record, hour: int, seconds: float) -> None:
    """Opens an hour, `seconds` after the last."""
    sag["habit"] *= max(0.0, 1 - seconds / HABIT_SECONDS)
    sag["usual"] = np.inf
    if records["blocks"] >= FIRST_BLOCKS:
        sag["trough"] = records["centre"] - (0.5 - TROUGH_SHARE) * records["span"]
        sag["trough_known"] = 1
    for back in (WEEK_HOURS, 24):
        this, following = cell(hour % KEPT_HOURS, back), cell(hour % KEPT_HOURS, back - 1)
        if min(memory["hour_kind"][this], memory["hour_kind"][following]) != UNSEEN:
            level = min(wide(memory["hour_level"][this]), wide(memory["hour_level"][following]))
            sag["usual"] = memory["origin"] + level * memory["unit"]
            return


@step
def _low_from(sag: Record, least: float) -> float:
    below_past = min(sag["trough"], sag["usual"] - BELOW_USUAL * sag["scatter"])
    return float(min(sag["top"] - max(least, LOW * sag["scatter"]), below_past))


@step
def sag_limit(sag: Record, least: float) -> float:
    """A sample below this completes the proof. A drop under `least` is none."""
    lacking = PROOF + sag["habit"] - sag["sum"]
    if lacking >= DEEPEST**2:
        return -np.inf
    fall = max(FALL_SHARE * sag["fall"], sag["scatter"] * np.sqrt(max(lacking, 0.0)))
    return float(min(_low_from(sag, least), sag["top"] - fall))


@step
def learn_sag(
    sag: Record, value: float, forecast: float, least: float, count: float, interval: float, held: bool, gap: bool
) -> None:
    """A fault, which is `held`, ends the run and teaches nothing."""
    if gap:
        sag["mean"] = value
    if gap or not sag["run"]:
        sag["top"] = min(sag["mean"], forecast)
    if count > FIRST_SAMPLES and not held and sag["scatter"] > 0 and value < _low_from(sag, least):
        sag["sum"] += min(DEEPEST, (sag["top"] - value) / sag["scatter"]) ** 2
        sag["run"] += 1
        sag["fall"] += (sag["top"] - value - sag["fall"]) / sag["run"]
        if sag["run"] < LONGEST_RUN:
            return
        sag["mean"] = value
    if sag["run"]:
        sag["habit"] += HABIT_WEIGHT * max(0.0, HABIT_REACH * sag["sum"] - sag["habit"])
        sag["run"], sag["sum"], sag["fall"] = 0, 0.0, 0.0
    if held:
        return
    sag["mean"] = value if count == 1 else sag["mean"]
    size = 1.25 * abs(value - sag["mean"])
    if count > 10 and sag["scatter"] > 1e-9 * size:
        size = min(size, OUTLIER * sag["scatter"])
    sag["scatter"] += max(SCATTER_WEIGHT, 1 / count) * (size - sag["scatter"])
    samples = min(count, MOST_MEAN_SAMPLES, max(MEAN_SAMPLES, MEAN_SECONDS / interval))
    sag["mean"] += min(value - sag["mean"], size) / samples
    if not sag["trough_known"]:
        sag["trough"] = min(sag["trough"], sag["mean"]) if count > FIRST_SAMPLES else sag["mean"]
