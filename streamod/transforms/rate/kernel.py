"""Counters into rates."""

import numpy as np

from streamod.core.arrays import Floats, Ids, Record, Records
from streamod.jit.compile import scanning_kernel, step

COUNTER = np.dtype([("time", "f8"), ("total", "f8"), ("chosen", "?"), ("seen", "?")], align=True)


@step
def rate_between(start: float, before: float, end: float, after: float) -> float:
    return (after - before) / (end - start) if after >= before else np.nan


@step
def next_rate(counter: Record, time: float, total: float) -> float:
    """The increase per second: NaN at first, across a reset, or if the sample is no later than the last."""
    if counter["seen"] and time <= counter["time"]:
        return np.nan
    rate = rate_between(counter["time"], counter["total"], time, total) if counter["seen"] else np.nan
    counter["time"], counter["total"], counter["seen"] = time, total, True
    return rate


@scanning_kernel
def to_rates(ids: Ids, times: Floats, values: Floats, counters: Records) -> None:
    """Overwrites each chosen counter with its rate."""
    for i, row in enumerate(ids):
        if counters[row]["chosen"]:
            values[i] = next_rate(counters[row], times[i], values[i])
