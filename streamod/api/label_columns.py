"""The detector, name and labels of each row of scores, as pandas categories."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from streamod.core.arrays import Indices
from streamod.core.series import Series
from streamod.sinks.score_table import OTHER_LABELS, ScoreTable, labels_of

NO_SLOT = -1


class LabelColumns:
    """Works out each series' texts once, and keeps them for as long as the same series come."""

    def __init__(self, detector: str) -> None:
        self._detector = detector
        self._present = b""
        self._columns: dict[str, tuple[pd.CategoricalDtype, NDArray[Any]]] = {}  # with a code for each slot

    def of(self, slots: Indices, keys: list[bytes], is_one_series: bool) -> dict[str, pd.Categorical]:
        """With `is_one_series`, a row with no slot is known to be of that series too."""
        present = np.zeros(len(keys) + 1, bool)  # the last stands for NO_SLOT
        is_alike = len(keys) == 1 and (is_one_series or slots.min(initial=0) != NO_SLOT)
        present[0 if is_alike else slots] = True
        if present.tobytes() != self._present:
            self._describe(np.flatnonzero(present[:-1]), keys)
            self._present = present.tobytes()
        return {
            name: pd.Categorical.from_codes(
                np.full(len(slots), codes[0]) if is_alike or name == "detector" else codes.take(slots),
                dtype=kinds,
                validate=False,
            )
            for name, (kinds, codes) in self._columns.items()
        }

    def _describe(self, present: Indices, keys: list[bytes]) -> None:
        series = [Series.from_key(keys[slot]) for slot in present.tolist()]
        self._columns = {"detector": (pd.CategoricalDtype([self._detector]), np.zeros(1, np.int8))}
        for name, texts in ScoreTable(labels_of(series)).texts(series).items():
            if name != OTHER_LABELS or any(texts):
                kinds = sorted({text for text in texts if text is not None})
                code_of = dict(zip([None, *kinds], range(-1, len(kinds)), strict=True))
                codes = np.full(len(keys) + 1, -1, np.min_scalar_type(-2 - len(kinds)))  # as narrow as pandas wants
                codes[present] = list(map(code_of.get, texts))
                self._columns[name] = pd.CategoricalDtype(pd.Index(kinds, dtype="str")), codes
