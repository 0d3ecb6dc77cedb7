"""What a sample teaches. A fault must not become part of the noise, and a glitch must not become part of anything."""

import numpy as np

from streamod.core.arrays import Floats, Record
from streamod.detectors.auto.band_kernel import Band, is_outside
from streamod.detectors.auto.baseline_kernel import GAP, noise_level, restart
from streamod.detectors.auto.evidence_kernel import judges_season
from streamod.detectors.auto.excursion_kernel import ACCEPT_SECONDS
from streamod.detectors.auto.extremes_kernel import (
    MEAN,
    RESIDUAL,
    VALUE,
    VOLATILITY,
    close_block,
    is_block_over,
    learn_signal,
    set_slow_limits,
    set_weights,
)
from streamod.detectors.auto.forecast_kernel import learn_drift, learn_error
from streamod.detectors.auto.jobs_kernel import AWAITED_AFTER
from streamod.detectors.auto.noise_kernel import (
    FIRST_ERRORS,
    RECENT_WEIGHT,
    ROUNDING,
    fit_level,
    learn_resolution,
    learn_scale,
    learn_step,
    least_error,
    relative_error,
)
from streamod.detectors.auto.outliers_kernel import BATCH, SINGLE, learn_outliers, update_tails, usual_error
from streamod.detectors.auto.series_kernel import START_UP_SAMPLES, Sample
from streamod.detectors.auto.stuck_kernel import is_still, learn_repeat
from streamod.detectors.seasonality.numbers_kernel import DOWN, UP, clipped, sign_of
from streamod.detectors.seasonality.seasonality_kernel import learn_seasonality
from streamod.jit.compile import step

OUTLIER = 2.0  # times the 90% quantile of errors; the forecast takes no more from one sample
RESTART_AFTER = 4  # such errors in a row, after which it starts again from the value
YOUNG_BLOCKS = 12
GLITCH = 2.0  # band widths for each sample of a fault so far; the means and profiles take no more


@step
def _learn_forecast(series: Record, sample: Sample, share: float, leaps: bool) -> None:
    """The moves of a series that `leaps`, in a fault, are no trend."""
    forecast, error, elapsed = series["forecast"], sample.value - sample.forecast, sample.time - series["clock"]
    bound = max(OUTLIER * sample.scale * usual_error(series["outliers"]), ROUNDING * abs(sample.forecast))
    bound = bound if series["noise"]["samples"] >= FIRST_ERRORS else np.inf
    side = int(error > bound) - int(error < -bound)
    series["outlying"] = series["outlying"] + side if series["outlying"] * side > 0 else side
    if sample.wait > GAP or abs(series["outlying"]) >= RESTART_AFTER:
        restart(series, sample.value - clipped(error, 0.25 * bound))
    else:
        learn_error(forecast, clipped(error, bound), sample.scale, share)
    if series["stuck"]["repeats"] > series["stuck"]["moves"]:  # a few moves make no trend
        forecast["drift"] = 0.0
    elif sample.wait <= 2 * GAP and not leaps:
        drift, move = forecast["drift"] * elapsed, sample.value - series["previous"] - series["season"]["change"]
        learn_drift(forecast, drift + clipped(move - drift, 2 * bound), elapsed, share)


@step
def _learn_noise(series: Record, sample: Sample, faulty: bool, odd: bool, apart: bool) -> None:
    """An error that stands `apart`, as a job's does, teaches only the recent scale."""
    noise, outliers, size = series["noise"], series["outliers"], abs(sample.value - sample.forecast)
    cap = sample.scale * max(outliers["tails"][SINGLE, UP]["q99"], outliers["tails"][SINGLE, DOWN]["q99"])
    noise["recent"] += RECENT_WEIGHT * (min(size, max(cap, faulty * noise["last"])) - noise["recent"])
    noise["last"] = size
    if series["season"]["change"] and not faulty:
        learn_step(noise, size, series["season"]["change"])
    if faulty or apart or sample.wait > GAP:
        outliers["last"] = outliers["last_offset"] = 0.0
    else:
        learn_scale(noise, size, cap, noise_level(series, sample.forecast), series["interval"])
        if noise["samples"] > FIRST_ERRORS:
            offset = relative_error(noise, series["slow_mean"], sample.value - series["slow_mean"]) / sample.scale
            young = outliers["blocks"] < YOUNG_BLOCKS  # the peak then moves fast, and one fault would carry it off
            error = clipped(sample.residual, 1.01 * cap / sample.scale) if odd and young else sample.residual
            learn_outliers(outliers, error, offset)
            if int(noise["samples"]) % BATCH == 0:
                update_tails(outliers, sample.time, series["interval"], noise["samples"])
                fit_level(noise)


@step
def _learn_extremes(series: Record, sample: Sample, tame: float, error: float, share: float, work: Floats) -> None:
    extremes, season, time = series["extremes"], series["season"], sample.time
    for side in range(2):
        residual = (season["low"] - tame if side else tame - season["high"]) if season["seasonal"] else 0.0
        learn_signal(extremes, VALUE, side, sign_of(side) * sample.value, share, True)
        learn_signal(extremes, MEAN, side, sign_of(side) * tame, share, True)
        learn_signal(extremes, RESIDUAL, side, residual, share, judges_season(series, side, time, ACCEPT_SECONDS))
        learn_signal(extremes, VOLATILITY, side, sign_of(side) * error, share, True)
    extremes["samples"] += 1
    if is_block_over(extremes, time):
        close_block(extremes, time)
        set_weights(extremes, series["interval"])
        least = least_error(series["noise"], tame, time - series["born"])
        set_slow_limits(extremes, series["noise"]["usual"], least, series["interval"], work)


@step
def learn_sample(
    series: Record, sample: Sample, band: Band, held: bool, expected_jump: bool, job: int, work: Floats
) -> None:
    time, value, interval = sample.time, sample.value, series["interval"]
    elapsed, move, fault_samples = (
        time - series["clock"],
        abs(value - series["previous"]),
        held * series["excursion"]["samples"],
    )
    share = 1 / (series["count"] - START_UP_SAMPLES + 1)  # early on, each mean is a plain average
    _learn_forecast(series, sample, share, held or is_outside(band, value))
    learn_repeat(series["stuck"], move == 0, move > ROUNDING * abs(value), sample.forecast, elapsed)
    _learn_noise(series, sample, held, is_outside(band, value), expected_jump or is_still(series["stuck"]))
    if (
        job >= 0
        and series["jobs"]["past"][job]["streak"] >= AWAITED_AFTER
        and 2 * series["noise"]["resolution"] > abs(series["jobs"]["past"][job]["size"])
    ):
        series["noise"]["resolution"] = series["noise"]["moves"] = 0.0  # that step was the job
    elif move > ROUNDING * abs(value) and job < 0:
        learn_resolution(series["noise"], move)

    tame, error = value, abs(value - sample.forecast)
    if held or is_outside(band, value):
        width = max(band.upper - band.expected, band.expected - band.lower, series["extremes"]["span"])
        reach = GLITCH * width * (1 + fault_samples)
        tame, error = band.expected + clipped(value - band.expected, reach), min(error, reach)
    series["slow_mean"] += (1.0 if sample.wait > GAP else max(share, RECENT_WEIGHT)) * (tame - series["slow_mean"])
    _learn_extremes(series, sample, tame, error, share, work)
    learn_seasonality(series["season"], time, tame, interval, work)

    if elapsed > 0:
        usual = min(elapsed, 4 * interval) if series["noise"]["samples"] > FIRST_ERRORS else elapsed
        series["interval"] = max(1e-6, interval + max(share, RECENT_WEIGHT) * (usual - interval))
    series["clock"], series["previous"] = time, value
    series["count"] += 1
