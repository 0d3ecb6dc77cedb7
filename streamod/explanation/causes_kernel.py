"""Keeps how far some of each group's recent normal rows were from what the model expected."""

import numpy as np
from numpy.typing import NDArray

from streamod.core.arrays import Floats, Ids, Records
from streamod.jit.compile import kernel

KEPT_ROWS = 64
MAX_STRIDE = 31  # a prime, so that it aliases with few seasonal periods
LARGEST = 1e38

COUNTS = np.dtype([("seen", "i8"), ("kept", "i8")])


@kernel
def remember(
    slots: Ids, values: Floats, usual: Floats, verdicts: Records, all_counts: Records, errors: NDArray[np.float32]
) -> None:
    """Keeps every n-th normal row in a ring. n grows with the series, so that the ring covers a longer time."""
    for i, slot in enumerate(slots):
        if verdicts[i]["score"] > 1:
            continue
        counts = all_counts[slot]
        counts["seen"] += 1
        if counts["seen"] % min(1 + counts["seen"] // KEPT_ROWS, MAX_STRIDE):
            continue
        place = counts["kept"] % KEPT_ROWS
        counts["kept"] += 1
        for feature in range(errors.shape[2]):
            error = values[i, feature] - usual[i, feature]
            errors[slot, place, feature] = np.sign(error) * LARGEST if abs(error) > LARGEST else error
