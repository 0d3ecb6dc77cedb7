"""Scores rows with a forest of either kind, and regrows it as the stream moves."""

import math
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Floats, Indices, Record, Records
from streamod.core.scores import Rows, Scores
from streamod.detectors.forest.trees_kernel import Forest, Nodes, Order, grow, mean_path_length
from streamod.detectors.sampling.calibration_kernel import Strides, calibrated
from streamod.detectors.sampling.ranges_kernel import describe, fill_gaps, nth_highest, remoteness
from streamod.detectors.sampling.reservoir_kernel import Recall, has_unused_training, is_fit_due, refit, remember
from streamod.jit.compile import kernel, scanning_kernel, step
from streamod.jit.moments_kernel import LN2

STRIDES = Strides(first=0.1, least=0.025)
ORDINARY = -LN2  # the statistic of a row with a path of average length
LONGEST_PROBATION = 5000
TRUSTED_AT_ONCE = 256  # rows
EARLY_SHARE = 8  # of the rows after those, at least the oldest one in so many is trusted

GROVE = np.dtype(
    [
        ("trusted", "i8"),  # how many of the learned rows are past probation
        ("cutoff", "f8"),  # the statistic that a share `contamination` of the sample exceeds
        ("share", "f8"),  # that share, which an edit of the config may have changed since
    ]
)


class Rule(NamedTuple):
    halving: bool  # half-space trees, not isolation trees
    subsample: int
    contamination: float  # 0 for the calibrated limit


class Knowledge(NamedTuple):
    """All but the trees. Each array has a row for each series."""

    memories: Records
    samples: Floats
    ranges: Records
    arrivals: Indices  # how many rows had been learned when each entered the sample
    groves: Records


@kernel
def score_and_learn(rows: Rows, known: Knowledge, forest: Forest, rule: Rule, recall: Recall, scores: Scores) -> None:
    """`raw` is 2^-length. The statistic that is calibrated is its logarithm plus the row's remoteness."""
    row, nodes = np.empty(rows.values.shape[1]), np.empty(forest.trees, np.uint64)
    done = int(np.int64(0))  # for a literal 0, the hot loop would be compiled a second time
    while done < len(rows.slots):
        done, slot = _run_until_fit(done, rows, known, forest, rule, recall, scores, row, nodes)
        if slot >= 0:
            memory, grove, sample, ranges = (
                known.memories[slot],
                known.groves[slot],
                known.samples[slot],
                known.ranges[slot],
            )
            if not _lacks_cutoff(memory, grove, rule):
                trusted = _trusted_places(memory, grove, known.arrivals[slot], recall)
                refit(memory, sample, ranges, ORDINARY, STRIDES)
                grow(forest, slot, memory, sample, trusted, ranges, rule.subsample, rule.halving, recall.seed)
            grove["share"] = rule.contamination
            if rule.contamination:
                grove["cutoff"] = _cutoff(forest, slot, sample[: memory["filled"]], ranges, nodes, rule.contamination)


@scanning_kernel
def _run_until_fit(
    start: int,
    rows: Rows,
    known: Knowledge,
    forest: Forest,
    rule: Rule,
    recall: Recall,
    scores: Scores,
    row: Floats,
    nodes: Nodes,
) -> tuple[int, int]:
    """Returns how many rows are done, and the slot that needs new trees or a new cutoff, or -1. It makes no array."""
    for i in range(start, len(rows.slots)):
        slot, verdict = rows.slots[i], scores.verdicts[i]
        memory, sample, ranges = known.memories[slot], known.samples[slot], known.ranges[slot]
        if _lacks_cutoff(memory, known.groves[slot], rule) or (
            not rows.learn[i] and has_unused_training(memory, recall)
        ):
            return i, slot
        for feature in range(len(row)):
            row[feature] = rows.values[i, feature]
        statistic = np.nan
        if memory["fitted"]:
            if describe(row, ranges, verdict, scores.usual[i], scores.blame[i]):
                fill_gaps(row, sample[: memory["filled"]], ranges)
            isolation = -LN2 * mean_path_length(forest, slot, row, nodes)
            statistic, verdict["raw"] = isolation + remoteness(row, ranges), math.exp(isolation)
            if rule.contamination:
                verdict["score"] = math.exp(statistic - known.groves[slot]["cutoff"])
            else:
                verdict["score"] = calibrated(memory["ladder"], statistic)
        if rows.learn[i]:
            place = remember(memory, sample, ranges, row, statistic, STRIDES, recall)
            if place >= 0:
                known.arrivals[slot, place] = memory["learned"]
            if is_fit_due(memory, recall):
                return i + 1, slot
    return len(rows.slots), -1


@step
def _lacks_cutoff(memory: Record, grove: Record, rule: Rule) -> bool:
    return bool(memory["fitted"]) and bool(grove["share"] != rule.contamination)


@step
def _trusted_places(memory: Record, grove: Record, arrivals: Indices, recall: Recall) -> Order:
    """The sampled rows that are past probation. A burst too mild to alert thus cannot vouch for itself."""
    learned = memory["learned"]
    probation = 0 if recall.frozen or memory["accepting"] else min(LONGEST_PROBATION, recall.window // 4)
    grove["trusted"] = max(
        grove["trusted"], TRUSTED_AT_ONCE + (learned - TRUSTED_AT_ONCE) // EARLY_SHARE, learned - probation
    )
    places, count = np.empty(memory["filled"], np.uint32), 0
    for place in range(len(places)):
        places[count] = place
        count += arrivals[place] <= grove["trusted"]
    return places[:count]


@step
def _cutoff(forest: Forest, slot: int, sample: Floats, ranges: Records, nodes: Nodes, contamination: float) -> float:
    statistics = np.empty((len(sample), 1))
    for place in range(len(sample)):
        row = sample[place]
        statistics[place, 0] = remoteness(row, ranges) - LN2 * mean_path_length(forest, slot, row, nodes)
    return nth_highest(statistics[:, 0], 1 + int(contamination * len(sample)), 1.0)
