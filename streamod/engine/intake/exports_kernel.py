"""Resends, markers and samples that are out of order, among those of Prometheus and OTLP.

A sample that is older than its series' newest is new if it falls in a gap, and otherwise a resend. The gaps of all
series share one ring, in which those of a series are linked by serial number, the newest first.
"""

from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Flags, Floats, Ids, Record, Records
from streamod.core.batch import GONE, STARTED
from streamod.jit.compile import scanning_kernel, step
from streamod.transforms.rate.kernel import next_rate, rate_between

EXPORT = np.dtype(
    [
        ("first_time", "f8"),
        ("clock", "f8"),
        ("traits", "i4"),
        ("seen", "u2"),  # how many samples, up to _SAMPLES_TO_LEARN
        ("gone", "?"),  # its last sample was a stale marker
    ],
    align=True,
)
ORDER = np.dtype(
    [("newest", "f8"), ("started", "f8"), ("gap", "i8"), ("step", "f4"), ("waiting", "?"), ("kind", "i1")], align=True
)
ONCE, EVERY_TIME = 1, 2  # kinds: how often a sample counts. A series of kind 0 is no export.
GAP = np.dtype([("start", "f8"), ("end", "f8"), ("total", "f8"), ("older", "i8")])  # `total` is the value at `start`
MOST_GAPS = 500_000
_MOST_SEARCHED = 1000
_SKIPPED = 1.5  # steps; a longer pause has room for another sample
_STEP_GROWTH = 1.05
_SAMPLES_TO_LEARN = 8  # samples, in which the step is not yet known
_BACKLOG_AGE = 30.0


class Tables(NamedTuple):
    exports: Records
    counters: Records
    orders: Records
    gaps: Records
    serial: Records  # one number: that of the newest gap


@scanning_kernel
def find_early(ids: Ids, times: Floats, values: Floats, now: float, orders: Records, early: Flags) -> None:
    """Marks the samples of a backlog that may have overtaken others, and all of their series that follow."""
    for i, row in enumerate(ids):
        order = orders[row]
        if order["kind"] != ONCE:
            continue
        elapsed, usual = times[i] - order["newest"], order["step"]
        if elapsed > 0 and values[i] != STARTED:
            order["waiting"] |= usual > 0 and elapsed > _SKIPPED * usual and times[i] < now - _BACKLOG_AGE
            if order["newest"]:
                order["step"] = min(elapsed, usual * _STEP_GROWTH) if usual else elapsed
            order["newest"] = times[i]
        early[i] = order["waiting"]


@step
def _has_room(row: int, start: float, end: float, tables: Tables) -> bool:
    return bool(tables.exports[row]["seen"] < _SAMPLES_TO_LEARN or end - start > _SKIPPED * tables.orders[row]["step"])


@step
def _note_gap(row: int, start: float, end: float, total: float, tables: Tables) -> None:
    if _has_room(row, start, end, tables):
        tables.serial[0] += 1
        order, gap = tables.orders[row], tables.gaps[tables.serial[0] % MOST_GAPS]
        gap["start"], gap["end"], gap["total"], gap["older"] = start, end, total, order["gap"]
        order["gap"] = tables.serial[0]


@step
def _gap_at(time: float, order: Record, tables: Tables) -> int:
    """The place in the ring of the gap that holds this time, or -1."""
    serial = order["gap"]
    for _ in range(_MOST_SEARCHED):
        if serial <= max(tables.serial[0] - MOST_GAPS, 0):
            break
        gap = tables.gaps[serial % MOST_GAPS]
        if gap["start"] < time < gap["end"]:
            return int(serial % MOST_GAPS)
        serial = gap["older"]
    return -1


@scanning_kernel
def screen(ids: Ids, times: Floats, values: Floats, history: bool, tables: Tables) -> tuple[int, int, int]:
    """Overwrites markers and resends with NaN, and counters with their rates.

    Returns the counts of markers and resends, and the position of the first resend.
    """
    markers = resends = first_resend = 0
    for i, row in enumerate(ids):
        export, counter, time, value = tables.exports[row], tables.counters[row], times[i], values[i]
        kind, rate = tables.orders[row]["kind"], np.nan
        if not kind:
            continue
        fill_gaps = kind == ONCE and not history
        if value == GONE:
            export["gone"] |= not export["seen"] or time >= export["clock"]
            value, markers = np.nan, markers + 1
        elif value == STARTED:  # it takes effect with the next sample, which may never pass the intake
            tables.orders[row]["started"], value, markers = time, np.nan, markers + 1
        elif not export["seen"] or time > export["clock"]:
            if not export["seen"]:
                export["first_time"] = time
            elif fill_gaps:
                _note_gap(row, export["clock"], time, counter["total"], tables)
            export["clock"], export["gone"], export["seen"] = time, False, min(export["seen"] + 1, _SAMPLES_TO_LEARN)
            if counter["chosen"]:
                if counter["seen"] and counter["time"] < tables.orders[row]["started"] < time:
                    counter["time"], counter["total"] = tables.orders[row]["started"], 0.0
                rate = next_rate(counter, time, value)
        elif fill_gaps and time < export["first_time"]:
            _note_gap(row, time, export["first_time"], value, tables)
            export["first_time"] = time
        elif fill_gaps and _gap_at(time, tables.orders[row], tables) >= 0:
            gap = tables.gaps[_gap_at(time, tables.orders[row], tables)]
            start, total = gap["start"], gap["total"]
            rate, gap["start"], gap["total"] = rate_between(start, total, time, value), time, value
            _note_gap(row, start, time, total, tables)
        elif kind == ONCE:
            first_resend = first_resend if resends else i
            value, resends = np.nan, resends + 1
        values[i] = rate if counter["chosen"] else value
    return markers, resends, first_resend
