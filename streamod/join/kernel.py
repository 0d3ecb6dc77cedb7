"""A merge join: each feature of a group has a queue of samples, and rows are made from the queues' heads."""

import numpy as np

from streamod.core.arrays import Floats, Ids, Record, Records
from streamod.jit.compile import scanning_kernel, step

# Queues are linked lists in one pool of nodes. Node 0 stands for none, and its `next` starts the list of free nodes.
NODE = np.dtype([("time", "f8"), ("value", "f8"), ("arrived", "f8"), ("next", "i4")], align=True)
QUEUE = np.dtype([("clock", "f8"), ("head", "i4"), ("tail", "i4"), ("seen", "?")], align=True)
GROUP = np.dtype(
    [
        ("interval", "f8"),  # between the samples of its fastest feature
        ("latest", "f8"),  # the time of the sample that came last
        ("given_up_to", "f8"),  # the time of the last row that went out before it was whole
        ("lateness", "f8"),  # extra seconds to wait, learned from samples that missed their row
        ("filled", "i4"),  # queues that are not empty
        ("members", "i4"),
        ("in_step", "?"),  # whether its features have been seen to share a timestamp
    ],
    align=True,
)
TOTALS = np.dtype([("top", "i8"), ("waiting", "i8"), ("rows", "i8"), ("cells", "i8")])
ROW = np.dtype([("time", "f8"), ("position", "i8"), ("slot", "i4")], align=True)
CELL = np.dtype([("value", "f8"), ("row", "i4"), ("feature", "i4")])

_NEIGHBOURS = 0.6  # samples further apart than this share of the interval belong to different rows
_SLOWING = 1.15  # the most that the interval grows in one step, so that a missed sample barely moves it
_JITTER = 0.5  # seconds by which arrival times may scatter however fast they come
_SHORTEST_WAIT = 2.0
_WIDEST_WHOLE_ROW = 62  # a bit for each feature; wider rows go through the queues
_LONGEST_LATENESS = 600.0


@step
def _note_time(group: Record, queue: Record, time: float, now: float, has_other_samples: bool) -> None:
    elapsed = time - queue["clock"]
    if queue["seen"] and 0 < elapsed != group["interval"]:  # storing it again would make each sample wait for the last
        group["interval"] = min(elapsed, _SLOWING * group["interval"]) if group["interval"] else elapsed
    if time == group["latest"] and (elapsed or not queue["seen"]) and has_other_samples:
        group["in_step"] = True
    if now and time <= group["given_up_to"]:
        group["lateness"] = min(2 * group["lateness"] + _SHORTEST_WAIT, _LONGEST_LATENESS)
    queue["clock"] = max(queue["clock"], time) if queue["seen"] else time
    queue["seen"], group["latest"] = True, time


@step
def _push(group: Record, queue: Record, pool: Records, totals: Record, time: float, value: float, now: float) -> None:
    index = pool[0]["next"]
    if index:
        pool[0]["next"] = pool[index]["next"]
    else:
        totals["top"] += 1
        index = totals["top"]
    node = pool[index]
    node["time"], node["value"], node["arrived"], node["next"] = time, value, now, 0
    if queue["head"]:
        pool[queue["tail"]]["next"] = index
    else:
        queue["head"] = index
        group["filled"] += 1
    queue["tail"] = index
    totals["waiting"] += 1


@step
def _head_times(queues: Records, slot: int, pool: Records) -> tuple[float, float]:
    first, last = np.inf, -np.inf
    for feature in range(queues.shape[1]):
        head = queues[slot, feature]["head"]
        if head:
            first, last = min(first, pool[head]["time"]), max(last, pool[head]["time"])
    return first, last


@step
def _row_end(group: Record, queues: Records, slot: int, pool: Records, first: float, align: float) -> float:
    """The time of the last head that is linked to the first by a chain of near neighbours."""
    near = _NEIGHBOURS * group["interval"] if group["interval"] else np.inf
    if not group["in_step"]:
        near = max(near, _JITTER)
    end, before = first, -np.inf
    while end > before:
        before = end
        for feature in range(queues.shape[1]):
            head = queues[slot, feature]["head"]
            if head and end < pool[head]["time"] <= min(end + near, first + align):
                end = pool[head]["time"]
    return end


@step
def _write_cell(cell: Record, row: int, feature: int, value: float) -> None:
    cell["value"], cell["row"], cell["feature"] = value, row, feature


@step
def _write_row(rows: Records, totals: Record, time: float, position: int, slot: int) -> None:
    row = rows[totals["rows"]]
    row["time"], row["position"], row["slot"] = time, position, slot
    totals["rows"] += 1


@step
def _is_whole_row(slots: Ids, features: Ids, times: Floats, first: int, width: int) -> bool:
    """Whether the next samples are all of one group's features at one time, as in a row of a table.

    Such a row skips the queues, which takes 13 ns a sample against 29.
    """
    if first + width > len(slots) or width > _WIDEST_WHOLE_ROW:
        return False
    met, alike = 0, True
    for i in range(np.uint64(first), np.uint64(first + width)):
        met |= 1 << features[i]
        alike &= (slots[i] == slots[first]) & (times[i] == times[first])
    return alike and met == (1 << width) - 1


@step
def _pop_row(
    group: Record, queues: Records, slot: int, pool: Records, totals: Record, end: float, cells: Records
) -> None:
    for feature in range(queues.shape[1]):
        queue = queues[slot, feature]
        head = queue["head"]
        if head and pool[head]["time"] <= end:
            _write_cell(cells[totals["cells"]], totals["rows"], feature, pool[head]["value"])
            queue["head"], pool[head]["next"], pool[0]["next"] = pool[head]["next"], pool[0]["next"], head
            group["filled"] -= queue["head"] == 0
            totals["cells"] += 1
            totals["waiting"] -= 1


@step
def _waited_enough(group: Record, queues: Records, slot: int, pool: Records, now: float, align: float) -> bool:
    timeout = max(group["interval"], _SHORTEST_WAIT, align if align < np.inf else 0.0) + group["lateness"]
    for feature in range(queues.shape[1]):
        head = queues[slot, feature]["head"]
        if head and (now == np.inf or 0 < pool[head]["arrived"] < now - timeout):
            return True
    return False


@scanning_kernel
def join(
    slots: Ids,
    features: Ids,
    times: Floats,
    values: Floats,
    now: float,
    align: float,
    most_waiting: int,
    groups: Records,
    queues: Records,
    pool: Records,
    all_totals: Records,
    rows: Records,
    cells: Records,
) -> None:
    """Queues each sample, and writes out the rows that can no longer change.

    A feature of -1 carries no sample: it asks that the group give up on rows that have waited too long by `now`.
    """
    totals = all_totals[0]
    totals["rows"] = totals["cells"] = 0
    i, width = -1, queues.shape[1]
    while i + 1 < len(slots):
        i, slot = i + 1, slots[i + 1]
        group, is_flush = groups[slot], features[i] < 0
        if not (is_flush or group["filled"]) and _is_whole_row(slots, features, times, i, width):  # it need not queue
            size, number, time = totals["cells"], totals["rows"], times[i]
            for each in range(width):
                at = np.uint64(i + each)  # unsigned indices need no test
                _note_time(group, queues[np.uint32(slot), np.uint32(features[at])], time, now, each > 0)
                _write_cell(cells[np.uint64(size + each)], number, features[at], values[at])
            i, totals["cells"] = i + width - 1, size + width
            _write_row(rows, totals, time, i, slot)
            continue
        if not is_flush:
            _note_time(group, queues[slot, features[i]], times[i], now, group["filled"] > 0)
            _push(group, queues[slot, features[i]], pool, totals, times[i], values[i], now)
        while group["filled"]:
            forced = totals["waiting"] > most_waiting or (
                is_flush and _waited_enough(group, queues, slot, pool, now, align)
            )
            if group["filled"] < queues.shape[1] and not forced:
                break
            first, end = _head_times(queues, slot, pool)
            if end > first:
                if not (forced or group["interval"] or align < np.inf):
                    break  # one more sample will tell how far apart rows are
                end = _row_end(group, queues, slot, pool, first, align)
            if group["filled"] < queues.shape[1]:
                group["given_up_to"] = end
            _pop_row(group, queues, slot, pool, totals, end, cells)
            _write_row(rows, totals, end, i, slot)


@scanning_kernel
def spread_cells(cells: Records, table: Floats) -> None:
    for i in range(len(cells)):
        table[cells[i]["row"], cells[i]["feature"]] = cells[i]["value"]
