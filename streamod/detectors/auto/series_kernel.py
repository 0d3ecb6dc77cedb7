"""The state of one series, its first samples, and the work that is done once an hour."""

import numpy as np

from streamod.core.arrays import Floats, Record
from streamod.detectors.auto.drift_kernel import DRIFT
from streamod.detectors.auto.extremes_kernel import BLOCK_SAMPLES, BLOCK_SECONDS, EXTREMES, close_block, open_block
from streamod.detectors.auto.forecast_kernel import FORECAST
from streamod.detectors.auto.jobs_kernel import JUMPS, is_scheduled, plan_job, store_jump
from streamod.detectors.auto.level_shift_kernel import LEVEL_SHIFT
from streamod.detectors.auto.memory_kernel import (
    DAY,
    DOWN,
    HOUR,
    KEPT_HOURS,
    SIGNALS,
    UNSEEN,
    UP,
    VALUE,
    VOLATILITY,
    rescale_memory,
)
from streamod.detectors.auto.noise_kernel import NOISE, STEPS_OF_RESOLUTION, start_noise, tail_width, trusted_resolution
from streamod.detectors.auto.run_test_kernel import RUN_TEST, plan_run_test
from streamod.detectors.auto.seasonality_kernel import SEASONALITY, learn_rise, plan_limits, plan_slope, store_hour
from streamod.detectors.auto.tolerance_kernel import BURST_MARGIN, SEASONAL_MARGIN, burst_tolerance, seasonal_tolerance
from streamod.jit.compile import step
from streamod.jit.moments_kernel import ROUNDING, TINY

START_UP_SAMPLES = 4  # they only set the level, since the first readings of a process are often wild

# The field names here and in the nested dtypes are part of the checkpoint format.
SERIES = np.dtype(
    [
        ("count", "f8"),
        ("clock", "f8"),  # the time of the last sample
        ("born", "f8"),  # the time when start-up ended
        ("previous", "f8"),
        ("interval", "f4"),  # between samples, as a rule
        ("utc_offset", "f4"),
        ("forecast", FORECAST),
        ("noise", NOISE),
        ("jumps", JUMPS),
        ("departure", LEVEL_SHIFT),  # the level shift and its held baseline
        ("records", EXTREMES),  # the extremes
        ("rhythm", SEASONALITY),  # the seasonality
        ("sag", RUN_TEST),  # the run test
        ("creep", DRIFT),  # the drift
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
    extremes, seasonality = series["records"], series["rhythm"]
    if series["count"] and time > series["clock"]:
        series["interval"] = time - series["clock"]
    series["clock"] = max(time, series["clock"]) if series["count"] else time
    series["born"], series["utc_offset"], series["previous"] = series["clock"], utc_offset, value
    series["forecast"]["level"] = value
    start_noise(series["noise"])
    series["sag"]["usual"] = np.inf
    seasonality["hour"], seasonality["daily_rise"] = int(np.floor((series["clock"] + utc_offset) / HOUR)), np.nan
    seasonality["extremes"][UP], seasonality["extremes"][DOWN] = value, -value
    for signal in range(SIGNALS):
        extremes["signals"][signal] = 0.0 if signal == VOLATILITY else value
        extremes["limits"][signal, UP] = extremes["limits"][signal, DOWN] = np.inf
    open_block(extremes, series["clock"])
    series["count"] += 1


@step
def roll_over_hour(series: Record, memory: Record, time: float, hour: int, ranked: Floats) -> None:
    """Stores the hour that has ended, and sets the slope, limits and tolerances of the one that begins."""
    forecast, noise, jumps = series["forecast"], series["noise"], series["jumps"]
    seasonality, extremes = series["rhythm"], series["records"]
    interval, age = usual_interval(series), time - series["born"]
    hourly, hours_seen = interval > 0.75 * HOUR, 1 + age / max(HOUR, interval)
    block_ends = time - extremes["opened"] >= BLOCK_SECONDS and extremes["samples"] >= BLOCK_SAMPLES
    level = series["previous"] if interval >= 600 else forecast["level"]

    rescale_memory(memory, extremes["extremes"][VALUE, UP], -extremes["extremes"][VALUE, DOWN], block_ends)
    store_jump(jumps, memory, seasonality["hour"], hours_seen, age < 8 * DAY)
    is_job = memory["job_streak"][seasonality["hour"] % 24] >= 5 and is_scheduled(
        jumps, memory, seasonality["hour"], interval
    )
    if is_job and 2 * noise["resolution"] > abs(jumps["largest"]):
        noise["resolution"], noise["moves"] = 0.0, 0.0  # that step was the job, not the series' resolution
    store_hour(seasonality, memory, level, ranked)
    if hourly or not jumps["jumped"]:
        learn_rise(seasonality, level - seasonality["opening_level"] - forecast["drift"] * HOUR, 4 * noise["usual"])
    for skipped in range(max(seasonality["hour"] + 1, hour - KEPT_HOURS), hour):
        memory["hour_kind"][skipped % KEPT_HOURS], memory["hour_error"][skipped % KEPT_HOURS] = UNSEEN, 0
    plan_run_test(series["sag"], extremes, memory, hour, (hour - seasonality["hour"]) * HOUR)
    seasonality["hour"], seasonality["opening_level"] = hour, level
    seasonality["extremes"][UP] = seasonality["extremes"][DOWN] = -np.inf

    # About the mean error for Gaussian noise. A heavy tail adds only a little, since it shows in the extremes too.
    spread = noise["usual"] * np.sqrt(noise["q99"] * noise["stretch"] / 3.5)
    resolution = trusted_resolution(noise, age)
    if block_ends:
        close_block(extremes, memory, time, spread, resolution, interval)
    width = tail_width(noise, noise["usual"])
    if block_ends or (jumps["jumped"] and BURST_MARGIN * abs(jumps["largest"]) > jumps["habit"]):
        burst = burst_tolerance(memory, hours_seen, interval, width, ranked)
        jumps["habit"] = max(burst, jumps["habit"]) if age < DAY else burst
    plan_slope(seasonality, memory, hourly, forecast["drift"], ranked)
    plan_limits(seasonality, extremes, memory, spread, resolution, interval, ranked)
    jumps["excuse"] = seasonal_tolerance(memory, hour, hours_seen, width, ranked)
    if hourly and not np.isnan(seasonality["daily_rise"]):  # the part of the usual rise that the forecast left out
        jumps["excuse"] = max(
            jumps["excuse"], SEASONAL_MARGIN * abs(seasonality["daily_rise"] - seasonality["slope"] * HOUR)
        )
    plan_job(jumps, memory, hour, interval, STEPS_OF_RESOLUTION * resolution)
