"""Rows that a `Monitor` keeps from one table for the next."""

from dataclasses import replace

import numpy as np
import pandas as pd

from streamod.core.arrays import Indices
from streamod.core.batch import Samples
from streamod.core.series import Series


class HeldRows:
    """They are kept as samples, since reading them again would count their faults twice. They can be pickled."""

    def __init__(self, frame: pd.DataFrame, samples: Samples, rows: Indices) -> None:
        self.count, self._frame = len(rows), frame.iloc[rows]
        self._times, self._values, self._prints = samples.times[rows], samples.values[rows], samples.row_prints[rows]
        self._columns: list[int] = samples.column_prints.tolist()
        held, columns = np.nonzero(np.isfinite(self._values))
        cells = zip(held.tolist(), samples.column_prints[columns].tolist(), strict=True)
        self._series = dict(zip(cells, samples.identify(rows[held], columns), strict=True))

    def before(self, frame: pd.DataFrame, samples: Samples) -> tuple[pd.DataFrame, Samples]:
        """The next table and its samples, with these rows in front."""
        own = samples.column_prints.tolist() if len(frame) else []
        prints = own + [each for each in self._columns if each not in own]
        values = np.full((self.count + len(frame), len(prints)), np.nan)
        values[: self.count, list(map(prints.index, self._columns))] = self._values
        values[self.count :, : len(own)] = samples.values

        def identify(rows: Indices, columns: Indices) -> list[Series]:
            is_new = rows >= self.count
            new = iter(samples.identify(rows[is_new] - self.count, columns[is_new]))
            cells = zip(rows.tolist(), columns.tolist(), strict=True)
            return [next(new) if row >= self.count else self._series[row, prints[column]] for row, column in cells]

        return pd.concat([self._frame, frame]) if len(frame) else self._frame, replace(
            samples,
            times=np.concatenate([self._times, samples.times]),
            values=values,
            row_prints=np.concatenate([self._prints, samples.row_prints]),
            column_prints=np.array(prints, np.uint64),
            identify=identify,
        )
