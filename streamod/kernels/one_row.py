"""Takes one row of one series through its model and the shared rules, in a single call."""

import math
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Floats, Records
from streamod.core.scores import Rows, Scores
from streamod.kernels.compile import brief_kernel, step
from streamod.kernels.pinning import Pinned
from streamod.kernels.policy import apply_policy, spare_absurd

PLACE = np.dtype([("next_time", "f8"), ("learned", "i8")])


class Bench(NamedTuple):
    """What the work on a row needs, beside the model."""

    rows: Rows  # just one
    scores: Scores
    policy: Records
    progress: Records  # the series' own, then a spare one for a row that is only scored
    place: Records  # just one
    latest: Floats  # a ring of the rows learned, each with its time first; it may have no room


@brief_kernel
def score_row(pinned: Pinned, first_value: float, time: float) -> float:
    """The other values are in `rows` already. 0 stands for no score, and a time of NaN for the next second."""
    model, arguments, bench = pinned[0]
    if not _take(bench, first_value, time):
        return 0.0
    bench.progress[1], bench.rows.learn[0] = bench.progress[0], False
    model(*arguments)
    return _adjusted_score(bench, bench.progress[1:])


@brief_kernel
def learn_row(pinned: Pinned, first_value: float, time: float) -> None:
    model, arguments, bench = pinned[0]
    rows, place = bench.rows, bench.place[0]
    if not _take(bench, first_value, time):
        return
    spare_absurd(rows.slots, rows.values, bench.progress, rows.learn)
    model(*arguments)
    if not bench.progress[0]["warm"]:
        _adjusted_score(bench, bench.progress)
    if len(bench.latest):
        kept = bench.latest[place["learned"] % len(bench.latest)]
        kept[0] = rows.times[0]
        for feature in range(rows.values.shape[1]):
            kept[1 + feature] = rows.values[0, feature]
    place["next_time"] = rows.times[0] + 1
    place["learned"] += 1


@step
def _take(bench: Bench, first_value: float, time: float) -> bool:
    """Completes the row and blanks its scores. Says whether it holds a value."""
    values, (verdicts, usual, blame), has_value = bench.rows.values, bench.scores, False
    values[0, 0], bench.rows.times[0] = first_value, time
    if math.isnan(bench.rows.times[0]):
        bench.rows.times[0] = bench.place[0]["next_time"]
    for feature in range(values.shape[1]):
        if math.isfinite(values[0, feature]):
            has_value = True
        else:
            values[0, feature] = np.nan
        usual[0, feature] = blame[0, feature] = np.nan
    verdicts[0]["score"] = verdicts[0]["expected"] = np.nan
    return has_value


@step
def _adjusted_score(bench: Bench, progress: Records) -> float:
    (slots, times, values, _), (verdicts, usual, blame) = bench.rows, bench.scores
    apply_policy(slots, times, values, values.shape[1], progress, bench.policy, verdicts, usual, blame)
    score: float = verdicts[0]["score"]
    return score if score > 0 else 0.0
