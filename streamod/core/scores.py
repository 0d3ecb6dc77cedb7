"""What a model is given, and what it answers."""

from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Flags, Floats, Ids, Records

HIGHEST_SCORE = 1e6  # a deviation from a constant is infinitely odd, which JSON cannot say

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
_NO_VERDICT = np.array([(np.nan, np.nan, np.nan, np.nan, np.nan, 0)], VERDICT)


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
        tables = np.empty((3, *rows.values.shape))  # one allocation, since `score_one` pays for this on every row
        tables.fill(np.nan)
        return cls(_NO_VERDICT.repeat(len(rows.slots)), tables[0], tables[1], tables[2])
