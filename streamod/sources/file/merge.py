"""Merges files that are each in order of time, such as one for each host, into one order."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from streamod.core.arrays import Floats
from streamod.core.batch import Samples
from streamod.sources.file.order import sorted_together


@dataclass
class OrderedFile:
    start: float  # the time of its first row
    batches: Iterator[Samples]
    on_passed: Callable[[Samples], None]  # is given the file's rows, in its own order, as they are passed on


@dataclass
class _Batch:
    file: OrderedFile
    samples: Samples
    reached: Floats  # the latest time up to each row, so that a late row keeps its place in its file
    passed: int = 0

    def rows_until(self, end: int) -> Samples:
        """The next rows, which must then be counted in `passed`."""
        samples, first = self.samples, self.passed
        return Samples(
            samples.times[first:end],
            samples.values[first:end],
            samples.row_prints[first:end],
            samples.column_prints,
            lambda rows, columns: samples.identify(rows + first, columns),
            [] if first else samples.rejections,
            samples.export,
            None if samples.truth is None else samples.truth[first:end],
        )


def merged(files: Sequence[OrderedFile]) -> Iterator[Samples]:
    """Opens a file only when its first row is due, so files that follow each other are read one at a time."""
    waiting, held = deque(sorted(files, key=lambda file: file.start)), list[_Batch]()
    while waiting or held:
        end = min((batch.reached[-1] for batch in held), default=np.inf)
        if waiting and waiting[0].start <= end:
            yield from _hold_next(waiting.popleft(), held)
            continue
        due = [batch for batch in held if batch.reached[batch.passed] <= end]
        stops = [int(batch.reached.searchsorted(end, "right")) for batch in due]
        parts = [batch.rows_until(stop) for batch, stop in zip(due, stops, strict=True)]
        times = np.concatenate([batch.reached[batch.passed : stop] for batch, stop in zip(due, stops, strict=True)])
        for samples, origins in sorted_together(parts, times):
            for batch, count in zip(due, np.bincount(origins, minlength=len(due)).tolist(), strict=True):
                if count:
                    batch.file.on_passed(batch.rows_until(batch.passed + count))
                    batch.passed += count
            yield samples
        held = [batch for batch in held if batch.passed < len(batch.reached)]
        for batch in due:
            if batch.passed == len(batch.reached):
                yield from _hold_next(batch.file, held)


def _hold_next(file: OrderedFile, held: list[_Batch]) -> Iterator[Samples]:
    """Passes on the batches that hold only rejections."""
    for samples in file.batches:
        if len(samples.times):
            held.append(_Batch(file, samples, np.maximum.accumulate(np.fmax(samples.times, file.start))))
            return
        yield samples
