"""Scores each sample against its band, then learns from it. The package's docstring lists the steps."""

import numpy as np

from streamod.core.arrays import Flags, Floats, Ids, Record, Records
from streamod.core.scores import HIGHEST_SCORE
from streamod.detectors.auto.band_kernel import (
    drift_band,
    held_band,
    job_band,
    usual_band,
    with_run_test,
    write_verdict,
)
from streamod.detectors.auto.drift_kernel import drift_origin, min_deviation_at, note_drift
from streamod.detectors.auto.extremes_kernel import learn_extremes
from streamod.detectors.auto.forecast_kernel import learn_error, learn_move, predicted
from streamod.detectors.auto.frozen_kernel import frozen_band
from streamod.detectors.auto.jobs_kernel import JUMP, is_overdue, note_error
from streamod.detectors.auto.level_shift_kernel import (
    HOLDING,
    MISSING,
    NORMAL,
    REBASED,
    SHIFTED,
    advance_hold,
    held_width,
    start_hold,
    update_hold,
)
from streamod.detectors.auto.memory_kernel import DAY, HOUR, LARGEST_VALUE, LARGEST_WIDTH, LONG_MEAN, clipped, sign_of
from streamod.detectors.auto.noise_kernel import (
    FIRST_ERRORS,
    STEPS_OF_RESOLUTION,
    error_scale,
    learn_noise,
    learn_resolution,
    tail_width,
    trusted_resolution,
)
from streamod.detectors.auto.run_test_kernel import learn_run_test
from streamod.detectors.auto.series_kernel import START_UP_SAMPLES, roll_over_hour, rounding_at, start, usual_interval
from streamod.detectors.auto.tolerance_kernel import note_early_spike
from streamod.detectors.auto.usual_level_kernel import is_reset, plan_season, seasonal_level, with_return
from streamod.jit.compile import scanning_kernel, step

LATE = 1.5  # the band widens when a sample comes after this many usual intervals
GAP = 2.5  # after this many usual intervals, samples count as missing
LONG_GAP = 3.0  # a gap of this many times GAP ends the run test's run
OUTLIER = 2.0  # times the 90% quantile of errors; the forecast takes no more from one sample
REBASED_NOISE = 0.15  # share of a level shift that is tolerated as noise, since the new level's noise is unknown
FIRST_HOLD = 50  # samples needed before a baseline is held; earlier anomalies are part of starting up
FAULTY_AFTER = 3  # samples of a fault, after which its errors are not learned as noise


@step
def _advance(series: Record, time: float, utc_offset: float) -> tuple[float, float]:
    """Advances a series to `time`. Returns the change that trend and season predict, and the gap's size or 0."""
    forecast, seasonality = series["forecast"], series["rhythm"]
    elapsed, interval = time - series["clock"], usual_interval(series)
    gap = elapsed / (GAP * interval) if elapsed > max(1.0, GAP * interval) else 0.0
    if utc_offset != series["utc_offset"]:  # the season treats a change of clocks as a missing hour
        gap, series["utc_offset"], series["jumps"]["awaited"] = max(gap, LONG_GAP, HOUR / interval), utc_offset, 0.0
    advance = clipped(seasonality["slope"] * min(elapsed, HOUR) + forecast["drift"] * elapsed, LARGEST_VALUE)
    forecast["level"] = clipped(forecast["level"] + advance, LARGEST_VALUE)
    # Samples with no real time between them count a second each, or a hold would never end.
    advance_hold(series["departure"], min(elapsed, GAP * interval) if elapsed > 0.01 else 1.0, advance)
    return advance, gap


@step
def _least_error(series: Record, time: float, width: float, rounding: float) -> float:
    """Returns the size below which an error is no evidence of any kind, not even of volatility."""
    jumps, level_shift = series["jumps"], series["departure"]
    least = max(rounding, STEPS_OF_RESOLUTION * trusted_resolution(series["noise"], time - series["born"]))
    if level_shift["phase"] == REBASED:  # the forecast still follows the old level's season
        least = max(least, level_shift["width"], REBASED_NOISE * abs(level_shift["shift"]))
    if jumps["excuse"] > width:
        least = max(least, jumps["excuse"])
    return least


@step
def _waiting_error(series: Record, time: float, width: float, gap: float) -> float:
    """Returns the error that is tolerated after a late sample, which grows with the wait."""
    elapsed, interval = time - series["clock"], usual_interval(series)
    if elapsed > max(1.0, LATE * interval):
        gap = max(gap, elapsed / (LATE * interval))
    return min(width * gap, LARGEST_WIDTH)


@step
def _learn(
    series: Record, time: float, value: float, error: float, scale: float, advance: float, gap: float, restart: bool
) -> None:
    """Updates the forecast, noise and extremes. With `restart`, the forecast moves to the series' present level."""
    forecast, noise, extremes, level_shift = series["forecast"], series["noise"], series["records"], series["departure"]
    jumps, elapsed, interval = series["jumps"], time - series["clock"], usual_interval(series)
    count, move, rounding = series["count"] - START_UP_SAMPLES + 1, value - series["previous"], rounding_at(value)
    share, known = 1 / count, count > FIRST_ERRORS
    bound = max(OUTLIER * scale * noise["q90"], rounding) if known else np.inf
    if restart:
        forecast["level"] += error - clipped(error, 0.5 * bound)
        error = clipped(error, 0.5 * bound)
    if abs(move) > rounding:
        learn_resolution(noise, abs(move))
    if gap <= 2 and level_shift["phase"] != HOLDING:  # a held baseline follows the trend, so faults stay out of it
        learn_move(forecast, forecast["drift"] * elapsed + clipped(move - advance, 2 * bound), elapsed, share)
    learn_error(forecast, error, bound, 1 / scale, share)
    faulty = level_shift["phase"] == HOLDING and level_shift["samples"] >= FAULTY_AFTER
    # A nightly job is no part of the noise, and would widen the band for the whole day.
    job = bound < abs(error) < jumps["excuse"] and jumps["share"] < 0.3 and jumps["excuse"] > 4 * bound
    learn_noise(noise, error, scale, count, interval, faulty or job)
    learn_extremes(extremes, value, error, interval, share)
    peaks = series["rhythm"]["extremes"]
    for side in range(2):
        peaks[side] = max(peaks[side], sign_of(side) * extremes["signals"][LONG_MEAN])
    if elapsed > 0:
        series["interval"] += max(share, 1 / 32) * ((min(elapsed, 4 * interval) if known else elapsed) - interval)
    series["clock"], series["previous"] = time, value
    series["count"] += 1


@step
def _observe(
    series: Record,
    time: float,
    utc_offset: float,
    value: float,
    season: Record,
    memory: Record,
    min_deviation: Floats,
    verdict: Record,
) -> float:
    """Scores and learns one sample, and returns the seasonal part of the expected value."""
    noise, jumps, level_shift = series["noise"], series["jumps"], series["departure"]
    extremes, run_test, drift = series["records"], series["sag"], series["creep"]
    advance, gap = _advance(series, time, utc_offset)
    second = max(0.0, time + utc_offset - series["rhythm"]["hour"] * HOUR)

    # Forecast the value, and measure the residual against the noise.
    prediction = predicted(series["forecast"])
    error, rounding = value - prediction, rounding_at(prediction)
    scale = max(error_scale(noise), 0.1 * rounding)
    width = tail_width(noise, scale)
    # Build the band from the tolerances and from each kind of evidence.
    least_drop = _least_error(series, time, width, rounding)
    least = max(least_drop, _waiting_error(series, time, width, gap))
    floor = max(least, jumps["habit"], jumps["excuse"])
    band = usual_band(series, value, prediction, width, floor, least, usual_interval(series))
    usual = seasonal_level(season, second)
    band = with_return(band, season, usual, value, prediction, width)
    near_baseline = level_shift["phase"] != NORMAL and abs(value - level_shift["home"]) <= held_width(level_shift)
    hour, age = series["rhythm"]["hour"], time - series["born"]
    jumped_out = abs(error) > width and not band[1] <= value <= band[2]
    if jumped_out and not near_baseline and is_reset(memory, hour, age, value, prediction, width):
        level_shift["phase"], level_shift["home"], level_shift["width"], near_baseline = REBASED, value, width, True
    # A jump back to where the series was before it moved is the end of a long fault, not a new one.
    held = level_shift["phase"] == HOLDING or (
        near_baseline and (abs(error) > width or not band[1] <= value <= band[2])
    )
    overdue = not held and is_overdue(jumps, error, second)
    usual_lower = band[1]
    origin = np.nan if held or overdue else drift_origin(drift, extremes, time, value, min_deviation)
    if held:
        band = held_band(level_shift, value)
    elif overdue:
        band = job_band(jumps, prediction)
    elif not np.isnan(origin):
        band = drift_band(origin, min_deviation_at(origin, min_deviation), value)
    elif gap < LONG_GAP:
        band = with_return(with_run_test(band, run_test, value, least_drop), season, usual, value, prediction, width)
    write_verdict(verdict, value, band)
    verdict["raw"] = clipped(error / scale, HIGHEST_SCORE)

    # Learn from the sample, then start, continue or end the hold on the baseline.
    if not gap and series["count"] >= START_UP_SAMPLES + FIRST_ERRORS:
        note_error(jumps, error, abs(error) > max(JUMP * scale * noise["q90"], rounding), second)
    restart = gap > 0 or (held and near_baseline and abs(value - level_shift["home"]) < abs(error))
    count = series["count"] - START_UP_SAMPLES + 1
    learn_run_test(run_test, value, prediction, least_drop, count, usual_interval(series), held, gap >= LONG_GAP)
    _learn(series, time, value, error, scale, advance, gap, restart)
    if held:
        update_hold(level_shift, extremes, value, series["forecast"]["level"], near_baseline)
        if level_shift["phase"] == REBASED and abs(level_shift["shift"]) > min_deviation_at(
            level_shift["home"], min_deviation
        ):
            drift["until"][level_shift["side"]] = 0.0  # this move has been reported
    elif verdict["score"] > 1 and not overdue and level_shift["steady"] and series["count"] > FIRST_HOLD:
        start_hold(level_shift, value, verdict)
        # The run test's limit is already near the noise.
        if value < band[1] and value >= usual_lower and np.isnan(origin):
            level_shift["width"] = band[0] - band[1]
        note_drift(drift, extremes, time, value, verdict, min_deviation_at(verdict["expected"], min_deviation))
        if time - series["born"] < DAY:
            note_early_spike(jumps, error)
    level_shift["steady"] = verdict["score"] <= 1 or held
    undisturbed = not held and level_shift["shift"] == 0
    if undisturbed and SHIFTED <= band[3] < MISSING and (value - band[0]) * (band[0] - usual) > 0:
        return usual + clipped(band[0] - usual, width)  # the expected value has followed part of the shift
    return usual + (band[0] - prediction if overdue else 0.0)


@scanning_kernel
def score_and_learn(
    slots: Ids,
    times: Floats,
    values: Floats,
    learn: Flags,
    utc_offsets: Floats,
    min_deviation: Floats,
    all_series: Records,
    memories: Records,
    seasons: Records,
    scratch_series: Records,
    scratch_memory: Records,
    scratch_season: Records,
    ranked: Floats,
    verdicts: Records,
    seasonal: Floats,
) -> None:
    """Scores a batch. `ranked` is a sorting buffer. A sample that must not be learned runs on the scratch rows."""
    for i, slot in enumerate(slots):
        series, memory, season = all_series[slot], memories[slot], seasons[slot]
        time, value = clipped(times[i], 1e15), clipped(values[i, 0], LARGEST_VALUE)
        if not learn[i]:
            if series["count"] > START_UP_SAMPLES and not 0 <= time - series["clock"] <= GAP * series["interval"]:
                write_verdict(verdicts[i], value, frozen_band(series, memory, time, utc_offsets[i], value))
                continue
            scratch_series[0] = series
            series = scratch_series[0]
        if series["count"] < START_UP_SAMPLES:
            start(series, time, utc_offsets[i], value)
            continue
        time = max(time, series["clock"])
        if time + utc_offsets[i] >= (series["rhythm"]["hour"] + 1) * HOUR:
            if not learn[i]:
                scratch_memory[0] = memory
                memory, season = scratch_memory[0], scratch_season[0]
            roll_over_hour(series, memory, time, int(np.floor((time + utc_offsets[i]) / HOUR)), ranked)
            plan_season(season, memory, series["rhythm"]["hour"], series["interval"] > 0.75 * HOUR, ranked)
        seasonal[i, 0] = _observe(series, time, utc_offsets[i], value, season, memory, min_deviation, verdicts[i])
