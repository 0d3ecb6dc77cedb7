"""Widens a frozen model's band to its whole training range, since `auto` itself keeps only one week of hours."""

import numpy as np

from streamod.core.arrays import Floats, Indices, Records, State
from streamod.core.scores import Rows
from streamod.core.stored import Stateful, Stored

_WEEK = 7 * 86400.0
_MARGIN = 0.25  # of the range, for values that are as ordinary but did not happen to come
_LARGEST = 1e300


class TrainedRange(Stateful):
    """The lowest and highest training value of each series at each hour of the day."""

    def __init__(self) -> None:
        self.state = State(seen=bool, span=(np.float64, (2,)), low=(np.float64, (24,)), high=(np.float64, (24,)))

    def stored(self) -> Stored:
        return {"state": self.state}

    def apply(self, rows: Rows, utc_offsets: Floats, verdicts: Records) -> None:
        """Notes the rows that are learned, and widens the band of the others to take in the range."""
        self.state.reserve(int(rows.slots.max(initial=0)) + 1)
        hours = ((rows.times + utc_offsets) // 3600 % 24).astype(np.int64)
        values, span = rows.values[:, 0].clip(-_LARGEST, _LARGEST), self.state["span"]
        if rows.learn.any():
            self._learn(Rows._make(each[rows.learn] for each in rows), hours[rows.learn], values[rows.learn])
        low, high = self.state["low"][rows.slots, hours], self.state["high"][rows.slots, hours]
        at = np.flatnonzero(~rows.learn & (span[rows.slots, 1] - span[rows.slots, 0] > _WEEK) & (low <= high))
        margin, expected = _MARGIN * (high[at] - low[at]), verdicts["expected"][at]
        verdicts["lower"][at] = lower = np.minimum(verdicts["lower"][at], low[at] - margin)
        verdicts["upper"][at] = upper = np.maximum(verdicts["upper"][at], high[at] + margin)
        with np.errstate(all="ignore"):
            score = (values[at] - expected) / (np.where(values[at] > expected, upper, lower) - expected)
        verdicts["score"][at] = np.where(score < verdicts["score"][at], np.abs(score), verdicts["score"][at])

    def _learn(self, rows: Rows, hours: Indices, values: Floats) -> None:
        state = self.state
        new = np.unique(rows.slots[~state["seen"][rows.slots]])
        state["seen"][new], state["span"][new] = True, (np.inf, -np.inf)
        state["low"][new], state["high"][new] = np.inf, -np.inf
        np.minimum.at(state["span"][:, 0], rows.slots, rows.times)
        np.maximum.at(state["span"][:, 1], rows.slots, rows.times)
        np.minimum.at(state["low"], (rows.slots, hours), values)
        np.maximum.at(state["high"], (rows.slots, hours), values)
