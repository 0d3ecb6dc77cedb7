"""Takes one row of one series through its model and the shared rules.

Starting a model costs about as much as its work on a row. So a row to learn waits, and goes in with the next to score.
"""

import math
from typing import NamedTuple

import numpy as np

from streamod.alerting.policy_kernel import apply_policy, spare_glitches
from streamod.core.arrays import Floats, Record, Records
from streamod.core.scores import Rows, Scores
from streamod.jit.compile import scanning_kernel, step
from streamod.jit.pinning import Pinned

WAITING, NEWEST, BOTH = range(3)  # which rows a pinned call of the model takes
PLACE = np.dtype([("next_time", "f8"), ("learned", "i8"), ("is_waiting", "?")], align=True)


class Desk(NamedTuple):
    """What the work on a row needs, beside the model."""

    waiting: Rows  # one row, as is the next
    newest: Rows
    scores: Scores  # of the newest
    policy: Records
    progress: Records  # the series' own, then a spare one for a row that is only scored
    ranges: Records  # for telling glitches
    place: Records  # just one
    latest: Floats  # a ring of the rows learned, each with its time first; it may have no room


@scanning_kernel
def score_row(pinned: Pinned, first_value: float, time: float) -> float:
    """The other values are in `newest` already. 0 stands for no score, and a time of NaN for the next second."""
    desk = pinned[NEWEST][2]
    place, (verdicts, usual, blame, _) = desk.place[0], desk.scores
    if not _take(desk.newest, first_value, time, place):
        return 0.0
    verdicts[0]["score"] = verdicts[0]["expected"] = np.nan
    for feature in range(usual.shape[1]):
        usual[0, feature] = blame[0, feature] = np.nan
    model, arguments, _ = pinned[BOTH if place["is_waiting"] else NEWEST]
    place["is_waiting"] = False
    model(*arguments)
    desk.progress[1] = desk.progress[0]
    _apply_policy(desk, desk.progress[1:])
    score = float(verdicts[0]["score"])
    return score if score > 0 else 0.0


@scanning_kernel
def learn_row(pinned: Pinned, first_value: float, time: float) -> None:
    desk = pinned[NEWEST][2]
    place, newest, waiting = desk.place[0], desk.newest, desk.waiting
    if not _take(newest, first_value, time, place):
        return
    if place["is_waiting"]:
        model, arguments, _ = pinned[WAITING]
        model(*arguments)
    _copy(newest, waiting.times, waiting.values[0])
    spare_glitches(waiting.slots, waiting.values, desk.ranges, waiting.learn)
    if not desk.progress[0]["warm"]:
        _apply_policy(desk, desk.progress)  # only to count the row
    if len(desk.latest):
        kept = desk.latest[place["learned"] % len(desk.latest)]
        _copy(newest, kept[:1], kept[1:])
    place["next_time"], place["learned"], place["is_waiting"] = newest.times[0] + 1, place["learned"] + 1, True


@step
def _take(row: Rows, first_value: float, time: float, place: Record) -> bool:
    """Completes the row, and says whether it holds a value."""
    row.values[0, 0], row.times[0], has_value = first_value, time, False
    if math.isnan(row.times[0]):
        row.times[0] = place["next_time"]
    for feature in range(row.values.shape[1]):
        if math.isfinite(row.values[0, feature]):
            has_value = True
        else:
            row.values[0, feature] = np.nan
    return has_value


@step
def _copy(row: Rows, time: Floats, values: Floats) -> None:
    time[0] = row.times[0]
    for feature in range(len(values)):
        values[feature] = row.values[0, feature]


@step
def _apply_policy(desk: Desk, progress: Records) -> None:
    (slots, times, values, _), (verdicts, usual, blame, _) = desk.newest, desk.scores
    apply_policy(slots, times, values, values.shape[1], progress, desk.policy, verdicts, usual, blame)
