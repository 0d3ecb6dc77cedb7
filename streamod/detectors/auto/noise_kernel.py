"""Estimates the scale of the forecast errors and the shape of their tail."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.memory_kernel import DAY, LARGEST_WIDTH
from streamod.jit.compile import step

RECENT_WEIGHT = 0.03  # weight of one error in the recent mean size
RECENT_SHARE = 0.2  # of the scale; the rest is the usual size
USUAL_WEIGHT = 1 / 4000  # the least weight of one error in the long-term mean size
USUAL_SECONDS = 30 * DAY  # the time that the long-term mean covers when samples are sparse
QUANTILE_STEP = 0.012  # the smallest relative step of a quantile estimate
TAIL_MULTIPLE = 2.3  # the band's half-width over the 99% quantile, for a Gaussian tail
GAUSSIAN_SHAPE = 1.6  # the 99% quantile of a Gaussian's sizes over the 90% one
TAIL_POWER = 1.6  # the band widens by this power of how much heavier than Gaussian the tail is
WARM_UP_SAMPLES = 20.0  # with only this many samples, the band is twice as wide
FIRST_Q99 = 3.0  # the starting estimate of the 99% quantile
FIRST_ERRORS = 8  # they are learned whole, since there is no scale yet to cap them
LIGHT_SHAPE = 2.0  # the most that a light tail's 99% quantile is over its 90% one
RUN_GAIN = 3.0  # how far an error narrows the band for the next, as a multiple of its size
STEPS_OF_RESOLUTION = 2.5  # an error within this many steps of a count or a rounded value is normal

NOISE = np.dtype(
    [
        ("recent", "f8"),  # mean size of an error
        ("usual", "f8"),  # the long-term mean size of an error
        ("last_error", "f8"),
        ("resolution", "f8"),  # the step in which the values move, if they are counts or rounded
        ("q90", "f4"),  # quantiles of an error's size over the scale
        ("q99", "f4"),
        ("stretch", "f4"),  # the factor that widens the band for a heavy or little-known tail
        ("moves", "f4"),  # how many times the value has changed
    ]
)


@step
def start_noise(noise: Record) -> None:
    noise["q90"], noise["q99"], noise["stretch"] = 2.1, FIRST_Q99, 10.0


@step
def error_scale(noise: Record) -> float:
    return float(RECENT_SHARE * noise["recent"] + (1 - RECENT_SHARE) * noise["usual"])


@step
def tail_width(noise: Record, scale: float) -> float:
    """Returns the size that an error should hardly ever reach."""
    return float(min(TAIL_MULTIPLE * scale * noise["q99"] * noise["stretch"], LARGEST_WIDTH))


@step
def narrowed(noise: Record, width: float, sign: float) -> float:
    """Narrows the band after a large error on this side, since a heavy tail does not explain two in a row."""
    light_tailed = width / noise["stretch"] * min(1.0, LIGHT_SHAPE * noise["q90"] / noise["q99"])
    return float(max(light_tailed, width - RUN_GAIN * max(0.0, sign * noise["last_error"])))


@step
def trusted_resolution(noise: Record, age: float) -> float:
    """Returns the resolution, or 0 if the value has changed too seldom: one blip in a flat series is an anomaly."""
    return float(noise["resolution"]) if noise["moves"] >= 6 or noise["moves"] * DAY >= 2 * age else 0.0


@step
def learn_resolution(noise: Record, move: float) -> None:
    """Finds the common divisor of the changes by Euclid's algorithm. On continuous values it soon nears 0."""
    resolution = noise["resolution"]
    noise["moves"] += 1
    if resolution == 0:
        noise["resolution"] = move
    elif move < 16 * resolution:
        small, large = min(move, resolution), max(move, resolution)
        rest = abs(large - small * np.rint(min(large / small, 1e15)))
        noise["resolution"] = rest if 0.1 * small < rest < small else small


@step
def updated_quantile(quantile: float, size: float, tail: float, count: float) -> float:
    """Moves the estimate up if `size` exceeds it and down otherwise, until a share `tail` of sizes exceeds it."""
    pace = max(QUANTILE_STEP, 1 / (tail * count + 4))
    return quantile * (1 + pace * ((size > quantile) - tail))


@step
def learn_noise(noise: Record, error: float, scale: float, count: float, interval: float, excluded: bool) -> None:
    """Learns one error. An `excluded` error, such as one in a fault, updates only the recent scale."""
    size = abs(error)
    capped = size if count <= FIRST_ERRORS else min(size, noise["q99"] * scale)
    if size * 1e-9 > noise["usual"]:
        capped = max(capped, 0.1 * size)  # a scale of 0 could never grow by factors
    noise["recent"] += max(RECENT_WEIGHT, 1 / count) * (capped - noise["recent"])
    noise["last_error"] = error
    if excluded:
        return
    weight = max(USUAL_WEIGHT, 1 / count, min(interval * (1 / USUAL_SECONDS), RECENT_WEIGHT))
    noise["usual"] += weight * (capped - noise["usual"])
    if count <= FIRST_ERRORS:
        return
    noise["q90"] = max(0.5, updated_quantile(noise["q90"], size / scale, 0.1, count))
    noise["q99"] = min(100.0, max(noise["q90"], updated_quantile(noise["q99"], size / scale, 0.01, count)))
    if int(count) % 8 == 1:  # a power is slow, and the shape changes little
        heaviness = max(1.0, min(8.0, noise["q99"] / (GAUSSIAN_SHAPE * noise["q90"])))
        noise["stretch"] = np.float32(heaviness) ** np.float32(TAIL_POWER) * (1 + WARM_UP_SAMPLES / count)
