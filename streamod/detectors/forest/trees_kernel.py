"""Grows and walks random trees.

A forest of T trees is one array. The roots are nodes T to 2T - 1, and the children of node n are 2n and 2n + 1. Trees
are complete, and below a node that was not cut every row goes left, so a walk needs no branch.
"""

import math
import sys
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamod.core.arrays import Floats, Indices, Record, Records
from streamod.detectors.sampling.reservoir_kernel import draw
from streamod.jit.compile import step
from streamod.jit.moments_kernel import ROUNDING

Order = NDArray[np.uint32]  # places in a sample
Nodes = NDArray[np.uint64]  # one in each tree


MIN_MASS = 16  # a half-space with no more rows than this is not halved again

FEATURE_BITS = 1023  # they move a cut by less than ROUNDING
UNCUT = sys.float_info.max
NODE = np.dtype([("start", "i8"), ("end", "i8"), ("depth", "i8")])  # while growing: its rows, and the cuts above it


class Forest(NamedTuple):
    """Each array is series × nodes."""

    cuts: Floats  # a row goes right if its feature is above this
    bits: Indices  # the same memory: a cut's lowest bits name its feature, so that one read fetches both
    lengths: NDArray[np.float32]  # the path length of each leaf, as a share of an ordinary one
    trees: int


@step
def mean_path_length(forest: Forest, slot: int, row: Floats, nodes: Nodes) -> float:
    """Walks all trees a level at a time, so that the processor works on many at once."""
    series, leaves, trees = np.uint64(slot), np.uint64(forest.cuts.shape[1]), np.uint64(forest.trees)
    for tree in range(trees):
        nodes[tree] = trees + tree
    breadth = trees + trees
    while breadth < leaves:
        breadth += breadth
        for tree in range(trees):
            nodes[tree] = _child(forest, series, nodes[tree], row)
    total = 0.0
    for tree in range(trees):
        total += forest.lengths[series, _child(forest, series, nodes[tree], row) - leaves]
    return total / forest.trees


@step
def _child(forest: Forest, series: np.uint64, node: np.uint64, row: Floats) -> np.uint64:
    return node + node + np.uint64(row[forest.bits[series, node] & FEATURE_BITS] > forest.cuts[series, node])


@step
def unbuilt_length(rows: int) -> float:
    """c(n) of Liu, Ting and Zhou: the mean path length in a tree grown to the end on so many rows."""
    return 2 * (math.log(rows - 1) + np.euler_gamma) - 2 * (rows - 1) / rows if rows > 2 else max(rows - 1.0, 0.0)


@step
def grow(
    forest: Forest,
    slot: int,
    reservoir: Record,
    sample: Floats,
    order: Order,
    ranges: Records,
    subsample: int,
    halving: bool,
    seed: int,
) -> None:
    """Replaces every tree, each from its own subsample of the rows in `order`."""
    leaves, width, size = forest.cuts.shape[1] // forest.trees, sample.shape[1], min(subsample, len(order))
    nodes, centres, candidates = np.empty(2 * leaves, NODE), np.empty(width), np.empty(width, np.uint32)
    for feature in range(width):
        candidates[feature] = feature
    ordinary = max(math.log2(1 + size) if halving else unbuilt_length(size), 1.0)
    for tree in range(forest.trees):
        for place in range(size if size < len(order) else 0):
            _pick(order, place, draw(reservoir, seed))
        for feature in range(width if halving else 0):
            centres[feature] = _between(ranges[feature]["low"], ranges[feature]["high"], draw(reservoir, seed))
        nodes[1]["start"], nodes[1]["end"], nodes[1]["depth"] = 0, size, 0
        breadth = 1
        for node in range(1, leaves):  # numbered as if this tree stood alone
            breadth *= 2 if node == 2 * breadth else 1
            in_forest = node + (forest.trees + tree - 1) * breadth
            start, end, depth = nodes[node]["start"], nodes[node]["end"], nodes[node]["depth"]
            feature, cut = 0, UNCUT
            if node >> depth == 1 and (end - start > MIN_MASS if halving else end - start > 1 and 1 << depth < size):
                for attempt in range(1 + width):  # if the first choice cannot be cut, any other feature that can
                    chance = draw(reservoir, seed)
                    feature = _pick(candidates, attempt - 1, chance) if attempt else _by_tailedness(ranges, chance)
                    if halving:
                        cut = _midpoint(forest, slot, in_forest, feature, ranges[feature], centres[feature])
                    else:
                        cut = _random_cut(sample, order, start, end, feature, draw(reservoir, seed))
                    if cut < UNCUT:
                        break
            middle = end
            if cut < UNCUT:
                middle, depth = _partition(sample, order, start, end, feature, cut), depth + 1
            forest.cuts[slot, in_forest] = cut
            forest.bits[slot, in_forest] = forest.bits[slot, in_forest] & ~FEATURE_BITS | feature
            left, right = nodes[2 * node], nodes[2 * node + 1]
            left["start"], left["end"], left["depth"] = start, middle, depth
            right["start"], right["end"], right["depth"] = middle, end, depth
        for leaf in range(leaves):
            mass = nodes[leaves + leaf]["end"] - nodes[leaves + leaf]["start"]
            below = (math.log2(1 + mass) if halving else unbuilt_length(mass)) if mass else 0.0
            forest.lengths[slot, tree * leaves + leaf] = (nodes[leaves + leaf]["depth"] + below) / ordinary


@step
def _by_tailedness(ranges: Records, chance: float) -> int:
    """A random feature. Those with heavy tails are likelier, since that is where outliers are."""
    total = 0.0
    for feature in range(len(ranges)):
        total += ranges[feature]["tailedness"]
    chosen, reached = 0, 0.0
    for feature in range(len(ranges) - 1):
        reached += ranges[feature]["tailedness"]
        chosen += reached <= chance * total
    return chosen


@step
def _pick(order: Order, place: int, chance: float) -> int:
    """One step of a shuffle: brings a random one of the rest to `place`."""
    other = place + int(chance * (len(order) - place))
    order[place], order[other] = order[other], order[place]
    return int(order[place])


@step
def _between(low: float, high: float, share: float) -> float:
    return low * (1 - share) + high * share


@step
def _random_cut(sample: Floats, order: Order, start: int, end: int, feature: int, chance: float) -> float:
    """Anywhere within the node's rows; UNCUT if they are all alike."""
    low, high = np.inf, -np.inf
    for place in range(np.uint64(start), np.uint64(end)):
        value = sample[order[place], np.uint64(feature)]
        low, high = value if value < low else low, value if value > high else high
    return _between(low, high, chance) if _differ(low, high) else UNCUT


@step
def _midpoint(forest: Forest, slot: int, node: int, feature: int, known: Record, centre: float) -> float:
    """Halves what the cuts above have left of a space that lies around `centre` and holds the feature's range."""
    if not _differ(known["low"], known["high"]):
        return UNCUT
    reach = max(centre - known["low"], known["high"] - centre)
    low, high = centre - reach, centre + reach
    while node >= 2 * forest.trees:
        went_right, node = node % 2, node // 2
        if forest.bits[slot, node] & FEATURE_BITS == feature:
            cut = forest.cuts[slot, node]
            low, high = (max(low, cut), high) if went_right else (low, min(high, cut))
    return _between(low, high, 0.5)


@step
def _differ(low: float, high: float) -> bool:
    return high - low > ROUNDING * abs(low)


@step
def _partition(sample: Floats, order: Order, start: int, end: int, feature: int, cut: float) -> int:
    """Moves the rows that go left to the front, without a branch, and returns where the others begin."""
    middle = np.uint64(start)
    for place in range(np.uint64(start), np.uint64(end)):
        row = order[place]
        order[place], order[middle] = order[middle], row
        middle += np.uint64(not sample[row, np.uint64(feature)] > cut)
    return int(np.int64(middle))
