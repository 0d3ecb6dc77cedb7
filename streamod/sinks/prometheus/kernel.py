"""The latest band and the recent peak score of each series."""

import numpy as np

from streamod.core.arrays import Ids, Records
from streamod.jit.compile import scanning_kernel

LATEST = np.dtype(
    [
        ("score", "f8"),
        ("expected", "f8"),
        ("lower", "f8"),
        ("upper", "f8"),
        ("peak", "f8"),  # of the current period
        ("previous_peak", "f8"),
        ("scored", "?"),
    ],
    align=True,
)


@scanning_kernel
def note_verdicts(slots: Ids, verdicts: Records, latest: Records) -> None:
    for i, slot in enumerate(slots):
        verdict, row = verdicts[i], latest[slot]
        if not np.isnan(verdict["score"]):
            row["score"], row["peak"], row["scored"] = verdict["score"], max(row["peak"], verdict["score"]), True
            row["expected"], row["lower"], row["upper"] = verdict["expected"], verdict["lower"], verdict["upper"]
