"""Graphite's plaintext protocol: `path[;tag=value...] value timestamp`."""

from collections.abc import Iterator

import numpy as np

from streamod.core.batch import Samples, salt
from streamod.core.series import Series
from streamod.core.text import excerpt
from streamod.formats.base import Block, Decoder, Rejects
from streamod.formats.table.cells import fingerprints, plain_numbers, text_at, tidy_texts
from streamod.formats.table.reader import reject_values
from streamod.formats.table.rows import Rows, Splitter
from streamod.formats.table.times import from_unix

_NOW = -1
_SPLITTER = Splitter(" ", width=3, fewest=3, quoting=False)


class GraphiteDecoder(Decoder):
    def decode(self, block: Block) -> Iterator[Samples]:
        faults, read = np.zeros(block.size, np.uint8), []
        for rows in _SPLITTER.split(block, faults):
            read.append(rows.lines)
            yield self._read(block, rows)
        if faults.any():
            rejects = Rejects(block.place)
            rejects.add_malformed(block, faults > 0, "path value timestamp", read)
            yield Samples.rejected(*rejects.found)

    def _read(self, block: Block, rows: Rows) -> Samples:
        paths, values, stamps = rows.columns
        rejects = Rejects(block.place_of(rows.lines))
        times, numbers = from_unix(plain_numbers(stamps)), plain_numbers(values)
        if (untimed := times == _NOW).any():
            times[untimed] = self.clock.take(int(np.count_nonzero(untimed)))
        mistimed = np.isnan(times)
        rejects.add("bad_time", mistimed, lambda row: f"{excerpt(text_at(stamps, row))} is not a Unix time")
        reject_values("the metric", values, ~mistimed & ~np.isfinite(numbers), rejects)
        numbers[mistimed] = np.nan
        return Samples(
            times,
            numbers[:, None],
            fingerprints(paths),
            np.array([salt("graphite")]),
            lambda rows, _: list(map(self._series, tidy_texts(paths, rows))),
            rejects.found,
        )

    def _series(self, path: str) -> Series:
        name, *tags = path.split(";")
        labels, ignored = {}, self.options.ignore
        for tag in tags:
            label, _, text = tag.partition("=")
            if label and text and label not in ignored:
                labels[label] = text
        return Series(name, labels)
