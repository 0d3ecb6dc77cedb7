"""Tells a burst of anomalies, which must not be learned, from a lasting change, which must."""

import numpy as np

from streamod.core.arrays import Record
from streamod.jit.compile import step

MAX_BURST = 2000
BURST_GAP = 10  # normal rows that end a burst
DECAY_PER_ROW = 0.1  # slowly, so that a change that returns every day adds up to a lasting one

BURST = np.dtype(
    [
        ("left", "i8"),  # normal rows still needed to end it
        ("withheld", "f8"),  # recent rows that were in one
    ]
)


@step
def is_withheld(burst: Record, anomalous: bool) -> bool:
    """Every row of a burst is withheld from learning except its first, so that a recurring spike is learned."""
    in_burst = burst["left"] > 0
    burst["left"] = BURST_GAP if anomalous else max(burst["left"] - 1, 0)
    burst["withheld"] = burst["withheld"] + 1 if in_burst else max(burst["withheld"] - DECAY_PER_ROW, 0.0)
    return bool(in_burst)


@step
def ends_as_lasting(burst: Record, rows_known: int) -> bool:
    """Takes a burst as a lasting change once it is as long as the learned history, or as `MAX_BURST`."""
    if burst["withheld"] < min(rows_known, MAX_BURST):
        return False
    burst["left"], burst["withheld"] = 0, 0.0
    return True
