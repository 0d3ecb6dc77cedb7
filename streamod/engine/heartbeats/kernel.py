"""Notes when each sender was heard from, and learns how long its gaps may be."""

import numpy as np

from streamod.core.arrays import Floats, Ids, Record, Records
from streamod.core.batch import GONE
from streamod.jit.compile import scanning_kernel, step

GAPS_KEPT = 24
GAPS_TO_LEARN = 9
SENDER = np.dtype(
    [
        ("heard_at", "f8"),  # by the wall clock, as are all but `clock`
        ("failed_at", "f8"),  # when `up` was last 0
        ("beat_at", "f8"),  # when its last report began
        ("clock", "f8"),  # the time in that report
        ("since", "f8"),  # its start, or the end of its last outage
        ("busy_since", "f8"),
        ("waited", "f8"),  # for how much of its silence streamod was listening
        ("counted_to", "f8"),
        ("usual_timeout", "f8"),
        ("longest_break", "f8"),
        ("breaks", "i4"),
        ("count", "i8"),  # of gaps
        ("source", "i4"),  # the slot of the source that last carried it
        ("group", "i4"),  # the slot of its host, workload or server; 0 if it has none
        ("kind", "u1"),
        ("status", "u1"),
        ("held", "?"),  # whether what it belongs to is silent too
        ("wait_restarted", "?"),  # whether its wait began again when that came back
    ],
    align=True,
)
GAPS = np.dtype([("arrivals", "f4", GAPS_KEPT), ("times", "f4", GAPS_KEPT)])
# Its status. Nothing is expected of the last two until they are heard again; only an irregular one's gap is learned.
WATCHED, FIRING, IRREGULAR, STALE = 1, 2, 0, 3
# A series' link is its sender's slot times four, plus what a sample of it proves.
IGNORED, ALIVE, ALIVE_UNLESS_ZERO = 1, 2, 3

INTERVALS = 5  # how many reports may go missing
SAME_REPORT = 0.15  # seconds; no multiple of a common interval
BUSY_GAP = 6.0
BREAK_SHARE = 0.25  # an outage this long, beside the time for which it had reported, may be its working hours


@step
def _note_gap(sender: Record, gaps: Record, gap: float, elapsed: float) -> None:
    place = sender["count"] % GAPS_KEPT
    gaps["arrivals"][place], gaps["times"][place] = gap, elapsed
    sender["count"] += 1
    total = longest = 0.0
    for each in gaps["arrivals"]:
        total, longest = total + each, max(longest, each)
    sender["usual_timeout"] = max(INTERVALS * total / min(sender["count"], GAPS_KEPT), 2 * longest)


@step
def _note_report(sender: Record, gaps: Record, time: float, now: float, after: float) -> None:
    gap, run = now - sender["beat_at"], sender["beat_at"] - sender["since"]
    was_expected = sender["status"] != IRREGULAR and sender["count"] >= GAPS_TO_LEARN
    if gap > BUSY_GAP:
        sender["busy_since"] = now
    if not sender["since"]:
        sender["since"] = sender["busy_since"] = now
    elif was_expected and gap > max(after, sender["usual_timeout"]):
        sender["since"] = now
        if gap > BREAK_SHARE * run:
            sender["breaks"], sender["longest_break"] = sender["breaks"] + 1, max(sender["longest_break"], gap)
    else:
        _note_gap(sender, gaps, gap, abs(time - sender["clock"]))
        if BREAK_SHARE * run > sender["longest_break"]:
            sender["breaks"], sender["longest_break"] = 0, 0.0
    sender["beat_at"], sender["clock"] = now, time


@scanning_kernel
def note_heartbeats(
    links: Ids,
    times: Floats,
    values: Floats,
    source: int,
    now: float,
    after: float,
    learn: bool,
    senders: Records,
    gaps: Records,
) -> int:
    """Returns how many senders were firing. Only a sender's first sample in the batch changes its state."""
    returned = 0
    for i, link in enumerate(links):
        slot, proves = link >> 2 or source, link & 3
        is_noted = senders[slot]["heard_at"] == now and senders[slot]["source"] == source
        if is_noted or proves == IGNORED or values[i] == GONE:
            continue
        failed, carried = proves == ALIVE_UNLESS_ZERO and values[i] == 0, slot == source
        while slot:  # the target, its group, the source, and that one's server
            sender = senders[slot]
            if failed and not carried:
                sender["failed_at"] = now
            elif sender["heard_at"] != now:
                if learn and now - sender["beat_at"] >= SAME_REPORT and times[i] != sender["clock"]:
                    _note_report(sender, gaps[slot], times[i], now, after)
                returned += sender["status"] == FIRING
                sender["heard_at"], sender["counted_to"], sender["waited"] = now, now, 0.0
                sender["source"], sender["status"], sender["held"], sender["wait_restarted"] = (
                    source,
                    WATCHED,
                    False,
                    False,
                )
            slot = sender["group"] or (0 if carried else source)
            carried |= slot == source
    return returned
