"""The baseline at a sample's time, and the sample's residual from it."""

import numpy as np

from streamod.core.arrays import Floats, Record
from streamod.detectors.auto.extremes_kernel import MEAN, RESIDUAL, VOLATILITY
from streamod.detectors.auto.forecast_kernel import move_forecast, predicted, restart_forecast
from streamod.detectors.auto.jobs_kernel import move_timetable
from streamod.detectors.auto.noise_kernel import (
    forget_noise,
    least_error,
    relative_error,
    scale_at,
    step_error,
    turn_noise_hour,
)
from streamod.detectors.auto.outliers_kernel import largest_usual_error, start_outliers, usual_error
from streamod.detectors.auto.series_kernel import EXPECTED, Sample
from streamod.detectors.seasonality.numbers_kernel import HOUR, LARGEST, UP, clipped, sign_of
from streamod.detectors.seasonality.seasonality_kernel import advance_seasonality, change_clocks, pattern_count
from streamod.jit.compile import step

LATE = 1.5  # usual intervals between two samples, beyond which the band widens
GAP = 2.5  # and beyond which samples are missing
PROFILE_ERROR = 0.02  # of the level's span
NEAR = 0.7  # of the band's width; a value within this of a usual level is at that level


@step
def _follow_season(series: Record, elapsed: float) -> float:
    """Returns the seasonal change. A step may come early or late, so the level moves only when its range makes it."""
    season, excursion, before = series["season"], series["excursion"], series["seasonal_level"]
    if not excursion["phase"] or not season["seasonal"]:
        level = predicted(series["forecast"]) - series["seasonal_offset"]
        series["seasonal_level"] = max(season["low"], min(season["high"], level))
        series["seasonal_offset"] += min(0.25, series["interval"] * (1 / HOUR)) * (level - series["seasonal_level"])
    else:
        level = before + season["change"] + season["slope"] * min(elapsed, HOUR)
        series["seasonal_level"] = max(season["low"], min(season["high"], level))
    return float(series["seasonal_level"] - before) if season["seasonal"] else 0.0


@step
def advance_baseline(series: Record, time: float, utc_offset: float, holiday: bool, work: Floats) -> float:
    """Returns the wait for this sample, in usual intervals, or 0 if it is on time."""
    season, excursion, interval = series["season"], series["excursion"], series["interval"]
    elapsed = time - series["clock"]
    wait = elapsed / interval if elapsed > max(1.0, LATE * interval) else 0.0
    if utc_offset != series["utc_offset"]:  # to a daily pattern, a change of clocks is a missing hour
        change_clocks(season, utc_offset - series["utc_offset"])
        move_timetable(series["jobs"], utc_offset - series["utc_offset"])
        wait, series["utc_offset"] = max(wait, 2 * GAP, HOUR / interval), utc_offset
    hour = season["calendar"]["hour"]
    advance_seasonality(season, time, utc_offset, holiday, interval, work)
    if season["calendar"]["hour"] != hour:
        turn_noise_hour(series["noise"], season["calendar"]["hour"] % 24)
    drift = clipped(series["forecast"]["drift"] * elapsed, LARGEST)
    if series["forecast"]["drift"]:  # past days say nothing of the level of a series that only ever grows
        season["seasonal"], season["change"] = False, 0.0
    if season["change"] and pattern_count(season) > series["patterns"]:  # until now, the pattern passed for noise
        series["patterns"] = pattern_count(season)
        forget_noise(series["noise"])
        start_outliers(series["outliers"], time)
    move_forecast(series["forecast"], season["change"] + drift)
    series["slow_mean"] += season["change"] + (drift or season["slope"] * min(elapsed, HOUR))
    change = _follow_season(series, elapsed)
    change = drift or change
    in_season = season["seasonal"] and not (excursion["phase"] or drift)
    series["usual_level"] = series["seasonal_level"] if in_season else series["usual_level"] + change
    excursion["baseline"] = max(excursion["baseline"] + change, -np.inf if series["noise"]["signed"] else 0.0)
    excursion["baseline_change"] += change
    return wait


@step
def noise_level(series: Record, forecast: float) -> float:
    """The level that sets the noise. A fault that lifts the forecast must not widen the band as it goes."""
    season = series["season"]
    usual = max(season["low"], min(season["high"], forecast)) if season["seasonal"] else series["slow_mean"]
    return float(min(usual, forecast))


@step
def compare(series: Record, time: float, value: float, wait: float) -> Sample:
    noise, forecast = series["noise"], predicted(series["forecast"])
    if forecast < 0 and not noise["signed"]:
        move_forecast(series["forecast"], -forecast)
        forecast = 0.0
    scale, least = scale_at(noise, noise_level(series, forecast)), least_error(noise, forecast, time - series["born"])
    if series["season"]["seasonal"]:  # a profile is never exact, even where there is no noise
        least = max(
            least,
            PROFILE_ERROR * series["extremes"]["span"]
            + step_error(noise, series["season"]["change"], value - forecast),
        )
    if wait > LATE:  # the longer the wait, the further the series may have moved
        least = max(least, scale * largest_usual_error(series["outliers"]) * wait / LATE)
    return Sample(time, value, forecast, scale, relative_error(noise, forecast, value - forecast) / scale, least, wait)


@step
def usual_level_reached(series: Record, sample: Sample) -> float:
    """A usual level that the value has jumped to while the forecast was elsewhere, or else NaN.

    That is how a seasonal step comes, and how a shift ends, whether or not it was reported.
    """
    season, excursion, value = series["season"], series["excursion"], sample.value
    if abs(sample.residual) < 1.5 * usual_error(series["outliers"]):
        return np.nan
    level, other = season["level"], season["other_level"]
    if series["forecast"]["drift"]:
        level = other = np.inf
    elif not season["known"] and not season["seasonal"]:
        level, other = series["noise"]["mean_level"], series["usual_level"]
    elif not season["slope"] and not season["holiday"]:  # beside a step, which may come early or late
        for edge in (season["low"], season["high"]):
            other = edge if abs(value - edge) < abs(value - other) else other
    if season["holiday"]:  # anything between a Sunday and a working day
        level = max(min(level, other), min(value, max(level, other)))
    elif abs(value - other) < abs(value - level):
        level = other
    remembered = excursion["phase"] >= EXPECTED or (excursion["phase"] and sample.time - excursion["start"] < HOUR)
    ends_excursion = remembered and abs(value - excursion["baseline"]) < abs(value - level)
    level = excursion["baseline"] if ends_excursion else level
    reach = NEAR * series["outliers"]["light_limit"][int(value < sample.forecast)]
    distance = abs(sample.forecast - level)
    if abs(value - level) >= 0.75 * abs(value - sample.forecast):
        return np.nan
    scale = scale_at(series["noise"], level)
    near = max(reach * scale, least_error(series["noise"], level, 0.0) if distance > 4 * sample.least else 0.0)
    if ends_excursion:
        near = max(near, min(2 * near, 0.25 * excursion["size"]))
    return float(level) if abs(value - level) <= near and distance > NEAR * reach * min(sample.scale, scale) else np.nan


@step
def reset_means(series: Record, level: float) -> None:
    """The level that the series has just left must not linger in them."""
    extremes = series["extremes"]
    signals, mean = extremes["signals"], level
    if extremes["span"]:
        mean = extremes["centre"] + clipped(level - extremes["centre"], 0.5 * extremes["span"])
    for side in range(2):
        signals[MEAN, side], signals[RESIDUAL, side] = sign_of(side) * mean, min(signals[RESIDUAL, side], 0.0)
    signals[VOLATILITY, UP] = min(signals[VOLATILITY, UP], series["noise"]["usual"])
    series["slow_mean"], series["outliers"]["last_offset"] = level, 0.0


@step
def restart(series: Record, level: float) -> None:
    restart_forecast(series["forecast"], level)
    series["outlying"] = 0
