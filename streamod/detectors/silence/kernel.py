"""Finds the samples that end a gap in their series."""

import numpy as np

from streamod.core.arrays import Floats, Ids, Record, Records
from streamod.jit.activity_kernel import note_sample
from streamod.jit.compile import scanning_kernel, step

PULSE = np.dtype(
    [
        ("clock", "f8"),
        ("pause", "f8"),
        ("patience", "f8"),  # how long a gap may be; infinite until that is known
        ("heard_at", "f8"),
        ("count", "i8"),
        ("source", "i2"),
        ("seen", "?"),
        ("firing", "?"),
        ("excused", "?"),  # its next gap is the time in which nobody listened
    ],
    align=True,
)
# The last two series that a source has spoken of.
VOICE = np.dtype([("time", "f8"), ("other_time", "f8"), ("slot", "i8")])
GAP = np.dtype(
    [
        ("row", "i8"),
        ("since", "f8"),
        ("patience", "f8"),
        ("pause", "f8"),
        ("source_time", "f8"),  # of the source's sample before this one
        ("other_time", "f8"),  # of its last sample of any other series
        ("firing", "?"),
    ],
    align=True,
)
PAUSES = 5
SHORTEST_PATIENCE = 60.0
SAMPLES_TO_LEARN = 10


@step
def _patience(pulse: Record, after: float) -> float:
    if after > 0:
        return after
    return max(PAUSES * float(pulse["pause"]), SHORTEST_PATIENCE) if pulse["count"] >= SAMPLES_TO_LEARN else np.inf


@scanning_kernel
def find_gaps(
    slots: Ids, times: Floats, source: int, now: float, after: float, pulses: Records, voices: Records, gaps: Records
) -> int:
    """Fills in `gaps`, and returns how many there are. With `after` at 0, each series' own pauses set its patience."""
    voice, count = voices[source], 0
    for i, slot in enumerate(slots):
        pulse = pulses[slot]
        if slot != voice["slot"]:
            voice["other_time"], voice["slot"] = voice["time"], slot
        if pulse["firing"] or (
            pulse["seen"] and not pulse["excused"] and times[i] - pulse["clock"] > pulse["patience"]
        ):
            gap = gaps[count]
            gap["row"], gap["since"], gap["patience"] = i, pulse["clock"], pulse["patience"]
            gap["pause"], gap["firing"] = pulse["pause"], pulse["firing"]
            gap["source_time"], gap["other_time"] = voice["time"], voice["other_time"]
            count += 1
        pulse["count"] += not pulse["seen"] or times[i] > pulse["clock"]
        note_sample(pulse, times[i])
        pulse["patience"], pulse["heard_at"] = _patience(pulse, after), now
        pulse["source"], pulse["firing"], pulse["excused"], voice["time"] = source, False, False, times[i]
    return count
