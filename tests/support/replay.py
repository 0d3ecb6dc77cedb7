"""Drives the readers and the engine within the test's own process."""

from collections import Counter
from itertools import pairwise

import numpy as np

from streamod.config.load import parse_config
from streamod.core.batch import Arrival, Samples
from streamod.core.series import Series
from streamod.formats.clocks import RowClock
from streamod.formats.options import FieldOptions
from streamod.formats.reader import LineReader, Stream
from streamod.runtime.assembly import build_engine

START = 1_772_323_200  # 2026-03-01T00:00:00Z


def decode(text, format=None, cuts=(), **options):
    """The batches that a stream gives if it arrives in pieces, cut at these bytes."""
    data = text.encode() if isinstance(text, str) else text
    reader, stream = LineReader(format, FieldOptions(**options), RowClock()), Stream("input")
    for start, end in pairwise([0, *sorted(cuts), len(data)]):
        reader.feed(stream, data[start:end])
        yield from reader.flush()
    reader.end(stream)
    yield from reader.flush()


class Read:
    """Batches as plain lists: `samples` holds (series, time, value)."""

    def __init__(self, batches):
        self.samples, self.rejected, self.messages = [], Counter(), []
        for batch in batches:
            rows, columns = np.nonzero(np.isfinite(batch.values))
            names = map(str, batch.identify(rows, columns)) if len(rows) else []
            self.samples += zip(names, batch.times[rows].tolist(), batch.values[rows, columns].tolist(), strict=True)
            for reason, size, describe, _ in batch.rejections:
                self.rejected[reason] += size
                self.messages += map(describe, range(min(size, 20)))


def read(text, format=None, cuts=(), **options):
    return Read(decode(text, format, cuts, **options))


class Replay:
    """An engine for a config, and everything that it has reported."""

    def __init__(self, *detectors, **config):
        self.engine = build_engine(parse_config(config | ({"detectors": list(detectors)} if detectors else {})))
        self.reports = []

    def feed(self, batches, source="test", now=None):
        self.reports += [self.engine.process(samples, Arrival(source, now)) for samples in batches]
        return self

    def send(self, rows, source="test", now=None):
        """Takes (name, time, value) or (name, labels, time, value)."""
        series = [Series(row[0], row[1] if len(row) == 4 else {}) for row in rows]
        times, values = (np.array([row[index] for row in rows], float) for index in (-2, -1))
        return self.feed([Samples.of(series, times, values)], source, now)

    def values(self, values, name="value", start=0, step=1):
        return self.send([(name, start + index * step, value) for index, value in enumerate(values)])

    def tick(self, now, source="test"):
        self.reports.append(self.engine.tick(source, now))
        return self

    def finish(self):
        self.reports.append(self.engine.finish())
        return self

    @property
    def alerts(self):
        return [alert.line() for report in self.reports for alert in report.alerts]

    @property
    def scored(self):
        return [scored for report in self.reports for scored in report.scored]

    @property
    def verdicts(self):
        return np.concatenate([scored.verdicts for scored in self.scored])

    @property
    def rejected(self):
        counts = Counter()
        for report in self.reports:
            for reason, size, *_ in report.rejections:
                counts[reason] += size
        return counts
