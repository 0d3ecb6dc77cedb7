"""How large forecast errors get: their present scale, and the shape of their tail."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.memory_kernel import DAY, LARGEST_WIDTH
from streamod.jit.compile import step

RECENT_WEIGHT = 0.03
RECENT_SHARE = 0.2  # of the scale; the rest is the usual size
USUAL_WEIGHT = 1 / 4000  # at least
USUAL_SECONDS = 30 * DAY
QUANTILE_STEP = 0.012
REACH = 2.3  # times the 99% quantile, for a Gaussian tail
GAUSSIAN_SHAPE = 1.6  # the 99% quantile of a Gaussian's sizes over the 90% one
TAIL_POWER = 1.6
YOUTH = 20.0  # samples at which the reach is doubled for want of evidence
FIRST_Q99 = 3.0
FIRST_ERRORS = 8  # they are learned whole, since there is no scale yet to cap them
LIGHT_SHAPE = 2.0  # the most that a light tail's 99% quantile is over its 90% one
RUN_GAIN = 3.0  # how far an error narrows the band for the next, as a multiple of its size
STEPS_OF_RESOLUTION = 2.5

NOISE = np.dtype(
    [
        ("recent", "f8"),  # mean size of an error
        ("usual", "f8"),
        ("last_error", "f8"),
        ("resolution", "f8"),  # the step in which the values move, if they are counts or rounded
        ("q90", "f4"),  # quantiles of an error's size over the scale
        ("q99", "f4"),
        ("stretch", "f4"),  # of the reach, for a heavy or little-known tail
        ("moves", "f4"),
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
    """The size that an error should hardly ever reach."""
    return float(min(REACH * scale * noise["q99"] * noise["stretch"], LARGEST_WIDTH))


@step
def narrowed(noise: Record, width: float, sign: float) -> float:
    """A heavy tail explains one large error, but not two in a row on the same side."""
    light_tailed = width / noise["stretch"] * min(1.0, LIGHT_SHAPE * noise["q90"] / noise["q99"])
    return float(max(light_tailed, width - RUN_GAIN * max(0.0, sign * noise["last_error"])))


@step
def trusted_resolution(noise: Record, age: float) -> float:
    """One blip after days of stillness is an event, not yet the grain of the series."""
    return float(noise["resolution"]) if noise["moves"] >= 6 or noise["moves"] * DAY >= 2 * age else 0.0


@step
def learn_resolution(noise: Record, move: float) -> None:
    """Euclid's algorithm, a step for each move. On continuous values it soon falls to nothing."""
    grain = noise["resolution"]
    noise["moves"] += 1
    if grain == 0:
        noise["resolution"] = move
    elif move < 16 * grain:
        small, large = min(move, grain), max(move, grain)
        rest = abs(large - small * np.rint(min(large / small, 1e15)))
        noise["resolution"] = rest if 0.1 * small < rest < small else small


@step
def tracked(quantile: float, size: float, tail: float, count: float) -> float:
    """Steps up when passed and down otherwise, so that it rests where a share `tail` of sizes passes it."""
    pace = max(QUANTILE_STEP, 1 / (tail * count + 4))
    return quantile * (1 + pace * ((size > quantile) - tail))


@step
def learn_noise(noise: Record, error: float, scale: float, count: float, interval: float, apart: bool) -> None:
    """An error that stands `apart` from the noise, as in a fault, teaches only the recent scale."""
    size = abs(error)
    tame = size if count <= FIRST_ERRORS else min(size, noise["q99"] * scale)
    if size * 1e-9 > noise["usual"]:
        tame = max(tame, 0.1 * size)  # a scale of 0 could never grow by factors
    noise["recent"] += max(RECENT_WEIGHT, 1 / count) * (tame - noise["recent"])
    noise["last_error"] = error
    if apart:
        return
    weight = max(USUAL_WEIGHT, 1 / count, min(interval * (1 / USUAL_SECONDS), RECENT_WEIGHT))
    noise["usual"] += weight * (tame - noise["usual"])
    if count <= FIRST_ERRORS:
        return
    noise["q90"] = max(0.5, tracked(noise["q90"], size / scale, 0.1, count))
    noise["q99"] = min(100.0, max(noise["q90"], tracked(noise["q99"], size / scale, 0.01, count)))
    if int(count) % 8 == 1:  # a power is slow, and the shape changes little
        heaviness = max(1.0, min(8.0, noise["q99"] / (GAUSSIAN_SHAPE * noise["q90"])))
        noise["stretch"] = np.float32(heaviness) ** np.float32(TAIL_POWER) * (1 + YOUTH / count)
