"""Feeds a model one row at a time."""

from collections.abc import Callable
from functools import partial
from struct import Struct
from typing import Any

import numpy as np

from streamod.alerting.policy_kernel import PROGRESS, RANGE
from streamod.api.one_row_kernel import PLACE, Desk, learn_row, score_row
from streamod.core.arrays import Floats
from streamod.core.scores import Rows, Scores
from streamod.detectors.base import ModelSettings
from streamod.engine.shared_keys import policy_of
from streamod.jit.pinning import Call, pin

Row = float | tuple[float, ...]  # as `itemgetter` picks it: for a width of 1, just the number


class RowFeeder:
    """One model of one series, which keeps its `kept` latest rows.

    `score` and `learn` take a row and its time, which is NaN for a second after the last row learned. A value that is
    not finite is a gap, and a score of 0 stands for none.
    """

    score: Callable[[Row, float], float]
    learn: Callable[[Row, float], None]

    def __init__(self, settings: ModelSettings, width: int, kept: int = 0) -> None:
        model = settings.model(width)
        model.state.reserve(1)
        rows = Rows(np.zeros(2, np.int32), np.zeros(2), np.zeros((2, width)), np.zeros(2, bool))  # waiting and newest
        progress, place, ring = np.zeros(2, PROGRESS), np.zeros(1, PLACE), np.zeros((kept, 1 + width))
        ranges = np.zeros((1, width), RANGE)
        self.__setstate__((model, rows, policy_of(settings), progress, ranges, place, ring))

    def latest(self) -> list[list[float]]:
        """Oldest first, each with its time before its values."""
        *_, place, ring = self._state
        learned = int(place["learned"][0])
        return list(np.roll(ring[:learned], -learned, axis=0).tolist())

    def __getstate__(self) -> tuple[Any, ...]:
        return self._state

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        model, rows, *others = self._state = state
        scores = Scores.blank(rows)
        waiting, newest, both = (
            (Rows._make(each[part] for each in rows), Scores._make(each[part] for each in scores))
            for part in (np.s_[:1], np.s_[1:], np.s_[:])
        )
        runs = [model.bind(*part) for part in (waiting, newest, both)]
        calls = pin((score_row, learn_row), runs, Desk(waiting[0], *newest, *others))
        self.score, self.learn = (_taking_rows(call, rows.values[1]) for call in calls)


def _taking_rows(call: Call, buffer: Floats) -> Call:
    if len(buffer) == 1:
        return call
    put = partial(Struct(f"{len(buffer)}d").pack_into, buffer.data, 0)

    def put_and_call(row: tuple[float, ...], time: float) -> object:
        put(*row)
        return call(row[0], time)

    return put_and_call
