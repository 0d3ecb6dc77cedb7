"""Quantiles of the chi-square distribution, without the weight of scipy."""

import math

import numpy as np

from streamod.core.arrays import Floats


def chi_square_limits(chance: float, most_degrees: int) -> Floats:
    """What a chi-square exceeds with this chance, for 1 to `most_degrees` degrees of freedom.

    >>> chi_square_limits(0.05, 3).round(3).tolist()
    [3.841, 5.991, 7.815]
    """
    degrees = np.arange(1, most_degrees + 1)
    odd = degrees % 2
    # The tail beyond 2h is the sum of hᵖe⁻ʰ/p! over p = degrees/2 − 1, degrees/2 − 2, ..., and erfc(√h) if odd.
    places = np.arange(most_degrees // 2)
    powers = places + odd[:, None] / 2
    log_factorials = np.array([math.lgamma(twice / 2 + 1) for twice in range(most_degrees)])[(2 * powers).astype(int)]
    log_factorials[places >= degrees[:, None] // 2] = np.inf
    low, high = np.zeros(most_degrees), degrees - 2 * math.log(chance)
    for _ in range(48):
        half = (low + high) / 2
        tail = np.exp(powers * np.log(half)[:, None] - half[:, None] - log_factorials).sum(axis=1)
        too_low = tail + odd * np.array([math.erfc(root) for root in np.sqrt(half)]) > chance
        low, high = np.where(too_low, half, low), np.where(too_low, high, half)
    return low + high
