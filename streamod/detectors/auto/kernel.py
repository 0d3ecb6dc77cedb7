"""The way of a sample: baseline, residual, evidence, band, and what to learn."""

import numpy as np

from streamod.core.arrays import Flags, Floats, Ids, Record, Records
from streamod.core.scores import HIGHEST_SCORE
from streamod.detectors.auto.band_kernel import MISSING, SPIKE, Band, around, is_outside, write
from streamod.detectors.auto.baseline_kernel import (
    GAP,
    advance_baseline,
    compare,
    reset_means,
    restart,
    usual_level_reached,
)
from streamod.detectors.auto.evidence_kernel import stuck_band, usual_band
from streamod.detectors.auto.excursion_kernel import (
    distance,
    follow_excursion,
    held_band,
    is_held,
    judge_excursion,
    note_excursion,
)
from streamod.detectors.auto.frozen_kernel import frozen_band
from streamod.detectors.auto.jobs_kernel import check_timetable
from streamod.detectors.auto.learning_kernel import learn_sample
from streamod.detectors.auto.outliers_kernel import JUMP, largest_usual_error, usual_error
from streamod.detectors.auto.reasons_kernel import reason_for
from streamod.detectors.auto.series_kernel import REPORTED, START_UP_SAMPLES, Sample, is_out_of_range, start, unit_for
from streamod.detectors.auto.stuck_kernel import is_stuck
from streamod.detectors.seasonality.numbers_kernel import LARGEST, clipped
from streamod.jit.compile import scanning_kernel, step

FIRST_SAMPLES = 20  # what happens before them is part of starting up


@step
def _jump(series: Record, sample: Sample) -> float:
    """The forecast's error, or else the move from the last value, if it stands out from the noise; or 0."""
    least, factor = JUMP * usual_error(series["outliers"]), series["noise"]["hour_factor"]  # a job inflates its hour's
    error, move = sample.value - sample.forecast, sample.value - series["previous"]
    if abs(sample.residual) * factor > least and abs(error) > sample.least:
        return error
    return float(move) if abs(move) * factor > max(1.5 * least * sample.scale, sample.least * factor) else 0.0


@step
def _observe(
    series: Record, time: float, utc_offset: float, holiday: bool, value: float, min_deviation: Floats, work: Floats
) -> tuple[Band, float, float]:
    """Returns the band, the error in units of its scale, and the part of the expected value that the time explains."""
    excursion, jobs, started = series["excursion"], series["jobs"], series["count"] > FIRST_SAMPLES

    # The baseline and the residual.
    wait = advance_baseline(series, time, utc_offset, holiday, work)
    sample = compare(series, time, value, wait)
    jump, job, overdue = _jump(series, sample), -1, -1
    if time >= jobs["next_window"]:
        move = value - series["previous"]
        job, overdue = check_timetable(jobs, time, utc_offset, holiday, series["interval"], move, jump, wait > GAP)

    # The evidence, as a band.
    held, band = is_held(series, time), usual_band(series, sample)
    level = usual_level_reached(series, sample) if started else np.nan
    if job >= 0 and (value - series["previous"]) / jobs["past"][job]["size"] > 0 and sample.forecast != value:
        smaller = (value - sample.forecast) * jobs["past"][job]["size"] < 0  # than the profile foretold
        level = value if smaller and series["season"]["change"] and is_outside(band, value) else level
    at_usual_level = not np.isnan(level)
    returns = (
        at_usual_level and excursion["phase"] and distance(excursion, value) < distance(excursion, sample.forecast)
    )
    if started and not held and not returns:
        note_excursion(series, sample, band, jump, job)
    if at_usual_level:
        restart(series, 0.5 * (level + value))
        reset_means(series, 0.5 * (level + value))
        sample = compare(series, time, value, wait)
    width, awaited = max(sample.scale * largest_usual_error(series["outliers"]), sample.least), 0.0
    if held:
        band = held_band(excursion)
    elif at_usual_level:
        band = around(sample.forecast, max(width, 2 * abs(value - sample.forecast)), SPIKE)
    elif excursion["phase"]:
        band = judge_excursion(series, sample, band, min_deviation)
    if excursion["phase"] != REPORTED and not is_outside(band, value):
        if value == series["previous"] and is_stuck(series["stuck"], series["interval"]):
            band = stuck_band(series, sample, width)
        elif overdue >= 0 and abs(jobs["past"][overdue]["size"]) > width:
            awaited = jobs["past"][overdue]["size"]
            band = around(sample.forecast + awaited, abs(awaited) / 2, MISSING)

    learn_sample(series, sample, band, held, at_usual_level or (job >= 0 and jump != 0), job, work)
    if excursion["phase"]:
        follow_excursion(series, sample, held)
    return band, (value - sample.forecast) / sample.scale, series["usual_level"] + awaited


@scanning_kernel
def score_and_learn(
    slots: Ids,
    times: Floats,
    values: Floats,
    learn: Flags,
    utc_offsets: Floats,
    holidays: Flags,
    min_deviation: Floats,
    all_series: Records,
    spare: Records,
    work: Floats,
    verdicts: Records,
    seasonal: Floats,
) -> None:
    """`spare` has two rows: one to try a sample on that must not be learned, and one that stays empty."""
    for i, slot in enumerate(slots):
        series, verdict, value = all_series[slot], verdicts[i], values[i, 0]
        time, utc_offset = clipped(times[i], 1e15), utc_offsets[i]
        if not learn[i]:
            spare[0] = series
            series = spare[0]
        elif is_out_of_range(series):
            all_series[slot] = spare[1]
            series["count"] = START_UP_SAMPLES - 1
        if series["count"] < START_UP_SAMPLES:
            start(series, time, utc_offset, value)
            if series["count"] < START_UP_SAMPLES:
                continue
        noise = series["noise"]
        if not series["unit"] or not noise["one"]:
            series["unit"] = series["unit"] or unit_for(value)
            noise["one"] = 1 / (series["unit"] or 1.0)
        noise["signed"] |= value < 0
        unit, scaled = series["unit"] or 1.0, clipped(value * noise["one"], LARGEST)
        if learn[i] or 0 <= time - series["clock"] <= GAP * series["interval"]:
            time = max(time, series["clock"])
            band, raw, level = _observe(series, time, utc_offset, holidays[i], scaled, min_deviation, work)
            verdict["raw"], seasonal[i, 0] = clipped(raw, HIGHEST_SCORE), level * unit
        else:
            band = frozen_band(series, time, utc_offset)
        write(verdict, value, band, unit, noise["signed"])
        if verdict["score"] > 1:
            verdict["reason"] = reason_for(series, band, scaled, time + utc_offset, time == series["clock"])
        else:
            verdict["reason"] = 2 * SPIKE + (scaled < band.expected)
