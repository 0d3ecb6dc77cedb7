"""Finds the row of the input that each row of scores came from."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl

from streamod.core.arrays import Floats, Ids, Indices
from streamod.core.batch import Samples
from streamod.core.report import Report, Scored
from streamod.engine.detector_runner import DetectorRunner
from streamod.engine.engine import REPLAY, Engine

UNKNOWN = -1


class Trace(NamedTuple):
    """Samples as a detector got them, each with its row of the input."""

    slots: Ids
    times: Floats
    rows: Indices


class Origins:
    """Rows count from 0 in the table at hand. Those kept from earlier tables follow on."""

    def __init__(self, engine: Engine, runner: DetectorRunner) -> None:
        self._engine, self._runner = engine, runner
        self._traces: list[Trace] = []
        self._waiting = Trace(np.zeros(0, np.int32), np.zeros(0), np.zeros(0, np.int64))
        self._waiting_index = pd.Index([])

    def of(self, scored: list[Scored], samples: Samples, rows: Indices) -> list[Indices]:
        """For a block that has just been processed. A row of features that had to wait is left `UNKNOWN`.

        If each row has got one score, the answer holds `rows` itself.
        """
        joined = bool(self._runner.settings.features)
        if not joined and [len(each.slots) for each in scored] == [samples.values.size]:
            return [rows.repeat(samples.values.shape[1]) if samples.values.size != len(rows) else rows]
        if joined and len(scored) == 1 and self._is_row_for_row(scored[0], samples):
            return [rows]
        # With their places in the block for times, the samples show where each went in the engine's batch.
        numbered = replace(samples, times=np.arange(len(rows), dtype=np.float64))
        batch = self._engine.table.resolve(numbered, REPLAY, Report())
        places = batch.times.astype(np.int64)
        if not joined:
            return [rows[places[each.positions]] for each in scored]
        trace = Trace(self._runner.router.state["slot"].take(batch.ids) - 1, samples.times[places], rows[places])
        self._traces.append(trace)
        return [
            np.where(trace.times[each.positions] == each.times, trace.rows[each.positions], UNKNOWN) for each in scored
        ]

    def _is_row_for_row(self, scored: Scored, samples: Samples) -> bool:
        """Whether each row of the block held just the features, and was scored as soon as its last one came."""
        width = len(self._runner.settings.features)
        return (
            samples.values.shape[1] == width
            and np.array_equal(scored.positions, np.arange(width - 1, samples.values.size, width))
            and np.array_equal(scored.times, samples.times)
        )

    def complete(
        self, origins: Indices, slots: Indices, times: Floats, index: pd.Index, more_may_come: bool
    ) -> pd.Index:
        """Fills in the unknown origins by group and time, and returns the index that all origins refer to."""
        if not self._runner.settings.features:
            return index
        traces, self._traces = [self._waiting._replace(rows=self._waiting.rows + len(index)), *self._traces], []
        if len(self._waiting_index):
            index = index.append(self._waiting_index) if len(index) else self._waiting_index
        late = np.flatnonzero(origins == UNKNOWN)
        if not (len(late) or more_may_come):
            return index
        known = Trace(*map(np.concatenate, zip(*traces, strict=True)))
        if len(late):
            wanted = pl.DataFrame({"slots": slots[late].astype(np.int32), "times": times[late]})
            found = wanted.join(
                pl.DataFrame(known._asdict()).unique(["slots", "times"], keep="first"),
                on=["slots", "times"],
                how="left",
                maintain_order="left",
            )
            origins[late] = found["rows"].fill_null(len(index) - 1).to_numpy()
        done_until = np.full(len(self._runner.slots.keys), -np.inf if more_may_come else np.inf)
        np.maximum.at(done_until, slots, times)
        waits = np.flatnonzero(known.times > done_until[known.slots])
        self._waiting = Trace(known.slots[waits], known.times[waits], np.arange(len(waits)))
        self._waiting_index = index.take(known.rows[waits])
        return index
