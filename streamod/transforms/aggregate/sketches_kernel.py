"""Quantiles and distinct counts in a fixed number of points. Both are exact until the points are used up."""

import numpy as np

from streamod.core.arrays import Floats, Record
from streamod.jit.compile import scanning_kernel, step

POINTS = 512
_MEANS = 160
SKETCH = np.dtype(
    [
        ("points", "f8", (POINTS,)),
        ("means", "f8", (_MEANS,)),  # of the clusters into which a digest has merged earlier points
        ("weights", "f4", (_MEANS,)),
        ("size", "i4"),
        ("clusters", "i4"),
    ]
)
HASH_RANGE = 2.0**52
_FINENESS = 32.0  # a digest has some 3.5 times this many clusters


@step
def _order(points: Floats, first: int, second: int) -> None:
    low, high = points[np.uint64(first)], points[np.uint64(second)]
    points[np.uint64(first)], points[np.uint64(second)] = low if low < high else high, high if low < high else low


@scanning_kernel
def _sort(points: Floats, size: int) -> None:
    """A bitonic network. It has no branch to mispredict, which makes it several times faster than quicksort here."""
    run = 1
    while run < size:
        for start in range(0, size, 2 * run):
            for index in range(min(run, size - start - run)):
                _order(points, start + run - 1 - index, start + run + index)
        gap = run // 2
        while gap >= 8:
            for start in range(0, size, 2 * gap):
                for place in range(start, min(start + gap, size - gap)):
                    _order(points, place, place + gap)
            gap //= 2
        while gap:  # one long loop, since short ones cost more than their work
            for pair in range(size // 2):
                place = pair + (pair & -gap)
                if place + gap < size:
                    _order(points, place, place + gap)
            gap //= 2
        run *= 2


@scanning_kernel
def _compress(sketch: Record, count: float, scratch: Record) -> None:
    """Merges the points into clusters as a t-digest does: the nearer to either end, the smaller."""
    points, means, weights = sketch["points"], scratch["means"], scratch["weights"]
    size, clusters = sketch["size"], sketch["clusters"]
    _sort(points, size)
    for index in range(clusters):
        means[index], weights[index] = sketch["means"][index], sketch["weights"][index]
    point = cluster = made = 0
    below = held = first = excess = 0.0
    for _ in range(size + clusters):
        if cluster == clusters or (point < size and points[point] < means[cluster]):
            value, weight, point = points[point], 1.0, point + 1
        else:
            value, weight, cluster = means[cluster], float(weights[cluster]), cluster + 1
        middle = below + (held + weight) / 2
        if held and made < _MEANS - 1 and ((held + weight) * _FINENESS) ** 2 > middle * (count - middle):
            sketch["means"][made], sketch["weights"][made] = first + excess / held, held
            made, below, held, excess = made + 1, below + held, 0.0, 0.0
        first = first if held else value
        held, excess = held + weight, excess + weight * (value - first)
    sketch["means"][made], sketch["weights"][made] = first + excess / held, held
    sketch["size"], sketch["clusters"] = 0, made + 1


@step
def add_to_digest(sketch: Record, value: float, count: float, scratch: Record) -> None:
    """`count` values came before this one."""
    if sketch["size"] == POINTS:
        _compress(sketch, count, scratch)
    sketch["points"][sketch["size"]] = value
    sketch["size"] += 1


@step
def settle_digest(sketch: Record, count: float, scratch: Record) -> None:
    if sketch["clusters"]:
        _compress(sketch, count, scratch)
    else:
        _sort(sketch["points"], sketch["size"])


@step
def _between(low: float, high: float, along: float) -> float:
    return low + (high * along - low * along)


@step
def quantile(sketch: Record, share: float, count: float) -> float:
    """Of a settled digest, interpolated between ranks as numpy does."""
    wanted, means, weights = share * (count - 1), sketch["means"], sketch["weights"]
    if not sketch["clusters"]:
        below = int(wanted)
        return _between(sketch["points"][below], sketch["points"][min(below + 1, sketch["size"] - 1)], wanted - below)
    rank = (weights[0] - 1.0) / 2
    for index in range(1, sketch["clusters"]):
        distance = (float(weights[index - 1]) + float(weights[index])) / 2
        if rank + distance > wanted:
            return _between(means[index - 1], means[index], max(wanted - rank, 0.0) / distance)
        rank += distance
    return float(means[sketch["clusters"] - 1])


@step
def add_to_set(sketch: Record, hashed: float) -> None:
    """Keeps the smallest hashes, in order."""
    points, size = sketch["points"], sketch["size"]
    low, high = 0, size
    while low < high:
        middle = (low + high) // 2
        if points[middle] < hashed:
            low = middle + 1
        else:
            high = middle
    if low < POINTS and (low == size or points[low] != hashed):
        for place in range(min(size, POINTS - 1), low, -1):
            points[place] = points[place - 1]
        points[low], sketch["size"] = hashed, min(size + 1, POINTS)


@step
def distinct(sketch: Record) -> float:
    if sketch["size"] < POINTS:
        return float(sketch["size"])
    return float(np.rint((POINTS - 1) * HASH_RANGE / sketch["points"][POINTS - 1]))
