"""Gets the samples of a table to the engine oldest first, and each of them once."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamod.core.alert import format_time
from streamod.core.arrays import Flags, Ids, Indices, State
from streamod.core.batch import Batch, Rejection, Samples
from streamod.core.report import Report
from streamod.core.series import Series
from streamod.engine.engine import REPLAY, Engine

_FEWEST_ROWS, _MOST_ROWS = 4096, 32768  # in a block
_BLOCK_CELLS = 1 << 17  # so that a block stays in the processor's cache


def in_time_order(samples: Samples, series_are_joined: bool) -> Iterator[tuple[Samples, Indices]]:
    """Blocks of the table, each with the numbers of its rows. The first has the rejections."""
    count, width = samples.values.shape
    size = min(max(_BLOCK_CELLS // (width or 1), _FEWEST_ROWS), _MOST_ROWS)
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


class Overlap:
    """Takes out of each table the samples that earlier tables held, or that are older than those.

    A series may have several samples at one time, and a table may end among them. So their number and first value are
    kept, which tell whether the next table repeats them or goes on.
    """

    def __init__(self, engine: Engine) -> None:
        self._table = engine.table
        self._state = State(first=np.float64, last=np.float64, last_count=np.int64, last_value=np.float64)

    def remove(self, blocks: list[Samples]) -> list[Samples]:
        """The blocks are those of one table, oldest first."""
        batches = [self._table.resolve(block, REPLAY, Report()) for block in blocks]
        if not batches:
            return []
        ids, times, values = (np.concatenate([each[column] for each in batches]) for column in range(3))
        batch = Batch(ids, times, values)
        self._state.reserve(len(self._table.ids.keys))
        is_known = self._state["last_count"][batch.ids] > 0
        if (is_known & (batch.times <= self._state["last"][batch.ids])).any():
            old = is_known & self._are_old(batch)
            parts = np.split(old, np.cumsum([len(each.ids) for each in batches[:-1]], dtype=np.int64))
            blocks = [self._without(*each) for each in zip(blocks, batches, parts, strict=True)]
            batch, is_known = batch.take(~old), is_known[~old]
        self._note(batch, is_known)
        return blocks

    def _are_old(self, batch: Batch) -> Flags:
        ids, times, values = batch[:3]
        old: Flags = times < self._state["last"][ids]
        tied = np.flatnonzero(times == self._state["last"][ids])
        tied = tied[np.argsort(ids[tied], kind="stable")]
        firsts = ids[tied].searchsorted(ids[tied])
        repeats = np.isin(ids[tied], ids[old]) | (values[tied[firsts]] == self._state["last_value"][ids[tied]])
        old[tied] = repeats & (np.arange(len(tied)) - firsts < self._state["last_count"][ids[tied]])
        return old

    def _without(self, block: Samples, batch: Batch, old: Flags) -> Samples:
        if not old.any():
            return block
        values = block.values.copy()
        numbers = np.where(np.isfinite(values), np.arange(values.size).reshape(values.shape), np.nan)
        cells = self._table.resolve(replace(block, values=numbers), REPLAY, Report()).values.astype(np.int64)
        values.flat[cells[old]] = np.nan
        late = old & (batch.times < self._state["first"][batch.ids])
        found = [
            self._rejection("late", batch.take(late), "is older than the tables before; give them oldest first"),
            self._rejection("repeated", batch.take(old & ~late), "falls within an earlier table"),
        ]
        return replace(block, values=values, rejections=block.rejections + [each for each in found if each.size])

    def _rejection(self, reason: str, batch: Batch, why: str) -> Rejection:
        def describe(n: int) -> str:
            return f"{Series.from_key(self._table.ids.keys[batch.ids[n]])} at {format_time(batch.times[n])} {why}"

        return Rejection(reason, len(batch.ids), describe)

    def _note(self, batch: Batch, is_known: Flags) -> None:
        ids, times, values = batch[:3]
        state, last = self._state, self._state["last"]
        if not is_known.all():
            new: Ids = ids[~is_known]
            state["first"][new], last[new] = np.inf, -np.inf
            np.minimum.at(state["first"], new, times[~is_known])
        before = last[ids]
        np.maximum.at(last, ids, times)
        at_end = np.flatnonzero(times == last[ids])[::-1]
        moved = at_end[times[at_end] > before[at_end]]
        state["last_count"][ids[moved]], state["last_value"][ids[moved]] = 0, values[moved]
        np.add.at(state["last_count"], ids[at_end], 1)
