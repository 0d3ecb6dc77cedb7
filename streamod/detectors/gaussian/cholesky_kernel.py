"""Steps on a triangular factor U of a correlation matrix UᵀU, each in time that grows with the width squared."""

import math

from streamod.core.arrays import Floats
from streamod.jit.compile import step

RIDGE = 1e-7  # the least pivot, so that rounding noise in a singular matrix steers no rotation


@step
def add_outer_product(factor: Floats, vector: Floats, start: int) -> None:
    """Makes `factor` that of UᵀU + vvᵀ by Givens rotations, from column `start` on. It uses up the vector."""
    width = len(vector)
    for j in range(start, width):
        pivot = max(factor[j, j], RIDGE)
        length = math.sqrt(pivot * pivot + vector[j] * vector[j])
        cosine, sine = pivot / length, vector[j] / length
        factor[j, j] = length
        for k in range(j + 1, width):
            entry = factor[j, k]
            factor[j, k] = cosine * entry + sine * vector[k]
            vector[k] = cosine * vector[k] - sine * entry


@step
def leave_out(factor: Floats, feature: int, scratch: Floats) -> None:
    """Makes `factor` that of the other features alone; this one becomes independent of them."""
    for k in range(feature):
        factor[k, feature] = 0
    for k in range(feature + 1, len(scratch)):
        scratch[k] = factor[feature, k]
        factor[feature, k] = 0
    add_outer_product(factor, scratch, feature + 1)
