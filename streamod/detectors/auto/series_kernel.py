"""All that a sample reads and writes of its series, and the work that is done once an hour."""

import numpy as np

from streamod.core.arrays import Floats, Record
from streamod.detectors.auto.drift_kernel import CREEP
from streamod.detectors.auto.extremes_kernel import BLOCK_SAMPLES, BLOCK_SECONDS, RECORDS, close_block, open_block
from streamod.detectors.auto.forecast_kernel import FORECAST
from streamod.detectors.auto.jobs_kernel import JUMPS, file_jump, is_timetabled, plan_job
from streamod.detectors.auto.level_shift_kernel import DEPARTURE
from streamod.detectors.auto.memory_kernel import (
    DAY,
    DOWN,
    HOUR,
    KEPT_HOURS,
    SIGNALS,
    UNREST,
    UNSEEN,
    UP,
    VALUE,
    make_room,
)
from streamod.detectors.auto.noise_kernel import NOISE, STEPS_OF_RESOLUTION, start_noise, tail_width, trusted_resolution
from streamod.detectors.auto.run_test_kernel import SAG, plan_sag
from streamod.detectors.auto.seasonality_kernel import RHYTHM, file_hour, learn_rise, plan_limits, plan_slope
from streamod.detectors.auto.tolerance_kernel import EXCUSE, HABIT_REACH, excused_error, habitual_error
from streamod.jit.compile import step
from streamod.jit.moments_kernel import ROUNDING, TINY

START_UP_SAMPLES = 4  # they only set the level, since the first readings of a process are often wild

SERIES = np.dtype(
    [
        ("count", "f8"),
        ("clock", "f8"),
        ("born", "f8"),
        ("previous", "f8"),
        ("interval", "f4"),  # between samples, as a rule
        ("utc_offset", "f4"),
        ("forecast", FORECAST),
        ("noise", NOISE),
        ("jumps", JUMPS),
        ("departure", DEPARTURE),
        ("records", RECORDS),
        ("rhythm", RHYTHM),
        ("sag", SAG),
        ("creep", CREEP),
    ]
)


@step
def rounding_at(level: float) -> float:
    return max(4 * ROUNDING * abs(level), TINY)


@step
def usual_interval(series: Record) -> float:
    return max(float(series["interval"]), 1e-6)


@step
def start(series: Record, time: float, utc_offset: float, value: float) -> None:
    records, rhythm = series["records"], series["rhythm"]
    if series["count"] and time > series["clock"]:
        series["interval"] = time - series["clock"]
    series["clock"] = max(time, series["clock"]) if series["count"] else time
    series["born"], series["utc_offset"], series["previous"] = series["clock"], utc_offset, value
    series["forecast"]["level"] = value
    start_noise(series["noise"])
    series["sag"]["usual"] = np.inf
    rhythm["hour"], rhythm["daily_rise"] = int(np.floor((series["clock"] + utc_offset) / HOUR)), np.nan
    rhythm["extremes"][UP], rhythm["extremes"][DOWN] = value, -value
    for signal in range(SIGNALS):
        records["signals"][signal] = 0.0 if signal == UNREST else value
        records["limits"][signal, UP] = records["limits"][signal, DOWN] = np.inf
    open_block(records, series["clock"])
    series["count"] += 1


@step
def turn_hour(series: Record, memory: Record, time: float, hour: int, ranked: Floats) -> None:
    """Files the hour that has ended, and works out what the past says of the one that begins."""
    forecast, noise, jumps = series["forecast"], series["noise"], series["jumps"]
    rhythm, records = series["rhythm"], series["records"]
    interval, age = usual_interval(series), time - series["born"]
    hourly, hours_seen = interval > 0.75 * HOUR, 1 + age / max(HOUR, interval)
    block_ends = time - records["opened"] >= BLOCK_SECONDS and records["samples"] >= BLOCK_SAMPLES
    level = series["previous"] if interval >= 600 else forecast["level"]

    make_room(memory, records["extremes"][VALUE, UP], -records["extremes"][VALUE, DOWN], block_ends)
    file_jump(jumps, memory, rhythm["hour"], hours_seen, age < 8 * DAY)
    is_job = memory["job_streak"][rhythm["hour"] % 24] >= 5 and is_timetabled(jumps, memory, rhythm["hour"], interval)
    if is_job and 2 * noise["resolution"] > abs(jumps["largest"]):
        noise["resolution"], noise["moves"] = 0.0, 0.0  # that step was the job, not the grain of the series
    file_hour(rhythm, memory, level, ranked)
    if hourly or not jumps["jumped"]:
        learn_rise(rhythm, level - rhythm["opening_level"] - forecast["drift"] * HOUR, 4 * noise["usual"])
    for skipped in range(max(rhythm["hour"] + 1, hour - KEPT_HOURS), hour):
        memory["hour_kind"][skipped % KEPT_HOURS], memory["hour_error"][skipped % KEPT_HOURS] = UNSEEN, 0
    plan_sag(series["sag"], records, memory, hour, (hour - rhythm["hour"]) * HOUR)
    rhythm["hour"], rhythm["opening_level"] = hour, level
    rhythm["extremes"][UP] = rhythm["extremes"][DOWN] = -np.inf

    # About the mean error for Gaussian noise. A heavy tail adds only a little, since it shows in the extremes too.
    spread = noise["usual"] * np.sqrt(noise["q99"] * noise["stretch"] / 3.5)
    grain = trusted_resolution(noise, age)
    if block_ends:
        close_block(records, memory, time, spread, grain, interval)
    width = tail_width(noise, noise["usual"])
    if block_ends or (jumps["jumped"] and HABIT_REACH * abs(jumps["largest"]) > jumps["habit"]):
        habit = habitual_error(memory, hours_seen, interval, width, ranked)
        jumps["habit"] = max(habit, jumps["habit"]) if age < DAY else habit
    plan_slope(rhythm, memory, hourly, forecast["drift"], ranked)
    plan_limits(rhythm, records, memory, spread, grain, interval, ranked)
    jumps["excuse"] = excused_error(memory, hour, hours_seen, width, ranked)
    if hourly and not np.isnan(rhythm["daily_rise"]):  # the part of the usual rise that the forecast left out
        jumps["excuse"] = max(jumps["excuse"], EXCUSE * abs(rhythm["daily_rise"] - rhythm["slope"] * HOUR))
    plan_job(jumps, memory, hour, interval, STEPS_OF_RESOLUTION * grain)
