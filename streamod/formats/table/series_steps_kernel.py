"""Finds, for each row, a number that the last row of the same series left."""

import numpy as np

from streamod.core.arrays import Fingerprints, Floats
from streamod.jit.compile import scanning_kernel

_SPREAD, _ONE = np.uint64(0x9E3779B97F4A7C15), np.uint64(1)


@scanning_kernel
def swap_previous(
    keys: Fingerprints, values: Floats, held_keys: Fingerprints, held: Floats, probes: int, previous: Floats
) -> None:
    """The table has a power of two of places, whose key is 0 while they are free.

    A row is passed over if its value is NaN, or if its series finds no place within `probes` tries.
    """
    mask = np.uint64(len(held) - 1)
    for row in range(len(keys)):
        previous[row] = np.nan
        key = keys[row] * _SPREAD | _ONE
        place = key >> np.uint64(32) & mask
        for _ in range(0 if np.isnan(values[row]) else probes):
            if held_keys[place] == key:
                previous[row] = held[place]
            elif held_keys[place]:
                place = place + _ONE & mask
                continue
            held_keys[place], held[place] = key, values[row]
            break
