"""Distance from a running mean, in standard deviations."""

import numpy as np

from streamod.core.arrays import Flags, Floats, Ids, Records
from streamod.jit.compile import scanning_kernel
from streamod.jit.moments_kernel import learning_weight, updated_moments, usable_deviation

BASELINE = np.dtype([("count", "f8"), ("clock", "f8"), ("mean", "f8"), ("deviation", "f8")])


@scanning_kernel
def score_and_learn(
    slots: Ids,
    times: Floats,
    values: Floats,
    learn: Flags,
    baselines: Records,
    k: float,
    decay_per_sample: float,
    half_life_seconds: float,
    verdicts: Records,
) -> None:
    """Scores |z| / k against the samples before, of which it needs two."""
    for i, slot in enumerate(slots):
        baseline, verdict, value = baselines[slot], verdicts[i], values[i, 0]
        mean, count = baseline["mean"], baseline["count"]
        if count >= 2:
            deviation = usable_deviation(mean, baseline["deviation"])
            verdict["raw"] = (value - mean) / deviation
            verdict["score"] = abs(verdict["raw"]) / k
            verdict["expected"], verdict["lower"], verdict["upper"] = mean, mean - k * deviation, mean + k * deviation
        if learn[i]:
            weight = learning_weight(count + 1, times[i] - baseline["clock"], decay_per_sample, half_life_seconds)
            baseline["mean"], baseline["deviation"] = updated_moments(mean, baseline["deviation"], value, weight)
            baseline["clock"] = max(times[i], baseline["clock"]) if count else times[i]
            baseline["count"] = count + 1
