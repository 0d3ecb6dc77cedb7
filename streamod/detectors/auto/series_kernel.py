"""All that `auto` keeps of a series. Its numbers are in a unit of its own, a power of two near its first values."""

import math
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.extremes_kernel import EXTREMES, set_weights, start_extremes
from streamod.detectors.auto.forecast_kernel import FORECAST
from streamod.detectors.auto.jobs_kernel import JOBS
from streamod.detectors.auto.noise_kernel import NOISE
from streamod.detectors.auto.outliers_kernel import OUTLIERS, start_outliers
from streamod.detectors.auto.stuck_kernel import STUCK
from streamod.detectors.seasonality.numbers_kernel import HOUR, LARGEST
from streamod.detectors.seasonality.seasonality_kernel import SEASONALITY, start_seasonality
from streamod.jit.compile import step

START_UP_SAMPLES = 4  # they only set the level, since the first readings of a process are often wild

NONE, UNREPORTED, EXPECTED, REPORTED = range(4)  # the phases of an excursion

EXCURSION = np.dtype(
    [
        ("baseline", "f8"),  # where the series would be without it
        ("start", "f8"),
        ("held_since", "f8"),
        ("width", "f8"),  # of the band that it left
        ("size", "f4"),  # its greatest distance from the baseline
        ("mean_offset", "f4"),  # its mean distance from the baseline
        ("baseline_change", "f4"),  # since it began
        ("allowed_size", "f4"),  # by a job or a habit
        ("allowed_length", "f4"),
        ("length", "f4"),  # seconds
        ("samples", "f4"),  # since `held_since`
        ("phase", "u1"),
        ("side", "u1"),
        ("place", "u1"),  # in the memory of past excursions
        ("back", "u1"),  # samples in a row
        ("kind", "u1"),  # of the evidence that reported it
        ("odd", "?"),  # whether it has left the usual band
        ("hidden", "?"),  # whether `min_deviation` has kept it from the user so far
        ("accepted", "?"),  # whether the seasonal baseline has moved with it
        ("padding", "u4"),  # named, so that a copy has the same bytes
    ],
    align=True,
)
SERIES = np.dtype(
    [
        ("count", "f8"),
        ("clock", "f8"),
        ("born", "f8"),
        ("previous", "f8"),
        ("unit", "f8"),  # 0 while every value has been 0
        ("interval", "f8"),  # between samples, as a rule
        ("slow_mean", "f8"),  # of about 50 samples; unlike the forecast, it does not jump after a fault
        ("seasonal_level", "f8"),  # where in the seasonal range the series is, or would be without its excursion
        ("seasonal_offset", "f8"),  # how far outside that range it has been lately
        ("usual_level", "f8"),  # moved only by the season and by a steady trend
        ("utc_offset", "f4"),
        ("patterns", "i2"),  # the most that the baseline has known at once
        ("outlying", "i2"),  # errors in a row that were too large to learn; negative for falls
        ("forecast", FORECAST),
        ("stuck", STUCK),
        ("excursion", EXCURSION),
        ("outliers", OUTLIERS),
        ("noise", NOISE),
        ("extremes", EXTREMES),
        ("season", SEASONALITY),
        ("jobs", JOBS),
    ],
    align=True,
)


class Sample(NamedTuple):
    """A sample beside its forecast."""

    time: float
    value: float
    forecast: float
    scale: float  # the mean size of an error at this level and hour
    residual: float  # the error in units of that
    least: float  # a smaller error is no evidence of anything, for rounding or for a long wait
    wait: float  # since the last sample, in usual intervals


@step
def unit_for(value: float) -> float:
    return math.ldexp(1.0, max(-1000, min(1000, math.frexp(value)[1]))) if value else 0.0


@step
def start(series: Record, time: float, utc_offset: float, value: float) -> None:
    if series["count"] and time > series["clock"]:
        series["interval"] = time - series["clock"]
    series["clock"] = time = max(time, series["clock"]) if series["count"] else time
    series["count"] += 1
    if series["count"] < START_UP_SAMPLES:
        return
    series["born"], series["utc_offset"], series["unit"] = time, utc_offset, unit_for(value)
    series["interval"] = max(series["interval"], 1e-6)
    series["previous"] = series["usual_level"] = series["slow_mean"] = series["forecast"]["level"] = value = value / (
        series["unit"] or 1.0
    )
    series["noise"]["hour_factor"], series["noise"]["hour"] = 1.0, np.floor((time + utc_offset) / HOUR) % 24
    start_outliers(series["outliers"], time)
    start_extremes(series["extremes"], time, value)
    set_weights(series["extremes"], series["interval"])
    start_seasonality(series["season"], time + utc_offset, value)


@step
def is_out_of_range(series: Record) -> bool:
    """Whether the series has moved for good to where its unit no longer fits, so that it must start again."""
    level = max(abs(series["slow_mean"]), abs(series["previous"]))
    return bool(abs(series["slow_mean"]) > 0.5 * LARGEST or (series["previous"] and level < 1e5 / LARGEST))
