"""Counter resets that only OTLP's start times show, since the new total has already passed the old one."""

import numpy as np

from streamod.core.arrays import Floats, Ids, Records
from streamod.kernels.compile import scanning_kernel

START_TIME = np.dtype([("start", "f8"), ("time", "f8"), ("reset_at", "f8")])


@scanning_kernel
def note_starts(ids: Ids, times: Floats, starts: Floats, table: Records) -> None:
    """Sets a series' `reset_at` to the time of its latest point whose start differs from the one before."""
    for i, row in enumerate(ids):
        if row >= 0 and times[i] > table[row]["time"]:
            series = table[row]
            if series["time"] and starts[i] != series["start"]:
                series["reset_at"] = times[i]
            series["start"], series["time"] = starts[i], times[i]
