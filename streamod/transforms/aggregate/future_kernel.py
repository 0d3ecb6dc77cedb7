"""Tells a gap in the data from future timestamps, within one timeline.

A timeline holds back a sample whose time jumps ahead. After a long jump, the samples that land near it wait behind it:
they are its followers, and together they are a run. Each follower is a vote for a gap, and each sample that continues
from before the jump is a vote against. The engine's intake catches jumps of hours in one series; this catches a sender
whose clock is a few windows fast, before it closes the windows of the others in its group.
"""

import numpy as np

from streamod.core.arrays import Record, Records
from streamod.jit.compile import step

RUN = np.dtype(
    [
        ("reach", "i8"),  # microseconds from the held sample to its latest follower
        ("first", "i4"),
        ("last", "i4"),
        ("size", "i4"),
        ("lead", "i4"),  # the followers, less the samples that contradicted them
        ("confirmed", "?"),
    ],
    align=True,
)
# Runs are linked lists in one pool. Node 0 stands for none, and its `next` starts the list of free nodes.
FOLLOWER = np.dtype([("time", "f8"), ("value", "f8"), ("series", "i4"), ("next", "i4")])


@step
def contradicts(line: Record, held: int, time: int) -> bool:
    """Whether a sample of this time is in a window that is open, and that the held sample would close."""
    return bool(line["open"] <= time // line["every"] < (held - line["lateness"]) // line["every"])


@step
def follows(line: Record, run: Record, held: int, time: int) -> bool:
    """Whether a sample of this time joins the run. One that is a window further on confirms the jump instead."""
    every, lateness = line["every"], line["lateness"]
    in_time = time // every >= (held + run["reach"] - lateness) // every
    return bool(held > line["clock"] + every + lateness and in_time and time < held + every)


@step
def add_follower(run: Record, pool: Records, series: int, stamp: float, value: float, reach: int) -> None:
    index = pool[0]["next"]
    node = pool[index]
    pool[0]["next"] = node["next"]
    node["time"], node["value"], node["series"], node["next"] = stamp, value, series, 0
    if run["size"]:
        pool[run["last"]]["next"] = index
    else:
        run["first"] = index
    run["last"], run["size"], run["lead"] = index, run["size"] + 1, run["lead"] + 1
    run["reach"] = max(run["reach"], reach)


@step
def end_run(line: Record, run: Record, pool: Records) -> None:
    """Drops the held sample and of all its followers."""
    if run["size"]:
        pool[run["last"]]["next"], pool[0]["next"] = pool[0]["next"], run["first"]
    run["size"] = run["lead"] = run["reach"] = 0
    line["holding"] = run["confirmed"] = False


@step
def hold_next(line: Record, run: Record, pool: Records) -> None:
    """The held sample has been taken, so its first follower is next."""
    if not run["size"]:
        end_run(line, run, pool)
        return
    index = run["first"]
    node = pool[index]
    line["held_series"], line["held_time"], line["held_value"] = node["series"], node["time"], node["value"]
    run["first"], run["size"] = node["next"], run["size"] - 1
    node["next"], pool[0]["next"] = pool[0]["next"], index
