"""Cuts a table into blocks for the engine, oldest rows first."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamod.core.arrays import Indices
from streamod.core.batch import Samples

_MIN_ROWS, _MAX_ROWS = 4096, 32768  # in a block
_BLOCK_CELLS = 1 << 17  # so that a block stays in the processor's cache

Block = tuple[Samples, Indices]  # some rows of a table, with their row numbers


def in_time_order(samples: Samples, series_are_joined: bool) -> Iterator[Block]:
    """The first block has the table's rejections."""
    count, width = samples.values.shape
    size = min(max(_BLOCK_CELLS // (width or 1), _MIN_ROWS), _MAX_ROWS)
    order = _order(samples, series_are_joined)
    for start in range(0, count, size):
        rows = np.arange(start, min(start + size, count)) if order is None else order[start : start + size]
        block = samples if count <= size and order is None else _take(samples, rows, order is None)
        yield replace(block, rejections=[]) if start else block, rows


def _order(samples: Samples, series_are_joined: bool) -> Indices | None:
    """None if the rows can stay as they are, as when one host's rows follow another's."""
    times, prints = samples.times, samples.row_prints
    if (times[1:] >= times[:-1]).all():
        return None
    if not series_are_joined:
        changes = prints[1:] != prints[:-1]
        runs = np.append(prints[0], prints[1:][changes])
        if ((times[1:] >= times[:-1]) | changes).all() and len(np.unique(runs)) == len(runs):
            return None
    if np.count_nonzero(times[1:] < times[:-1]) > 2 * np.count_nonzero(times[1:] > times[:-1]):
        return len(times) - 1 - np.argsort(times[::-1], kind="stable")  # rows of one time are newest first too
    return np.argsort(times, kind="stable")


def _take(samples: Samples, rows: Indices, adjacent: bool) -> Samples:
    part = slice(rows[0], rows[-1] + 1) if adjacent else rows
    return replace(
        samples,
        times=samples.times[part],
        values=samples.values[part],
        row_prints=samples.row_prints[part],
        identify=lambda chosen, columns: samples.identify(rows[chosen], columns),
    )
