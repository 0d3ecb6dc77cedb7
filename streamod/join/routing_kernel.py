"""Finds the slot of each sample."""

import numpy as np

from streamod.core.arrays import Ids
from streamod.jit.compile import kernel


@kernel
def look_up(table: Ids, ids: Ids) -> Ids:
    """As `table[ids]`, which is several times slower because NumPy first widens the ids."""
    found = np.empty(len(ids), np.int32)
    for i in range(len(ids)):
        found[i] = table[ids[i]]
    return found
