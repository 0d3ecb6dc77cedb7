"""Detects a drop from a run of low samples when no single one is low enough, as when a noisy count falls to 0.

A sample's depth is its distance below the start of the run, in standard deviations. The test fires when the sum of the
squared depths passes a threshold.
"""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.extremes_kernel import FIRST_BLOCKS
from streamod.detectors.auto.memory_kernel import DAY, KEPT_HOURS, UNSEEN, WEEK_HOURS, from_bfloat16, ring_index
from streamod.jit.compile import step

MEAN_SECONDS = 2400.0  # the time that the reference mean covers
MEAN_SAMPLES = 8.0  # but it covers at least this many samples
MOST_MEAN_SAMPLES = 40.0  # and at most this many
DEVIATION_WEIGHT = 1 / 64  # weight of one sample in the standard deviation
FIRST_SAMPLES = 30  # samples needed before the test starts
LOW = 2.0  # a low sample is this many standard deviations below the mean
BELOW_USUAL = 1.5  # and this many below the level of this hour on a past day
TROUGH_SHARE = 0.03  # and below the recent trough plus this share of the recent range
MAX_DEPTH = 3.5  # the cap on one sample's depth, so that the test needs five samples
RUN_THRESHOLD = 50.0  # the sum of squared depths at which the test fires
LONGEST_RUN = 20  # after this many samples, the low level becomes the mean
FALL_SHARE = 0.6  # the deciding sample must fall by this share of the run's mean fall
OUTLIER = 4.0  # standard deviations; the cap on one sample's effect on the estimates
PAST_RUN_MARGIN = 2.0  # a past run raises the threshold by up to this multiple of its sum
PAST_RUN_WEIGHT = 0.7  # how far one run moves the threshold towards that
PAST_RUN_SECONDS = 10 * DAY  # the time over which the raise fades

RUN_TEST = np.dtype(
    [
        ("mean", "f8"),  # it stands still during a run, like the next two
        ("scatter", "f8"),  # the standard deviation about the mean, estimated from absolute deviations
        ("top", "f8"),  # the level from which the run fell
        ("fall", "f8"),  # and how far, on average
        ("usual", "f8"),  # the level that this hour and the next led to last week, or else yesterday
        ("trough", "f8"),  # about the lowest level of recent days
        ("sum", "f4"),  # of the run's squared depths
        ("habit", "f4"),  # what past runs add to the threshold
        ("run", "i4"),  # samples in the present run
        ("trough_known", "i4"),  # 1 once past days give it; till then it is the lowest mean so far
    ]
)


@step
def plan_run_test(run_test: Record, extremes: Record, memory: Record, hour: int, seconds: float) -> None:
    """Sets the reference levels for a new hour, which begins `seconds` after the last one."""
    run_test["habit"] *= max(0.0, 1 - seconds / PAST_RUN_SECONDS)
    run_test["usual"] = np.inf
    if extremes["blocks"] >= FIRST_BLOCKS:
        run_test["trough"] = extremes["centre"] - (0.5 - TROUGH_SHARE) * extremes["span"]
        run_test["trough_known"] = 1
    for back in (WEEK_HOURS, 24):
        this, following = ring_index(hour % KEPT_HOURS, back), ring_index(hour % KEPT_HOURS, back - 1)
        if min(memory["hour_kind"][this], memory["hour_kind"][following]) != UNSEEN:
            level = min(from_bfloat16(memory["hour_level"][this]), from_bfloat16(memory["hour_level"][following]))
            run_test["usual"] = memory["origin"] + level * memory["unit"]
            return


@step
def _low_from(run_test: Record, least: float) -> float:
    below_past = min(run_test["trough"], run_test["usual"] - BELOW_USUAL * run_test["scatter"])
    return float(min(run_test["top"] - max(least, LOW * run_test["scatter"]), below_past))


@step
def run_test_limit(run_test: Record, least: float) -> float:
    """Returns the value below which the next sample fires the test. A drop under `least` does not count."""
    lacking = RUN_THRESHOLD + run_test["habit"] - run_test["sum"]
    if lacking >= MAX_DEPTH**2:
        return -np.inf
    fall = max(FALL_SHARE * run_test["fall"], run_test["scatter"] * np.sqrt(max(lacking, 0.0)))
    return float(min(_low_from(run_test, least), run_test["top"] - fall))


@step
def learn_run_test(
    run_test: Record, value: float, forecast: float, least: float, count: float, interval: float, held: bool, gap: bool
) -> None:
    """Extends or ends the run. While the baseline is `held`, the run ends and the estimates stay as they are."""
    if gap:
        run_test["mean"] = value
    if gap or not run_test["run"]:
        run_test["top"] = min(run_test["mean"], forecast)
    if count > FIRST_SAMPLES and not held and run_test["scatter"] > 0 and value < _low_from(run_test, least):
        run_test["sum"] += min(MAX_DEPTH, (run_test["top"] - value) / run_test["scatter"]) ** 2
        run_test["run"] += 1
        run_test["fall"] += (run_test["top"] - value - run_test["fall"]) / run_test["run"]
        if run_test["run"] < LONGEST_RUN:
            return
        run_test["mean"] = value
    if run_test["run"]:
        run_test["habit"] += PAST_RUN_WEIGHT * max(0.0, PAST_RUN_MARGIN * run_test["sum"] - run_test["habit"])
        run_test["run"], run_test["sum"], run_test["fall"] = 0, 0.0, 0.0
    if held:
        return
    run_test["mean"] = value if count == 1 else run_test["mean"]
    size = 1.25 * abs(value - run_test["mean"])
    if count > 10 and run_test["scatter"] > 1e-9 * size:
        size = min(size, OUTLIER * run_test["scatter"])
    run_test["scatter"] += max(DEVIATION_WEIGHT, 1 / count) * (size - run_test["scatter"])
    samples = min(count, MOST_MEAN_SAMPLES, max(MEAN_SAMPLES, MEAN_SECONDS / interval))
    run_test["mean"] += min(value - run_test["mean"], size) / samples
    if not run_test["trough_known"]:
        run_test["trough"] = min(run_test["trough"], run_test["mean"]) if count > FIRST_SAMPLES else run_test["mean"]
