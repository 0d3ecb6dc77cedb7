"""Turns a series' rows into the compact text that the report unpacks when its chart is opened."""

import zlib
from base64 import b64encode
from collections.abc import Sequence
from typing import Any

import numpy as np

from streamod.core.arrays import Indices, Records
from streamod.evaluation.result import Trace
from streamod.ui.history_kernel import POINT, thin

SPARK_POINTS = 38
_BAND_BITS = 12  # the band is drawn, and shown, to this fraction of its width


def shares(sizes: Indices, budget: int) -> Indices:
    """Cuts the largest down to one size, so that all fit.

    >>> shares(np.array([5, 100, 40]), 65).tolist()
    [5, 30, 30]
    """
    rising = np.sort(sizes)
    limits = (budget - (rising.cumsum() - rising)) // np.arange(len(sizes), 0, -1)
    return np.minimum(sizes, limits[limits < rising][0]) if sizes.sum() > budget else sizes


def pack_chart(trace: Trace, features: Sequence[str], most_points: int) -> dict[str, Any]:
    """`features` are those to chart, if the rows have any."""
    order = np.argsort(trace.times, kind="stable") if (np.diff(trace.times) < 0).any() else np.s_[:]
    subplots = {name: _thinned(_points(trace, name)[order], most_points) for name in features or [""]}
    scores = _thinned(next(iter(subplots.values())), SPARK_POINTS)["score"]
    return {
        "subplots": [{"name": name, "size": len(points), "packed": _pack(points)} for name, points in subplots.items()],
        "spark": scores.round(2).tolist(),
    }


def _points(trace: Trace, feature: str) -> Records:
    values, expected = trace.values, trace.expected
    if feature and trace.feature_values is not None and trace.feature_usual is not None:
        column = trace.features.index(feature)
        values, expected = trace.feature_values[:, column], trace.feature_usual[:, column]
    table = np.column_stack([trace.times, values, values, expected, trace.lower, trace.upper, trace.scores])
    return table.view(POINT).ravel()


def _thinned(points: Records, most: int) -> Records:
    if len(points) <= most:
        return points
    fewer = np.empty(most, POINT)
    thin(points, fewer)
    return fewer


def _pack(points: Records) -> str:
    """POINT's columns as little-endian doubles, split into a plane for each byte, which deflates far better.

    `high` is NaN where it equals `low`. Times and values are exact; the rest lose digits that nobody can see.
    """
    table = points.view(np.float64).reshape(len(points), -1).astype("<f8")
    rounded = table.view(POINT.newbyteorder("<")).ravel()
    rounded["high"][rounded["high"] == rounded["low"]] = np.nan
    with np.errstate(all="ignore"):
        grain = np.exp2(np.floor(np.log2(points["upper"] - points["lower"])) - _BAND_BITS)
        for field, step in {"expected": grain, "lower": grain, "upper": grain, "score": 2.0**-10}.items():
            coarse = np.ceil(points[field] / step) * step  # upwards, so that no score crosses 1
            rounded[field] = np.where(np.isfinite(coarse), coarse, points[field])
    planes = table.view(np.uint8).T
    return b64encode(zlib.compress(planes.tobytes(), 1)).decode()
