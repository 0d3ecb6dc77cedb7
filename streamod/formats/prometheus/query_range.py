"""The reply to one of Prometheus' range queries."""

import re
from typing import NamedTuple

import numpy as np
import orjson

from streamod.core.arrays import Floats, Indices
from streamod.core.errors import InputError
from streamod.core.text import excerpt
from streamod.formats.table.cells import plain_numbers, split_plain

# No label can look like this, since a quote inside a JSON string is escaped.
_VALUES = re.compile(rb'"values"\s*:\s*\[([-+.,\w\s"\[\]]*)\]')


class Matrix(NamedTuple):
    """Its points are in time order."""

    metrics: list[dict[str, str]]  # the labels of each series
    owners: Indices  # the series of each point
    times: Floats
    values: Floats
    histograms: int  # series of native histograms, which have no values
    warnings: list[str]


def read_matrix(body: bytes) -> Matrix:
    """The points are cut out and read as a table, since a JSON parser would make three objects of each."""
    pieces = _VALUES.split(body)
    points = [piece.translate(None, b'" \t\r\n') for piece in pieces[1::2]]
    try:
        reply = orjson.loads(b'"values":0'.join(pieces[::2]))
        result = reply["data"]["result"] or []
        metrics = [dict(series.get("metric", {})) for series in result if series.get("values") == 0]
        warnings = [str(warning) for warning in reply.get("warnings") or ()]
        histograms = sum("histograms" in series for series in result)
        well_formed = reply["data"]["resultType"] == "matrix" and len(metrics) == len(points)
    except (ValueError, TypeError, KeyError, AttributeError):
        well_formed = False
    if well_formed and all(isinstance(text, str) for metric in metrics for text in metric.values()):
        owners = np.repeat(np.arange(len(points)), [piece.count(b"[") for piece in points])
        table = b"".join(piece + b"," for piece in points if piece).replace(b"],", b"\n").replace(b"[", b"")
        times, values = map(plain_numbers, split_plain(table, 2, ",", "\n"))
        if len(times) == len(owners):
            order = np.argsort(times, kind="stable")
            return Matrix(metrics, owners[order], times[order], values[order], histograms, warnings)
    raise InputError(f"the reply is not the result of a range query: {excerpt(body[:200])}")
