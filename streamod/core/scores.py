"""What a model is given, and what it answers."""

from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Flags, Floats, Ids, Records

HIGHEST_SCORE = 1e6  # a departure from a constant is infinitely odd, which JSON cannot say

VERDICT = np.dtype(
    [
        ("score", "f8"),  # above 1 is anomalous; NaN while the model cannot judge
        ("expected", "f8"),  # this and the band are NaN for a row of several features
        ("lower", "f8"),
        ("upper", "f8"),
        ("raw", "f8"),  # the method's own statistic
        ("reason", "i8"),  # which of the model's `reasons` fits best
    ]
)


class Rows(NamedTuple):
    """Observations in arrival order, of any mix of series."""

    slots: Ids  # the row of the model's state that each belongs to
    times: Floats  # Unix seconds; they may repeat or step back
    values: Floats  # rows × features; finite, but NaN for a feature that is missing from a row of several
    learn: Flags  # whether to learn the row once it is scored


class Scores(NamedTuple):
    verdicts: Records  # a VERDICT for each row
    usual: Floats  # rows × features: what each feature was expected to be
    blame: Floats  # rows × features: the higher, the more that feature is at fault
    seasonal: Floats  # rows × features: the part of each expectation that depends on the time alone; NaN if unknown

    @classmethod
    def blank(cls, rows: Rows) -> "Scores":
        """All NaN, for a kernel to fill in."""
        verdicts = np.full(len(rows.slots) * VERDICT.itemsize // 8, np.nan).view(VERDICT)
        verdicts["reason"] = 0
        return cls(verdicts, *(np.full(rows.values.shape, np.nan) for _ in range(3)))
