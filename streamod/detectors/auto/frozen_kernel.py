"""The band of a model that no longer learns, at times too far from its last sample for a forecast."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.band_kernel import Band
from streamod.detectors.auto.extremes_kernel import block_statistics
from streamod.detectors.auto.level_shift_kernel import NEW_EXTREME, ODD_HOUR
from streamod.detectors.auto.memory_kernel import (
    DOWN,
    HOUR,
    KEPT_HOURS,
    LARGEST_WIDTH,
    UNSEEN,
    UP,
    VALUE,
    WEEK_HOURS,
    clipped,
    from_bfloat16,
    ring_index,
)
from streamod.detectors.auto.noise_kernel import STEPS_OF_RESOLUTION, tail_width
from streamod.detectors.auto.series_kernel import rounding_at
from streamod.detectors.auto.tolerance_kernel import SEASONAL_MARGIN
from streamod.jit.compile import step

FROZEN_DAYS = 3  # with fewer, the hour of day is not considered


@step
def frozen_band(series: Record, memory: Record, time: float, utc_offset: float, value: float) -> Band:
    """Returns the range seen at about this hour of the day, or else the whole range seen, widened by the noise."""
    extremes, noise, last_hour = series["records"], series["noise"], series["rhythm"]["hour"]
    now, ago = last_hour % KEPT_HOURS, (last_hour - int(np.floor((time + utc_offset) / HOUR))) % 24
    high, low, jump, hours = -np.inf, np.inf, 0.0, 0
    for same_hour in range(ago, WEEK_HOURS, 24):
        for back in range(max(1, same_hour - 1), same_hour + 2):
            place = ring_index(now, back)
            if memory["hour_kind"][place] != UNSEEN:
                level = memory["origin"] + from_bfloat16(memory["hour_level"][place]) * memory["unit"]
                high, low, hours = max(high, level), min(low, level), hours + 1
                jump = max(jump, from_bfloat16(memory["hour_error"][place]) * memory["unit"])
    width = tail_width(noise, noise["usual"])
    if hours >= 3 * FROZEN_DAYS - 2:
        width, reason = max(width, SEASONAL_MARGIN * jump) + 0.25 * (high - low), ODD_HOUR
    else:
        high, low = extremes["extremes"][VALUE, UP], -extremes["extremes"][VALUE, DOWN]
        if extremes["blocks"]:
            high = max(high, block_statistics(memory, VALUE, UP, extremes["blocks"])[0])
            low = min(low, -block_statistics(memory, VALUE, DOWN, extremes["blocks"])[0])
        width, reason = max(0.5 * width, 0.25 * (high - low)), NEW_EXTREME
    width = max(width, STEPS_OF_RESOLUTION * noise["resolution"], rounding_at(high))
    grown = clipped(series["forecast"]["drift"] * (time - series["clock"]), LARGEST_WIDTH)
    high, low = high + max(0.0, 1.2 * grown), low + min(0.0, 1.2 * grown)
    expected = 0.5 * high + 0.5 * low
    return expected, low - width, high + width, reason + (value < expected)
