"""How many random cuts it takes to set one row apart from the others, in each of many subspaces.

Cuts along the columns alone hardly notice a broken correlation. So each column gives a second axis to cut along:
what is left of it once the subspace's other columns have predicted it.
"""

import math

import numpy as np
from numpy.typing import NDArray

from streamod.core.arrays import Floats, Indices
from streamod.jit.compile import kernel, step

Members = NDArray[np.uint32]

FITTED_ROWS = 256
FIT_ROUNDS = 3
FIT_LIMIT = 4.0  # deviations beyond which a row is left out of the next round
RIDGE = 1e-9
NEGLIGIBLE = 1e-3  # a path that has been isolated but for this chance is not followed further


@kernel
def mean_path_lengths(
    table: Floats, subspaces: Indices, costs: Floats, subsample: int, draws: Floats, lengths: Floats
) -> None:
    """Fills in a length for each subspace, which is a list of columns padded with -1.

    `table` is columns × rows: the other rows in random order, and last the one to isolate. A cut along a column adds
    its cost to the path. `draws` is paths × cuts × 2, and picks each cut's axis and place.
    """
    rows, most = table.shape[1] - 1, subspaces.shape[1]
    axes, matrix, fitted = np.empty((2 * most, rows + 1)), np.empty((most, most)), np.empty((1, rows + 1))
    complete, members = np.empty(rows, np.uint32), np.empty(rows, np.uint32)
    for index in range(len(subspaces)):
        subspace, size = subspaces[index], 0
        while size < most and subspace[size] >= 0:
            size += 1
        count = _lay_out(table, subspace, size, axes, complete)
        if size > 1:
            _add_residuals(axes, size, complete, min(count, FITTED_ROWS), matrix, fitted[0], members)
        taken, total = min(subsample - 1, count), 0.0
        for path in range(len(draws)):
            start = path * count // len(draws)
            for i in range(taken):
                members[i] = complete[start + i - count if start + i >= count else start + i]
            total += _path_length(axes, subspace, size, costs, members, taken, draws[path], fitted[0])
        # Gaps leave fewer rows to compare with, which shortens the paths; this corrects for it.
        lengths[index] = total / len(draws) + _usual_length(min(subsample - 1, rows) + 1) - _usual_length(taken + 1)


@step
def _usual_length(rows: int) -> float:
    """The mean over rows that are spread evenly, in any number of dimensions: 2 H(n) - 2."""
    return 2 * (math.log(rows) + np.euler_gamma + 0.5 / rows) - 2 if rows > 1 else 0.0


@step
def _lay_out(table: Floats, subspace: Indices, size: int, axes: Floats, complete: Members) -> int:
    """Copies the subspace's columns into the first axes, and lists the other rows that have them all."""
    total = axes[size]
    for row in range(len(total)):
        total[row] = 0
    for j in range(size):
        column, axis = table[subspace[j]], axes[j]
        for row in range(len(total)):
            axis[row] = column[row]
            total[row] += column[row]
    count = 0
    for row in range(len(complete)):
        complete[count] = row
        count += not math.isnan(total[row])
    return count


@step
def _add_residuals(
    axes: Floats, size: int, complete: Members, count: int, matrix: Floats, means: Floats, kept: Members
) -> None:
    """Fits the regressions in rounds, so that other odd rows cannot bend them."""
    for i in range(count):
        kept[i] = complete[i]
    for _ in range(FIT_ROUNDS):
        _covariance(axes, size, kept, count, means, matrix)
        _invert(matrix, size)
        before, count = count, 0
        for i in range(before):
            row, distance = kept[i], 0.0
            for j in range(size):
                for k in range(size):
                    distance += (axes[j, row] - means[j]) * matrix[j, k] * (axes[k, row] - means[k])
            kept[count] = row
            count += distance < FIT_LIMIT * FIT_LIMIT + size
        if count == before:
            break
    for j in range(size):
        residual = axes[size + j]
        for row in range(len(residual)):
            residual[row] = 0
        for k in range(size):
            slope, axis = matrix[j, k] / matrix[j, j], axes[k]
            for row in range(len(residual)):
                residual[row] += slope * axis[row]


@step
def _covariance(axes: Floats, size: int, rows: Members, count: int, means: Floats, matrix: Floats) -> None:
    for j in range(size):
        total = 0.0
        for i in range(count):
            total += axes[j, rows[i]]
        means[j] = total / max(count, 1)
        for k in range(j + 1):
            total = 0.0
            for i in range(count):
                total += (axes[j, rows[i]] - means[j]) * (axes[k, rows[i]] - means[k])
            matrix[j, k] = matrix[k, j] = total / max(count, 1)
        # With few rows, a regression fits their noise, and any further row would seem to break it.
        ridge = RIDGE if count > 4 * size else 1.0
        matrix[j, j] += ridge * matrix[j, j] + RIDGE * RIDGE


@step
def _invert(matrix: Floats, size: int) -> None:
    """In place, by Gauss-Jordan steps, which need no pivoting on a positive definite matrix."""
    for pivot in range(size):
        scale = 1 / matrix[pivot, pivot]
        matrix[pivot, pivot] = 1
        for k in range(size):
            matrix[pivot, k] *= scale
        for j in range(size):
            if j != pivot:
                factor, matrix[j, pivot] = matrix[j, pivot], 0
                for k in range(size):
                    matrix[j, k] -= factor * matrix[pivot, k]


@step
def _path_length(
    axes: Floats, subspace: Indices, size: int, costs: Floats, members: Members, count: int, draws: Floats, at: Floats
) -> float:
    """The chance that a cut isolates the row at once is counted, not drawn, which makes a few paths enough."""
    choices = 2 * size if size > 1 else 1
    length, going = 0.0, 1.0
    for depth in range(len(draws)):
        first = int(draws[depth, 0] * choices)
        axis, tried, own, low, high = first, 0, 0.0, 0.0, 0.0
        while tried < choices and low == high == own:
            axis = (first + tried) % choices
            own = axes[axis, -1]
            low, high = _gather(axes[axis], members, count, at)
            tried += 1
        if not count or low == high == own:
            break
        # An axis on which all rows agree costs a cut too, or a constant column could join any subspace for free.
        length += going * (costs[subspace[axis % size]] + (tried > 1))
        going *= (high - low) / (max(high, own) - min(low, own))
        if going < NEGLIGIBLE:
            return float(length)
        cut, kept = low + draws[depth, 1] * (high - low), 0
        for i in range(count):
            members[kept] = members[i]
            kept += (at[i] < cut) == (own < cut)
        count = kept
    return float(length + going * _usual_length(count + 1))


@step
def _gather(axis: Floats, members: Members, count: int, at: Floats) -> tuple[float, float]:
    """Notes where the members lie on the axis, and returns the extremes."""
    low, high = np.inf, -np.inf
    for i in range(count):
        place = at[i] = axis[members[i]]
        low = place if place < low else low
        high = place if place > high else high
    return low, high
