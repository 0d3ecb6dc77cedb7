"""The thresholds to try, as positions from 0 for the quietest to 1 for the most sensitive."""

import math
from typing import Any

import numpy as np

from streamod.core.arrays import Flags, Floats, Indices
from streamod.evaluation.tuning.score_cache import ScoreCache

Changes = dict[str, Any]  # to a detector's block; None takes a key out
POSITIONS = np.linspace(0, 1, 50)
_FACTORS = {0.0: 0.001, 0.2: 0.2, 1.0: 4.0}  # by position: most steps are spent near the given sensitivity
_MOST_ANOMALOUS = 0.2  # of all rows, at the highest epsilon
_LOG_LIMIT = 700.0  # beyond this, an epsilon is no float


def sweep_thresholds(cache: ScoreCache, positions: Floats, known: Flags | None = None) -> list[tuple[Changes, Indices]]:
    """For each position, the setting and the rows at which incidents fire. Only `known` rows set the scale."""
    if getattr(cache.settings, "epsilon", None) and (raw := cache.scored.raw[... if known is None else known]).size:
        return _epsilons(cache, positions, raw)
    factors = np.exp(np.interp(positions, list(_FACTORS), np.log(list(_FACTORS.values()))))
    tried = [_rounded(cache.settings.sensitivity * factor) for factor in factors]
    return [({"sensitivity": each}, fired) for each, fired in zip(tried, cache.sweep(tried), strict=True)]


def _epsilons(cache: ScoreCache, positions: Floats, known: Floats) -> list[tuple[Changes, Indices]]:
    """Sweeps epsilon as a sensitivity: density < epsilon when (ceiling - log density) / (ceiling - log epsilon) > 1."""
    lowest, highest = np.quantile(known.clip(-_LOG_LIMIT, _LOG_LIMIT), [0, _MOST_ANOMALOUS])
    logs = highest + 1 - (highest - lowest + 2) ** (1 - positions)  # the steps widen towards the rarest row
    tried, ceiling = [_rounded(math.exp(each)) for each in logs], 2 * _LOG_LIMIT
    sweep = cache.sweep([1 / (ceiling - math.log(each)) for each in tried], ceiling - cache.scored.raw)
    return [({"epsilon": each, "sensitivity": None}, fired) for each, fired in zip(tried, sweep, strict=True)]


def _rounded(number: float) -> float:
    return float(f"{number:.3g}")
