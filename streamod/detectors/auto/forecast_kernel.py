"""The next value: a weighted sum of the last one and three running means, with weights that are learned online."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.seasonality.numbers_kernel import LARGEST, clipped
from streamod.jit.compile import step

LEARNING_RATE = 0.02
DRIFT_WEIGHT = 1 / 1024
STEADY = 0.4  # a series drifts if its mean move is over this share of its moves' mean size

FORECAST = np.dtype(
    [
        ("level", "f8"),  # the mean of about 4 samples
        ("terms", "f8", (3,)),  # the last value and the means of about 16 and 64 samples, as distances from the level
        ("gains", "f8", (3,)),
        ("mean_move", "f8"),  # from one sample to the next
        ("mean_stride", "f8"),  # the same, without its sign
        ("mean_elapsed", "f8"),
        ("drift", "f8"),  # for each second
    ]
)


@step
def predicted(forecast: Record) -> float:
    terms, gains = forecast["terms"], forecast["gains"]
    return float(forecast["level"] + terms[0] * gains[0] + terms[1] * gains[1] + terms[2] * gains[2])


@step
def move_forecast(forecast: Record, change: float) -> None:
    forecast["level"] = clipped(forecast["level"] + change, LARGEST)


@step
def restart_forecast(forecast: Record, level: float) -> None:
    forecast["level"] = level
    for term in range(3):
        forecast["terms"][term] = 0.0


@step
def learn_error(forecast: Record, error: float, scale: float, share: float) -> None:
    """Normalised least mean squares. `share` is one over the samples so far, the least weight of a sample."""
    terms, gains = forecast["terms"], forecast["gains"]
    offset = predicted(forecast) - forecast["level"] + error
    power = terms[0] * terms[0] + terms[1] * terms[1] + terms[2] * terms[2] + 4 * scale * scale
    pull, move = LEARNING_RATE * clipped(error, 2 * scale) / power, max(1 / 4, share) * offset
    for term, weight in ((0, 1.0), (1, 1 / 16), (2, 1 / 64)):
        gains[term] = clipped(gains[term] + pull * terms[term], 1.0 if term else 3.0)
        terms[term] += max(weight, share) * (offset - terms[term]) - move
    forecast["level"] += move


@step
def learn_drift(forecast: Record, move: float, elapsed: float, share: float) -> None:
    weight = max(DRIFT_WEIGHT, share)
    forecast["mean_move"] += weight * (move - forecast["mean_move"])
    forecast["mean_stride"] += weight * (abs(move) - forecast["mean_stride"])
    forecast["mean_elapsed"] += weight * (elapsed - forecast["mean_elapsed"])
    forecast["drift"] = 0.0
    proven = forecast["mean_move"] ** 2 > 4 * share * forecast["mean_stride"] ** 2  # beyond chance, in so few moves
    if proven and abs(forecast["mean_move"]) > STEADY * forecast["mean_stride"] and forecast["mean_elapsed"] > 1e-3:
        steadiness = min(1.0, 4 * (abs(forecast["mean_move"]) / forecast["mean_stride"] - STEADY))
        forecast["drift"] = steadiness * forecast["mean_move"] / forecast["mean_elapsed"]
