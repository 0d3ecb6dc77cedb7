"""The excursion in progress: the series has left its band, by a fault, a job or a habit."""

import numpy as np

from streamod.core.arrays import Floats, Record
from streamod.detectors.auto.band_kernel import OVERRUN, SEASONAL, SHIFT, Band, around, is_outside
from streamod.detectors.auto.baseline_kernel import reset_means
from streamod.detectors.auto.extremes_kernel import RESIDUAL
from streamod.detectors.auto.forecast_kernel import predicted
from streamod.detectors.auto.jobs_kernel import LASTING, habit_allows, job_allows, note_end, remember
from streamod.detectors.auto.outliers_kernel import largest_usual_error
from streamod.detectors.auto.series_kernel import EXPECTED, NONE, REPORTED, UNREPORTED, Sample
from streamod.detectors.auto.stuck_kernel import is_sparse
from streamod.detectors.seasonality.numbers_kernel import DAY, HOUR, sign_of
from streamod.detectors.seasonality.seasonality_kernel import accept_shift
from streamod.jit.compile import step

HOLD_SECONDS = HOUR
HOLD_SAMPLES = 4  # at least
HOLD_SHARE = 0.6  # of the band's width counts as back, so that a fault near its edge does not flap
MUTE_SAMPLES = 60  # slow evidence stays silent for at least so many, until the records have taken the excursion in
BACK_SAMPLES = 3
ACCEPT_SECONDS = 3 * DAY  # after which past days move with a shift; a day later their medians would have moved anyway


@step
def distance(excursion: Record, value: float) -> float:
    return float(sign_of(excursion["side"]) * (value - excursion["baseline"]))


@step
def _hold_width(excursion: Record) -> float:
    """A series wanders during a fault, so after a large one, more counts as back."""
    width, size = excursion["width"], excursion["size"]
    return float(max(HOLD_SHARE * width, min(2 * width, 0.25 * size), 0.01 * size))


@step
def is_held(series: Record, time: float) -> bool:
    """At first, a fault is judged against the baseline that it left, so that its score stays up."""
    excursion = series["excursion"]
    # Samples with no real time between them count a second each, or a hold would never end.
    brief = max(time - excursion["held_since"], excursion["samples"] * (series["interval"] < 0.01)) < HOLD_SECONDS
    return bool(excursion["phase"] == REPORTED and (brief or excursion["samples"] < HOLD_SAMPLES))


@step
def held_band(excursion: Record) -> Band:
    return around(excursion["baseline"], _hold_width(excursion), excursion["kind"])


@step
def is_known(excursion: Record, time: float, side: int, seconds: float) -> bool:
    """Whether slow evidence on this side would only repeat an excursion of the last `seconds`."""
    recent = time - excursion["start"] < seconds or excursion["samples"] < MUTE_SAMPLES
    return bool(excursion["phase"] >= EXPECTED and excursion["side"] == side and recent)


@step
def _end(series: Record, came_back: bool) -> None:
    excursion, noise = series["excursion"], series["noise"]
    size = sign_of(excursion["side"]) * excursion["size"]
    if size and not excursion["accepted"]:
        brief = came_back and abs(excursion["baseline_change"]) < 0.25 * excursion["size"]
        outage = size < -0.5 * abs(excursion["baseline"])
        note_end(
            series["jobs"],
            excursion["place"],
            size,
            excursion["length"] if brief else LASTING,
            series["interval"],
            outage,
        )
    if came_back and excursion["phase"] == REPORTED:
        reset_means(series, excursion["baseline"])
        noise["recent"] = min(noise["recent"], noise["usual"])
    excursion["phase"] = NONE


@step
def _begin(series: Record, sample: Sample, band: Band, job: int) -> None:
    excursion, jobs, interval, time = series["excursion"], series["jobs"], series["interval"], sample.time
    if excursion["phase"]:
        _end(series, False)
    size = sample.value - band.expected
    excursion["width"] = min(abs(size), band.expected - band.lower if size < 0 else band.upper - band.expected)
    excursion["baseline"], excursion["start"], excursion["side"], excursion["back"] = band.expected, time, size < 0, 0
    excursion["size"] = excursion["length"] = excursion["samples"] = excursion["baseline_change"] = 0.0
    excursion["hidden"] = excursion["accepted"] = excursion["odd"] = False
    sparse = is_sparse(series["stuck"])
    allowed_size, allowed_length = habit_allows(jobs, time, np.sign(size), interval, sparse)
    if job >= 0 and jobs["past"][job]["size"] * size > 0:
        job_size, job_length = job_allows(jobs["past"][job])
        allowed_size, allowed_length = max(allowed_size, job_size), max(allowed_length, job_length)
        excursion["phase"], excursion["place"] = EXPECTED, job
    else:
        # A value that stays put while its baseline moves has not jumped, so it is no run of a job.
        jumped = band.kind != SEASONAL and (sample.value - series["previous"]) / size > 0.2
        excursion["place"] = remember(jobs, time, series["utc_offset"], size, interval, jumped)
        excursion["phase"] = UNREPORTED
    excursion["allowed_size"], excursion["allowed_length"] = allowed_size, allowed_length


@step
def _allowed_band(band: Band, excursion: Record) -> Band:
    """Widened to cover all from the baseline to the size that a job or a habit allows."""
    sign, baseline = sign_of(excursion["side"]), excursion["baseline"]
    near, far = baseline - sign * HOLD_SHARE * excursion["width"], baseline + sign * excursion["allowed_size"]
    return Band(band.expected, min(band.lower, near, far), max(band.upper, near, far), band.kind)


@step
def note_excursion(series: Record, sample: Sample, band: Band, jump: float, job: int) -> None:
    """Begins one if the value has left `band` or a job has started, unless that is part of the one in progress."""
    excursion, odd = series["excursion"], is_outside(band, sample.value)
    limit = sample.scale * largest_usual_error(series["outliers"]) / series["noise"]["hour_factor"]
    starts = jump * series["jobs"]["past"][job]["size"] > 0 if job >= 0 else abs(jump) > limit
    surprises = jump and (sample.value - band.expected) / jump > 0.5  # not if a profile has foretold it
    if not odd and not (starts and surprises and excursion["phase"] < (REPORTED if job >= 0 else UNREPORTED)):
        return
    young = sample.time - excursion["start"] < max(HOLD_SECONDS, HOLD_SAMPLES * series["interval"])
    same_side = excursion["phase"] and (sample.value < band.expected) == excursion["side"]
    goes_on = same_side and (young or excursion["hidden"]) and (job < 0 or job == excursion["place"])
    allowed = excursion["phase"] == EXPECTED and not is_outside(_allowed_band(band, excursion), sample.value)
    if not (goes_on or allowed):
        _begin(series, sample, band, job)


@step
def judge_excursion(series: Record, sample: Sample, band: Band, min_deviation: Floats) -> Band:
    """Returns the band that applies during an excursion, and marks it as expected or reported."""
    excursion, value = series["excursion"], sample.value
    baseline, away = excursion["baseline"], distance(excursion, value)
    if excursion["phase"] != REPORTED and excursion["allowed_size"]:
        if sample.time - excursion["start"] <= excursion["allowed_length"] + series["interval"]:
            if is_outside(band, value):
                excursion["phase"], excursion["odd"] = EXPECTED, True
            band = _allowed_band(band, excursion)
        elif excursion["odd"] and away > excursion["width"]:
            band = around(baseline, excursion["width"], OVERRUN)
    # The forecast follows a slow leak, so one that `min_deviation` hid is reported again once it has gone that far.
    least = min_deviation[0] / (series["unit"] or 1.0) + min_deviation[1] * abs(baseline)
    if excursion["hidden"] and min(away, distance(excursion, predicted(series["forecast"]))) > least:
        band = around(baseline, least, SHIFT)
    if is_outside(band, value):
        excursion["phase"], excursion["kind"], excursion["hidden"] = REPORTED, band.kind, 0 < away <= least
        excursion["held_since"], excursion["samples"] = sample.time, 0
    return band


@step
def follow_excursion(series: Record, sample: Sample, held: bool) -> None:
    """Ends it when the series is back, and moves the seasonal baseline if it stays away."""
    excursion, away = series["excursion"], distance(series["excursion"], sample.value)
    excursion["samples"] += 1
    offset = sample.value - excursion["baseline"]
    excursion["mean_offset"] += (offset - excursion["mean_offset"]) / excursion["samples"]
    if (abs(away) if held else away) <= _hold_width(excursion):
        excursion["back"] += 1
        if excursion["back"] >= (
            BACK_SAMPLES if excursion["phase"] == REPORTED else min(BACK_SAMPLES, excursion["samples"] / 4)
        ):
            _end(series, True)
        return
    excursion["size"], excursion["back"] = max(excursion["size"], away), 0
    excursion["length"] = sample.time - excursion["start"] + series["interval"]
    # With few days behind it, a shift would move their medians sooner.
    patience = min(ACCEPT_SECONDS, max(DAY - HOUR, excursion["start"] - series["born"] - DAY))
    lasting = excursion["length"] > patience and excursion["samples"] >= HOLD_SAMPLES
    if lasting and excursion["phase"] == REPORTED and not excursion["accepted"]:
        accept_shift(series["season"], excursion["mean_offset"], excursion["length"])
        series["seasonal_level"] += excursion["mean_offset"]
        series["extremes"]["signals"][RESIDUAL, excursion["side"]] = 0.0
        excursion["accepted"] = True
