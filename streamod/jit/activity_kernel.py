"""When each series was last heard from, and how long its pauses usually are."""

import numpy as np

from streamod.core.arrays import Floats, Ids, Record, Records
from streamod.jit.compile import scanning_kernel, step

ACTIVITY = np.dtype(
    [("clock", "f8"), ("pause", "f8"), ("heard_at", "f8"), ("source", "i2"), ("seen", "?"), ("stale", "?")], align=True
)
_DECAY = 0.02  # a long pause is remembered for some dozens of samples
_MAX_GROWTH = 2.0  # one outage at most doubles the usual pause


@step
def note_sample(activity: Record, time: float) -> None:
    elapsed, pause = time - activity["clock"], activity["pause"]
    if not activity["seen"]:
        activity["clock"], activity["seen"] = time, True
    elif elapsed > 0:
        activity["clock"] = time
        if pause == 0:
            activity["pause"] = elapsed
        elif elapsed > pause:
            activity["pause"] = min(elapsed, _MAX_GROWTH * pause)
        else:
            activity["pause"] = pause + _DECAY * (elapsed - pause)


@scanning_kernel
def note_arrivals(ids: Ids, times: Floats, source: int, now: float, activities: Records) -> None:
    for i, row in enumerate(ids):
        activity = activities[row]
        note_sample(activity, times[i])
        activity["heard_at"], activity["source"], activity["stale"] = now, source, False
