"""The common and combined log formats of nginx, Apache and others."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from streamod.core.batch import Samples
from streamod.formats.access_log import kernel as scanner
from streamod.formats.base import Block, Decoder, Rejects
from streamod.formats.clocks import Clock
from streamod.formats.options import FieldOptions
from streamod.formats.table.cells import Spans, filled, plain_numbers
from streamod.formats.table.columns import Column
from streamod.formats.table.log_events import LogTable, status_classes

_EXPECTED = 'client - user [time] "request" status bytes'
# By the scanner's units. A bare number is scored as it is written.
_PER_SECOND = np.array([1, 1, 1, 1e3, 1e6])
# Apache (%D) and Traefik (12ms) date a line by the start of its request, and nginx (0.012) by the end.
_TO_END = np.array([1e-6, 0, 0, 1e-3, 1e-6])
_LONGEST_REQUEST = 86400.0  # a larger number is something else


class AccessLogDecoder(Decoder):
    def __init__(self, options: FieldOptions, clock: Clock) -> None:
        super().__init__(options, clock)
        self._log = LogTable(options.model_copy(update={"time_field": None}), clock, sizes=["bytes"])
        self._log.table.learned.roles |= {"bytes": "metric", "request_time": "metric"}
        wanted = {"time", "bytes", *map(str.lower, options.labels)}
        self._fields = [(index, name) for index, name in enumerate(scanner.FIELDS) if name in wanted]

    def decode(self, block: Block) -> Iterator[Samples]:
        bounds = np.zeros((len(scanner.FIELDS) + 1, block.size, 2), np.int32)
        statuses, outcomes = np.empty(block.size, np.int32), np.empty(block.size, np.uint8)
        units = np.zeros(block.size, np.uint8)
        scanner.scan(block.array, bounds, units, statuses, outcomes)
        columns = [status_classes(statuses)]
        for index, name in self._fields:
            cells = Spans(block.array, bounds[index])
            if name == "time" or filled(cells).any():
                columns.append(Column(name, cells, present=None if name == "time" else filled(cells)))
        durations, to_end = Spans(block.array, bounds[scanner.REQUEST_TIME]), np.zeros(block.size)
        if (timed := filled(durations)).any():
            written = plain_numbers(durations)
            columns.append(Column("request_time", pl.Series(written / _PER_SECOND.take(units)), present=timed))
            to_end = written * _TO_END.take(units)
        samples, rejects = self._log.read(columns, outcomes == scanner.GOOD, block.place), Rejects(block.place)
        if len(samples.times):  # the preview of a file gives none
            samples.times = samples.times + np.where(to_end < _LONGEST_REQUEST, to_end, 0)
        rejects.add_malformed(block, outcomes == scanner.MALFORMED, _EXPECTED)
        samples.rejections += rejects.found
        yield samples
