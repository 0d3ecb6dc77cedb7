"""Steps that keep a drifting mean and standard deviation."""

import math

from streamod.jit.compile import step

LN2 = math.log(2)
ROUNDING = 1e-12  # a change this small beside the value is arithmetic noise
TINY = 1e-300
HEAVIEST_WEIGHT = 0.125  # so that the sample after a long gap does not wipe out the baseline


@step
def learning_weight(count: float, elapsed: float, decay_per_sample: float, half_life_seconds: float) -> float:
    """The share of the baseline that the `count`-th sample gets: an equal one, until forgetting asks for more."""
    decay = decay_per_sample
    if half_life_seconds > 0 and elapsed > 0:
        decay = min(-math.expm1(-LN2 * elapsed / half_life_seconds), HEAVIEST_WEIGHT)
    return max(1 / count, decay)


@step
def updated_moments(mean: float, deviation: float, value: float, weight: float) -> tuple[float, float]:
    """Welford's update, arranged so that nothing is squared that could overflow."""
    half_error = 0.5 * value - 0.5 * mean
    scale = max(deviation, abs(half_error), TINY)
    old, new = deviation / scale, 2 * (half_error / scale)
    return 2 * (0.5 * mean + weight * half_error), scale * math.sqrt((1 - weight) * (old * old + weight * new * new))


@step
def usable_deviation(mean: float, deviation: float) -> float:
    """Never 0, so that a constant series can be divided by it."""
    return max(deviation, ROUNDING * abs(mean), TINY)
