"""Forecasts the next value from three moving averages and the last value, with weights that are learned online."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.memory_kernel import clipped
from streamod.jit.compile import step

FAST_WEIGHT = 1 / 4  # weight of one sample in the fast moving average
MIDDLE_WEIGHT = 1 / 16  # in the middle one
SLOW_WEIGHT = 1 / 64  # in the slow one
DRIFT_WEIGHT = 1 / 1024  # in the averages that estimate a steady trend
LEARNING_RATE = 0.02  # step size for the three gains

FORECAST = np.dtype(
    [
        ("level", "f8"),  # the fast mean
        ("last", "f8"),  # this and the next two are distances from the level
        ("middle", "f8"),
        ("slow", "f8"),
        ("excess", "f8"),  # the part of the last error that was too large to learn
        ("mean_move", "f8"),  # from one sample to the next
        ("mean_stride", "f8"),  # the mean absolute change from one sample to the next
        ("drift", "f8"),  # the trend per second; 0 unless the series mostly moves one way
        ("mean_elapsed", "f4"),
        ("last_gain", "f4"),  # the gains are the regression weights of the three distances
        ("middle_gain", "f4"),
        ("slow_gain", "f4"),
    ]
)


@step
def predicted(forecast: Record) -> float:
    return float(
        forecast["level"]
        + forecast["last_gain"] * forecast["last"]
        + forecast["middle_gain"] * forecast["middle"]
        + forecast["slow_gain"] * forecast["slow"]
    )


@step
def learn_error(forecast: Record, error: float, bound: float, per_scale: float, share: float) -> None:
    """Normalised least mean squares. An error past `bound` is ignored once, and followed if it comes again."""
    capped = clipped(error, bound)
    last, middle, slow = forecast["last"], forecast["middle"], forecast["slow"]
    innovation = predicted(forecast) - forecast["level"] + capped
    a, b, c = clipped(last * per_scale, 1e9), clipped(middle * per_scale, 1e9), clipped(slow * per_scale, 1e9)
    gain_step = LEARNING_RATE * clipped(capped * per_scale, 2.0) / (a * a + b * b + c * c + 4)
    forecast["last_gain"] = clipped(forecast["last_gain"] + gain_step * a, 3.0)
    forecast["middle_gain"] = clipped(forecast["middle_gain"] + gain_step * b, 1.0)
    forecast["slow_gain"] = clipped(forecast["slow_gain"] + gain_step * c, 1.0)

    move = max(FAST_WEIGHT, share) * innovation
    forecast["last"] = innovation - move
    forecast["middle"] = middle + max(MIDDLE_WEIGHT, share) * (innovation - middle) - move
    forecast["slow"] = slow + max(SLOW_WEIGHT, share) * (innovation - slow) - move
    excess, before = error - capped, forecast["excess"]
    if excess != 0 and before != 0 and (excess > 0) == (before > 0):
        move += clipped(excess, abs(before))
    forecast["level"] += move
    forecast["excess"] = excess


@step
def learn_move(forecast: Record, move: float, elapsed: float, share: float) -> None:
    """Estimates the trend of a series that mostly moves one way, such as a disk that fills."""
    weight = max(DRIFT_WEIGHT, share)
    forecast["mean_move"] += weight * (move - forecast["mean_move"])
    forecast["mean_stride"] += weight * (abs(move) - forecast["mean_stride"])
    forecast["mean_elapsed"] += weight * (elapsed - forecast["mean_elapsed"])
    forecast["drift"] = 0.0
    if abs(forecast["mean_move"]) > 0.4 * forecast["mean_stride"] and forecast["mean_elapsed"] > 1e-3:
        trust = min(1.0, 4 * (abs(forecast["mean_move"]) / forecast["mean_stride"] - 0.4))
        forecast["drift"] = trust * forecast["mean_move"] / forecast["mean_elapsed"]
