"""Lays out verdicts and their times as a table holds them."""

import math

import numpy as np

from streamod.core.arrays import Floats, Indices, Records
from streamod.jit.compile import scanning_kernel

NOT_A_TIME = np.iinfo(np.int64).min


@scanning_kernel
def split_verdicts(
    verdicts: Records, score: Floats, expected: Floats, lower: Floats, upper: Floats, raw: Floats
) -> None:
    """In one pass, where NumPy would make one for each field."""
    for i in range(len(verdicts)):
        verdict = verdicts[i]
        score[i], expected[i], raw[i] = verdict["score"], verdict["expected"], verdict["raw"]
        lower[i], upper[i] = verdict["lower"], verdict["upper"]


@scanning_kernel
def to_microseconds(seconds: Floats, microseconds: Indices) -> None:
    """The two may be the same memory."""
    for i in range(len(seconds)):
        microseconds[i] = NOT_A_TIME if math.isnan(seconds[i]) else np.int64(np.rint(seconds[i] * 1e6))
