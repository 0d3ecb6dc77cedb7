"""Scores each sample against its band, then learns it."""

import numpy as np

from streamod.core.arrays import Flags, Floats, Ids, Record, Records
from streamod.core.scores import HIGHEST_SCORE
from streamod.detectors.auto.band_kernel import creep_band, home_band, job_band, usual_band, with_sag, write
from streamod.detectors.auto.drift_kernel import crept_from, least_at, note_creep
from streamod.detectors.auto.extremes_kernel import learn_records
from streamod.detectors.auto.forecast_kernel import learn_error, learn_move, predicted
from streamod.detectors.auto.frozen_kernel import frozen_band
from streamod.detectors.auto.jobs_kernel import JUMP, is_overdue, note_error
from streamod.detectors.auto.level_shift_kernel import (
    AT_HOME,
    AWAY,
    MISSING,
    MOVED,
    SHIFTED,
    follow,
    home_width,
    leave,
    pass_time,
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
from streamod.detectors.auto.run_test_kernel import learn_sag
from streamod.detectors.auto.series_kernel import START_UP_SAMPLES, rounding_at, start, turn_hour, usual_interval
from streamod.detectors.auto.tolerance_kernel import note_early_spike
from streamod.detectors.auto.usual_level_kernel import plan_season, seasonal_level, with_return
from streamod.jit.compile import scanning_kernel, step

LATE = 1.5  # usual intervals between two samples, beyond which the band widens
GAP = 2.5  # and beyond which samples are missing
LONG_GAP = 3.0  # times GAP, beyond which a run of samples is broken
OUTLIER = 2.0  # times the 90% quantile of errors; the forecast takes no more from one sample
MOVED_NOISE = 0.15  # of a shift; the noise at the new level is not known yet
FIRST_HOLD = 50  # samples; what happens before them is part of starting up
FAULTY_AFTER = 3  # samples of a fault, after which its errors are not learned as noise


@step
def _move_on(series: Record, time: float, utc_offset: float) -> tuple[float, float]:
    """Brings a series to `time`. Gives the change that this foretells, and the size of a gap before it, or 0."""
    forecast, rhythm = series["forecast"], series["rhythm"]
    elapsed, interval = time - series["clock"], usual_interval(series)
    gap = elapsed / (GAP * interval) if elapsed > max(1.0, GAP * interval) else 0.0
    if utc_offset != series["utc_offset"]:  # to a daily rhythm, a change of clocks is a missing hour
        gap, series["utc_offset"], series["jumps"]["awaited"] = max(gap, LONG_GAP, HOUR / interval), utc_offset, 0.0
    advance = clipped(rhythm["slope"] * min(elapsed, HOUR) + forecast["drift"] * elapsed, LARGEST_VALUE)
    forecast["level"] = clipped(forecast["level"] + advance, LARGEST_VALUE)
    # Samples with no real time between them count a second each, or a hold would never end.
    pass_time(series["departure"], min(elapsed, GAP * interval) if elapsed > 0.01 else 1.0, advance)
    return advance, gap


@step
def _least_error(series: Record, time: float, width: float, rounding: float) -> float:
    """An error below this is no evidence of anything, not even of unrest."""
    jumps, departure = series["jumps"], series["departure"]
    least = max(rounding, STEPS_OF_RESOLUTION * trusted_resolution(series["noise"], time - series["born"]))
    if departure["phase"] == MOVED:  # the forecast still follows the rhythm of the old level
        least = max(least, departure["width"], MOVED_NOISE * abs(departure["shift"]))
    if jumps["excuse"] > width:
        least = max(least, jumps["excuse"])
    return least


@step
def _waiting_error(series: Record, time: float, width: float, gap: float) -> float:
    """The longer the wait for a sample, the further the series may have moved."""
    elapsed, interval = time - series["clock"], usual_interval(series)
    if elapsed > max(1.0, LATE * interval):
        gap = max(gap, elapsed / (LATE * interval))
    return min(width * gap, LARGEST_WIDTH)


@step
def _learn(
    series: Record, time: float, value: float, error: float, scale: float, advance: float, gap: float, afresh: bool
) -> None:
    """With `afresh`, as after a gap or a fault, the forecast starts again from where the series now is."""
    forecast, noise, records, departure = series["forecast"], series["noise"], series["records"], series["departure"]
    jumps, elapsed, interval = series["jumps"], time - series["clock"], usual_interval(series)
    count, move, rounding = series["count"] - START_UP_SAMPLES + 1, value - series["previous"], rounding_at(value)
    share, known = 1 / count, count > FIRST_ERRORS
    bound = max(OUTLIER * scale * noise["q90"], rounding) if known else np.inf
    if afresh:
        forecast["level"] += error - clipped(error, 0.5 * bound)
        error = clipped(error, 0.5 * bound)
    if abs(move) > rounding:
        learn_resolution(noise, abs(move))
    if gap <= 2 and departure["phase"] != AWAY:  # the baseline follows the drift, so a fault must teach none
        learn_move(forecast, forecast["drift"] * elapsed + clipped(move - advance, 2 * bound), elapsed, share)
    learn_error(forecast, error, bound, 1 / scale, share)
    faulty = departure["phase"] == AWAY and departure["samples"] >= FAULTY_AFTER
    # A nightly job is no part of the noise, and would widen the band for the whole day.
    job = bound < abs(error) < jumps["excuse"] and jumps["share"] < 0.3 and jumps["excuse"] > 4 * bound
    learn_noise(noise, error, scale, count, interval, faulty or job)
    learn_records(records, value, error, interval, share)
    extremes = series["rhythm"]["extremes"]
    for side in range(2):
        extremes[side] = max(extremes[side], sign_of(side) * records["signals"][LONG_MEAN])
    if elapsed > 0:
        series["interval"] += max(share, 1 / 32) * ((min(elapsed, 4 * interval) if known else elapsed) - interval)
    series["clock"], series["previous"] = time, value
    series["count"] += 1


@step
def _observe(
    series: Record, time: float, utc_offset: float, value: float, season: Record, min_deviation: Floats, verdict: Record
) -> float:
    """Returns the seasonal part of what was expected."""
    noise, jumps, departure = series["noise"], series["jumps"], series["departure"]
    records, sag, creep = series["records"], series["sag"], series["creep"]
    advance, gap = _move_on(series, time, utc_offset)
    second = max(0.0, time + utc_offset - series["rhythm"]["hour"] * HOUR)

    guess = predicted(series["forecast"])
    error, rounding = value - guess, rounding_at(guess)
    scale = max(error_scale(noise), 0.1 * rounding)
    width = tail_width(noise, scale)
    least_drop = _least_error(series, time, width, rounding)
    least = max(least_drop, _waiting_error(series, time, width, gap))
    floor = max(least, jumps["habit"], jumps["excuse"])
    band = usual_band(series, value, guess, width, floor, least, usual_interval(series))
    usual = seasonal_level(season, second)
    band = with_return(band, season, usual, guess, width)
    near_home = departure["phase"] != AT_HOME and abs(value - departure["home"]) <= home_width(departure)
    # A jump back to where the series was before it moved is the end of a long fault, not a new one.
    held = departure["phase"] == AWAY or (near_home and (abs(error) > width or not band[1] <= value <= band[2]))
    overdue = not held and is_overdue(jumps, error, second)
    usual_lower = band[1]
    origin = np.nan if held or overdue else crept_from(creep, records, time, value, min_deviation)
    if held:
        band = home_band(departure, value)
    elif overdue:
        band = job_band(jumps, guess)
    elif not np.isnan(origin):
        band = creep_band(origin, least_at(origin, min_deviation), value)
    elif gap < LONG_GAP:
        band = with_return(with_sag(band, sag, value, least_drop), season, usual, guess, width)
    write(verdict, value, band)
    verdict["raw"] = clipped(error / scale, HIGHEST_SCORE)

    if not gap and series["count"] >= START_UP_SAMPLES + FIRST_ERRORS:
        note_error(jumps, error, abs(error) > max(JUMP * scale * noise["q90"], rounding), second)
    afresh = gap > 0 or (held and near_home and abs(value - departure["home"]) < abs(error))
    count = series["count"] - START_UP_SAMPLES + 1
    learn_sag(sag, value, guess, least_drop, count, usual_interval(series), held, gap >= LONG_GAP)
    _learn(series, time, value, error, scale, advance, gap, afresh)
    if held:
        follow(departure, records, value, series["forecast"]["level"], near_home)
        if departure["phase"] == MOVED and abs(departure["shift"]) > least_at(departure["home"], min_deviation):
            creep["until"][departure["side"]] = 0.0  # this move has been reported
    elif verdict["score"] > 1 and not overdue and departure["steady"] and series["count"] > FIRST_HOLD:
        leave(departure, value, verdict)
        if value < band[1] and value >= usual_lower and np.isnan(origin):  # a sag's limit is already near the noise
            departure["width"] = band[0] - band[1]
        note_creep(creep, records, time, value, verdict, least_at(verdict["expected"], min_deviation))
        if time - series["born"] < DAY:
            note_early_spike(jumps, error)
    departure["steady"] = verdict["score"] <= 1 or held
    undisturbed = not held and departure["shift"] == 0
    if undisturbed and SHIFTED <= band[3] < MISSING and (value - band[0]) * (band[0] - usual) > 0:
        return usual + clipped(band[0] - usual, width)  # the expected value has followed part of the shift
    return usual + (band[0] - guess if overdue else 0.0)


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
    spare_series: Records,
    spare_memory: Records,
    spare_season: Records,
    ranked: Floats,
    verdicts: Records,
    seasonal: Floats,
) -> None:
    """The spare rows and `ranked` are room to work in. A sample that must not be learned is tried on a copy."""
    for i, slot in enumerate(slots):
        series, memory, season = all_series[slot], memories[slot], seasons[slot]
        time, value = clipped(times[i], 1e15), clipped(values[i, 0], LARGEST_VALUE)
        if not learn[i]:
            if series["count"] > START_UP_SAMPLES and not 0 <= time - series["clock"] <= GAP * series["interval"]:
                write(verdicts[i], value, frozen_band(series, memory, time, utc_offsets[i], value))
                continue
            spare_series[0] = series
            series = spare_series[0]
        if series["count"] < START_UP_SAMPLES:
            start(series, time, utc_offsets[i], value)
            continue
        time = max(time, series["clock"])
        if time + utc_offsets[i] >= (series["rhythm"]["hour"] + 1) * HOUR:
            if not learn[i]:
                spare_memory[0] = memory
                memory, season = spare_memory[0], spare_season[0]
            turn_hour(series, memory, time, int(np.floor((time + utc_offsets[i]) / HOUR)), ranked)
            plan_season(season, memory, series["rhythm"]["hour"], series["interval"] > 0.75 * HOUR, ranked)
        seasonal[i, 0] = _observe(series, time, utc_offsets[i], value, season, min_deviation, verdicts[i])
