"""Collects verdicts, and lays them out as a pandas table with the columns of the `scores` sink."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pandas as pd
from pandas.api.internals import create_dataframe_from_blocks  # type: ignore[import-not-found]

from streamod.api.label_columns import NO_SLOT
from streamod.api.score_frame_kernel import split_verdicts, to_microseconds
from streamod.core.arrays import Floats, Indices
from streamod.core.report import Scored
from streamod.sinks.score_table import NUMBER_COLUMNS

_UTC = pd.DatetimeTZDtype("us", "UTC")

Texts = dict[str, pd.Categorical]


class ScoreFrame:
    def __init__(self, room: int) -> None:
        self._size = 0
        self._noted_times: list[tuple[Indices, Floats]] = []
        self._numbers = np.empty((len(NUMBER_COLUMNS), room))
        self._slots, self._times, self._origins = np.empty(room, np.int64), np.empty(room), np.empty(room, np.int64)

    def add(self, scored: Scored, origins: Indices) -> None:
        place = slice(self._size, self._size + len(origins))
        self._size = place.stop
        self._slots[place], self._times[place], self._origins[place] = scored.slots, scored.times, origins
        columns = dict(zip(NUMBER_COLUMNS, self._numbers[:, place], strict=True))
        columns.pop("value")[:] = scored.values
        split_verdicts(scored.verdicts, **columns)

    def note_times(self, rows: Indices, times: Floats) -> None:
        """For rows of the input that may get no score."""
        self._noted_times.append((rows, times))

    def rows(self) -> tuple[Indices, Indices, Floats]:
        """Views of the origins, slots and times so far."""
        return self._origins[: self._size], self._slots[: self._size], self._times[: self._size]

    def frame(self, index: pd.Index, every_row: bool, texts: Callable[[Indices], Texts]) -> pd.DataFrame:
        """In the order of the input. With `every_row`, those of its rows that have no score are kept too."""
        (origins, slots, times), numbers = self.rows(), self._numbers[:, : self._size]
        if not (origins[1:] > origins[:-1]).all():
            every_row = every_row and np.bincount(origins).max() == 1
            if (not every_row or len(origins) == len(index)) and (origins[1:] < origins[:-1]).any():
                order = np.argsort(origins, kind="stable")
                origins, slots, times, numbers = origins[order], slots[order], times[order], numbers.take(order, axis=1)
        if not every_row:
            index = index.take(origins)
        elif len(origins) < len(index):
            scored, size = (slots, times, numbers), len(index)
            slots, times, numbers = np.full(size, NO_SLOT), np.empty(size), np.full((len(numbers), size), np.nan)
            slots[origins], times[origins], numbers[:, origins] = scored
            for rows, noted in self._noted_times:
                times[rows] = noted
        return _table(index, _timestamps(times), texts(slots), numbers)


def _table(index: pd.Index, times: pd.api.extensions.ExtensionArray, texts: Texts, numbers: Floats) -> pd.DataFrame:
    """Built from blocks, since the constructor's checks take longer than scoring a few hundred rows."""
    others = [times, *texts.values()]
    columns, places = _header(*texts), np.arange(len(others) + len(numbers))
    blocks = [*zip(others, places[:, None], strict=False), (numbers, places[len(others) :])]
    # A view each, so that naming the axes of one result names those of no other table.
    table: pd.DataFrame = create_dataframe_from_blocks(blocks, index.view(), columns.view())
    return table


@lru_cache(16)
def _header(*texts: str) -> pd.Index:
    return pd.Index(["time", *texts, *NUMBER_COLUMNS])


def _timestamps(times: Floats) -> pd.api.extensions.ExtensionArray:
    """In the memory of `times`, since fresh pages cost more than the conversion."""
    microseconds = times.view(np.int64)
    to_microseconds(times, microseconds)
    return pd.array(microseconds, dtype=_UTC, copy=False)
