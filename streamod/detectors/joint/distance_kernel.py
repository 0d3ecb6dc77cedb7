"""The Euclidean and Mahalanobis lengths of a row of standardised errors z, whose correlation matrix is R."""

import math

from streamod.core.arrays import Flags, Floats
from streamod.jit.compile import step


@step
def measure(z: Floats, precision: Floats, gradient: Floats) -> tuple[float, float]:
    """Returns the squared Euclidean and Mahalanobis lengths of z, and leaves R⁻¹z in `gradient`."""
    width = len(z)
    for k in range(width):
        gradient[k] = 0
    for j in range(width):
        error = z[j]
        for k in range(width):
            gradient[k] += precision[j, k] * error
    euclidean = mahalanobis = 0.0
    for j in range(width):
        euclidean += z[j] * z[j]
        mahalanobis += z[j] * gradient[j]
    return euclidean, max(mahalanobis, 0.0)


@step
def marginalise(precision: Floats, known: Flags, swept: Floats) -> None:
    """Fills `swept` so that, times z, it gives R⁻¹z for known features and minus the likeliest z for the others."""
    for j in range(len(known)):
        for k in range(len(known)):
            swept[j, k] = precision[j, k]
    for j in range(len(known)):
        if not known[j]:
            _sweep(swept, j)


@step
def add_products(products: Floats, z: Floats, weight: float) -> None:
    for j in range(len(z)):
        share = weight * z[j]
        for k in range(len(z)):
            products[j, k] += share * z[k]


@step
def invert(products: Floats, shrinkage: float, precision: Floats) -> None:
    """The inverse of the correlations in `products`, drawn towards independence so that it always exists."""
    width = len(products)
    for j in range(width):
        precision[j, j] = 1 / math.sqrt(products[j, j] + 1e-12)
    for j in range(width):
        for k in range(j):
            correlation = products[j, k] * precision[j, j] * precision[k, k]
            precision[j, k] = precision[k, j] = (1 - shrinkage) * correlation
    for j in range(width):
        precision[j, j] = 1
    for j in range(width):
        _sweep(precision, j)
    for j in range(width):
        for k in range(width):
            precision[j, k] = -precision[j, k]


@step
def _sweep(matrix: Floats, pivot: int) -> None:
    """The sweep operator. On every pivot in turn, it gives minus the inverse."""
    width, inverse = len(matrix), 1 / matrix[pivot, pivot]
    for j in range(width):
        if j != pivot:
            ratio = matrix[j, pivot] * inverse
            for k in range(width):
                matrix[j, k] -= ratio * matrix[pivot, k]
            matrix[j, pivot] = ratio
    for k in range(width):
        matrix[pivot, k] *= inverse
    matrix[pivot, pivot] = -inverse
