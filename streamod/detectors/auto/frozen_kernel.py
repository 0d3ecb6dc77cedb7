"""The band of a model that no longer learns, at times too far from its last sample for a forecast."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.band_kernel import RECORD, SEASONAL, Band
from streamod.detectors.auto.extremes_kernel import KEPT_BLOCKS, VALUE, origin_of
from streamod.detectors.auto.jobs_kernel import KEPT, job_allows
from streamod.detectors.auto.noise_kernel import least_error, scale_of_hour
from streamod.detectors.auto.outliers_kernel import SINGLE
from streamod.detectors.seasonality.calendar_kernel import KEPT_HOURS
from streamod.detectors.seasonality.numbers_kernel import DAY, DOWN, HOUR, LARGEST, UP, clipped, unpack
from streamod.jit.compile import step

FROZEN_DAYS = 3  # with fewer, the hour of day is not considered
FROZEN_MARGIN = 0.25  # of the range


@step
def _extreme(extremes: Record, side: int) -> float:
    top = extremes["peaks"][VALUE, side]
    for block in range(min(extremes["blocks"], KEPT_BLOCKS)):
        top = max(top, origin_of(extremes, VALUE, side) + unpack(extremes["kept"][VALUE, side, block]))
    return float(top)


@step
def frozen_band(series: Record, time: float, utc_offset: float) -> Band:
    """The levels seen at about this hour of the day, or else all values seen, widened by the noise."""
    calendar, cycle, tails = series["season"]["calendar"], series["season"]["cycle"], series["outliers"]["tails"]
    hour, high, low, hours = int(np.floor((time + utc_offset) / HOUR)), -np.inf, np.inf, 0
    for like_hour in range(hour % 24, KEPT_HOURS, 24):
        for place in range(like_hour - 1, like_hour + 2):
            level = calendar["origin"] + unpack(calendar["means"][place % KEPT_HOURS])
            if not np.isnan(level):
                high, low, hours = max(high, level), min(low, level), hours + 1
    by_hour = hours >= 3 * FROZEN_DAYS - 2 and not cycle["period"]
    if not by_hour:
        high = max(_extreme(series["extremes"], UP), series["previous"])
        low = min(-_extreme(series["extremes"], DOWN), series["previous"])
    noise = scale_of_hour(series["noise"], high, hour % 24) * max(
        tails[SINGLE, UP]["limit"], tails[SINGLE, DOWN]["limit"]
    )
    width = noise + FROZEN_MARGIN * (high - low) if by_hour else max(0.5 * noise, FROZEN_MARGIN * (high - low))
    for place in range(KEPT * by_hour):
        job = series["jobs"]["past"][place]
        after = (time - job["start"] + HOUR) % DAY
        if job["runs"] >= 3 and (job["period"] % DAY or after < 2 * HOUR + job["length"]):
            width = max(width, job_allows(job)[0])
    width = max(width, least_error(series["noise"], high, 0.0))
    grown = clipped((1 + FROZEN_MARGIN) * series["forecast"]["drift"] * (time - series["clock"]), LARGEST)
    high, low = high + max(0.0, grown), low + min(0.0, grown)
    return Band(0.5 * (high + low), low - width, high + width, SEASONAL if by_hour else RECORD)
