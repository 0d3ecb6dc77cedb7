"""The scale of the forecast's errors, which depends on the level and on the hour of the day."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.seasonality.numbers_kernel import DAY, SMALLEST, clipped, pack, unpack
from streamod.jit.compile import step

NOISE_WEIGHT = 1 / 4000  # at least
NOISE_SECONDS = 7 * DAY
RECENT_WEIGHT = 0.02
QUIETEST_LEVEL = 0.25  # the least share of the usual scale that a low level can bring
HOUR_DAYS = 7.0
HOUR_SAMPLES = 2.0
FIRST_PEAK = 4.0  # at most; in the first hours the scale is too unsure to measure by
HOUR_CAP = 2.0
ROUNDING = 4e-12  # a change this small beside the value is arithmetic noise
FIRST_ERRORS = 8  # they are learned whole, since there is no scale yet to cap them
STEP_REACH = 4.0
STEP_WEIGHT = 0.005
STEPS_OF_RESOLUTION = 2.5

NOISE = np.dtype(
    [
        ("samples", "f8"),
        ("usual", "f8"),  # mean size of an error
        ("recent", "f8"),
        ("last", "f8"),
        ("mean_level", "f8"),  # these three regress the size on the level
        ("level_variance", "f8"),
        ("covariance", "f8"),
        ("step_misfit", "f8"),  # the mean product of an error and the seasonal change that it came with
        ("step_size", "f8"),  # the mean square of that change
        ("slope", "f4"),
        ("level_reach", "f4"),
        ("resolution", "f8"),  # the step in which the values move, if they are counts or rounded
        ("one", "f8"),  # 1 in the series' own unit: the step of a count
        ("moves", "f4"),
        ("signed", "?"),  # whether a value has ever been negative
        ("hour", "u1"),  # of the day
        ("hour_samples", "u2"),
        ("hours", "f4"),  # how many have been seen
        ("hour_peak", "f4"),  # the open hour's largest error, over the scale of its level
        ("hour_factor", "f4"),
        ("mean_peak", "f4"),
        ("hour_peaks", "u2", (24,)),
    ],
    align=True,
)


@step
def _scale_by_level(noise: Record, level: float) -> float:
    change = noise["slope"] * clipped(level - noise["mean_level"], noise["level_reach"])
    return float(max(QUIETEST_LEVEL * noise["usual"], noise["usual"] + change))


@step
def fit_level(noise: Record) -> None:
    """The line is not followed far beyond the levels that it was fitted on."""
    variance = noise["level_variance"]
    noise["slope"] = max(0.0, noise["covariance"]) / variance if variance > 0 else 0.0
    noise["level_reach"] = 3 * np.sqrt(variance)


@step
def scale_at(noise: Record, level: float) -> float:
    """The mean size of an error at this level and hour of the day."""
    usual = _scale_by_level(noise, level) * noise["hour_factor"]
    return float(max(usual, noise["recent"], 1e-13 * abs(level), SMALLEST))


@step
def least_error(noise: Record, level: float, age: float) -> float:
    """A smaller error is only rounding. One blip after days of stillness is an event, not yet the series' step."""
    trusted = (
        noise["moves"] >= 6
        or noise["moves"] * DAY >= 2 * age
        or (noise["resolution"] == noise["one"] and noise["moves"] * 200 >= noise["samples"])
    )
    return float(max(trusted * STEPS_OF_RESOLUTION * noise["resolution"], ROUNDING * abs(level), SMALLEST))


@step
def relative_error(noise: Record, forecast: float, error: float) -> float:
    """A series that is never negative has less room to fall than to rise, so a fall counts by its relative size."""
    if noise["signed"] or forecast <= 0:
        return error
    return error * forecast / (forecast + 0.5 * max(min(error, 0.0), -forecast))


@step
def plain_fall(noise: Record, forecast: float, fall: float) -> float:
    """The inverse of `relative_error`, for the size of a fall."""
    return fall if noise["signed"] or forecast <= 0 else fall * forecast / (forecast + min(0.5 * fall, forecast))


@step
def learn_resolution(noise: Record, move: float) -> None:
    """Euclid's algorithm, a step for each move. On continuous values it soon falls to nothing."""
    known = noise["resolution"]
    noise["moves"] += 1
    if known == 0:
        noise["resolution"] = move
    elif move < 16 * known:
        small, large = min(move, known), max(move, known)
        rest = abs(large - small * np.rint(min(large / small, 1e15)))
        noise["resolution"] = rest if 0.1 * small < rest < small else small


@step
def _hour_factor(noise: Record, hour: int) -> float:
    peaks = noise["hour_peaks"]
    before, here, after = unpack(peaks[(hour + 23) % 24]), unpack(peaks[hour]), unpack(peaks[(hour + 1) % 24])
    return float(max(1.0, max(here, (before + here + after) / 3) / noise["mean_peak"])) if here else 1.0


@step
def scale_of_hour(noise: Record, level: float, hour: int) -> float:
    """Like `scale_at`, for any hour of the day."""
    return _scale_by_level(noise, level) * _hour_factor(noise, hour)


@step
def turn_noise_hour(noise: Record, hour: int) -> None:
    """An hour is noisy if its largest errors are, day after day. Few samples prove little, so they teach slowly."""
    peaks, closed = noise["hour_peaks"], noise["hour"]
    if noise["hour_samples"]:
        noise["hours"] += 1
        usual = unpack(peaks[closed]) or min(noise["mean_peak"] or noise["hour_peak"], FIRST_PEAK)
        weight = (
            max(1 / HOUR_DAYS, 1 / (noise["hours"] // 24 + 2))
            * noise["hour_samples"]
            / (noise["hour_samples"] + HOUR_SAMPLES)
        )
        usual += weight * (min(noise["hour_peak"], HOUR_CAP * max(usual, noise["mean_peak"])) - usual)
        peaks[closed] = pack(usual)
        mean = noise["mean_peak"] or usual  # it is geometric, so that a few noisy hours do not carry it
        noise["mean_peak"] = mean * max(usual / mean, 0.1) ** (1 / min(noise["hours"], 48)) if mean else 0.0
    noise["hour_factor"] = _hour_factor(noise, hour)
    noise["hour"], noise["hour_samples"], noise["hour_peak"] = hour, 0, 0.0


@step
def learn_scale(noise: Record, size: float, cap: float, level: float, interval: float) -> None:
    noise["samples"] += 1
    if noise["samples"] > FIRST_ERRORS:
        by_level = max(_scale_by_level(noise, level), SMALLEST)
        if size > noise["hour_peak"] * by_level:
            noise["hour_peak"] = min(size / by_level, 1e3)
        noise["hour_samples"] = min(noise["hour_samples"] + 1, 1000)
        size = min(size, cap)
    share = min(1.0, 2 / noise["samples"])  # the first errors, of a forecast that knew little, fade
    weight = max(NOISE_WEIGHT, share, min(interval * (1 / NOISE_SECONDS), RECENT_WEIGHT))
    offset, excess = level - noise["mean_level"], size - noise["usual"]
    noise["usual"] += weight * excess
    noise["mean_level"] += weight * offset
    noise["level_variance"] = (1 - weight) * (noise["level_variance"] + weight * offset * offset)
    noise["covariance"] = (1 - weight) * (noise["covariance"] + weight * offset * excess)


@step
def forget_noise(noise: Record) -> None:
    """What is known counts for only a few samples from now on."""
    noise["samples"], noise["recent"] = min(noise["samples"], FIRST_ERRORS + 1), 0.0
    noise["step_misfit"] = noise["step_size"] = 0.0
    noise["hours"], noise["mean_peak"], noise["hour_factor"] = 0.0, 0.0, 1.0
    for hour in range(24):
        noise["hour_peaks"][hour] = 0


@step
def step_error(noise: Record, change: float, error: float) -> float:
    """How far off a foretold change may be, as when a job varies in height. Most of it must still come."""
    share = STEP_REACH * noise["step_misfit"] / noise["step_size"] if noise["step_size"] else 0.0
    return float(abs(change) * (min(share, 0.8) if error * change < 0 else share))


@step
def learn_step(noise: Record, size: float, change: float) -> None:
    """Large changes weigh the most."""
    noise["step_misfit"] += STEP_WEIGHT * (min(size, 2 * abs(change)) * abs(change) - noise["step_misfit"])
    noise["step_size"] += STEP_WEIGHT * (change * change - noise["step_size"])
