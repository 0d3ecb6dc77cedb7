"""Reports a slow drift whose single steps are all smaller than `min_deviation`.

The expected value follows such a drift, so the level where it began is kept for comparison.
"""

import numpy as np

from streamod.core.arrays import Floats, Record
from streamod.detectors.auto.extremes_kernel import FIRST_BLOCKS
from streamod.detectors.auto.level_shift_kernel import MISSING, SHIFTED
from streamod.detectors.auto.memory_kernel import DAY, SHORT_MEAN, sign_of
from streamod.jit.compile import step

DRIFT_SECONDS = 60 * DAY  # how long the origin of a drift is kept

DRIFT = np.dtype(
    [
        ("origin", "f8", (2,)),  # on each side, the furthest level of the days before the drift
        ("until", "f8", (2,)),  # when it is forgotten; 0 if there is none
    ]
)


@step
def min_deviation_at(level: float, min_deviation: Floats) -> float:
    """Returns the smallest deviation that counts. `min_deviation` holds an amount and a share of the level."""
    return float(min_deviation[0] + min_deviation[1] * abs(level))


@step
def note_drift(drift: Record, extremes: Record, time: float, value: float, verdict: Record, least: float) -> None:
    """Keeps the origin of a drift if `min_deviation` hides the anomaly in `verdict`. Spikes are ignored."""
    side = int(value < verdict["expected"])
    hidden = abs(value - verdict["expected"]) <= least and SHIFTED <= verdict["reason"] < MISSING
    if hidden and extremes["blocks"] >= FIRST_BLOCKS and not (drift["until"][side] and time < drift["until"][side]):
        drift["origin"][side] = extremes["centre"] + sign_of(side) * 0.5 * extremes["span"]
        drift["until"][side] = time + DRIFT_SECONDS


@step
def drift_origin(drift: Record, extremes: Record, time: float, value: float, min_deviation: Floats) -> float:
    """Returns and forgets the origin of a drift that has now passed `min_deviation`. Otherwise it returns NaN."""
    for side in range(2):
        if drift["until"][side] and time < drift["until"][side]:
            origin, sign = drift["origin"][side], sign_of(side)
            gone = min(sign * (value - origin), sign * (extremes["signals"][SHORT_MEAN] - origin))
            if gone > min_deviation_at(origin, min_deviation):
                drift["until"][side] = 0.0
                return float(origin)
    return np.nan
