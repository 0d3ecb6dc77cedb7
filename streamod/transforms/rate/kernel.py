"""Counters into rates."""

import numpy as np

from streamod.core.arrays import Flags, Floats, Ids, Record, Records
from streamod.jit.compile import scanning_kernel, step

# The intake keeps these for exported series too, and sets `chosen` on those that are counters.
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
def to_rates(ids: Ids, times: Floats, values: Floats, matched: Flags, counters: Records) -> None:
    """Overwrites each matched counter with its rate."""
    for i, row in enumerate(ids):
        if matched[row]:
            values[i] = next_rate(counters[row], times[i], values[i])
