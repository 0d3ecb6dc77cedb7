"""Finds, for each row, a number that the last row of the same series left."""

import numpy as np

from streamod.core.arrays import Fingerprints, Floats
from streamod.kernels.compile import scanning_kernel

_SPREAD = np.uint64(0x9E3779B97F4A7C15)
_MOST_PROBES = 32  # a crowded table then forgets a series, so that it never has to grow


@scanning_kernel
def swap_previous(keys: Fingerprints, values: Floats, held_keys: Fingerprints, held: Floats, previous: Floats) -> None:
    """`held` has a power of two of places, NaN where free. A row whose value is NaN is passed over."""
    mask = np.uint64(len(held) - 1)
    for row in range(len(keys)):
        previous[row] = np.nan
        if not np.isnan(values[row]):
            place = (keys[row] * _SPREAD >> np.uint64(32)) & mask
            for _ in range(_MOST_PROBES):
                if held_keys[place] == keys[row] or np.isnan(held[place]):
                    previous[row] = held[place]
                    break
                place = (place + np.uint64(1)) & mask
            held_keys[place], held[place] = keys[row], values[row]
