"""Delimited text under a header."""

from collections.abc import Iterator

import numpy as np

from streamod.core.batch import Samples
from streamod.core.errors import InputError
from streamod.core.text import excerpt
from streamod.formats.base import Block, Decoder, Rejects
from streamod.formats.csv.layout import MOST_TITLE_CHARACTERS, MOST_TITLE_LINES, Layout, find_layout
from streamod.formats.table.columns import Column
from streamod.formats.table.reader import Table
from streamod.formats.table.rows import Splitter
from streamod.formats.table.rows_kernel import BAD_QUOTE, TOO_FEW, TOO_MANY

MAX_COLUMNS = 20_000


class CsvDecoder(Decoder):
    has_header = True
    layout: Layout | None = None

    def use_layout(self, layout: Layout) -> None:
        """Prepares for the rows under this header."""
        self.layout = layout
        self.table = Table(self.options, self.clock, layout.separator)
        self._splitter = Splitter(layout.separator, len(layout.names), layout.fewest, True, layout.headers)
        options = self.options
        listed = {name.lower() for name in (*options.labels, *options.ignore, *(options.values or ()))}
        self._names = [
            (name if options.time_field or name.lower() in listed else alias or name, name)
            for name, alias in zip(layout.names, layout.time_names, strict=True)
        ]

    def decode(self, block: Block) -> Iterator[Samples]:
        if self.layout:
            yield from self._read_rows(block)
        elif layout := _read_header(block):
            self.use_layout(layout)
            self.table.require(layout.names, block.place(max(layout.skip - 1, 0)))
            data = block.data.split(b"\n", layout.skip)[-1]
            rows = Block(data, block.size - layout.skip, lambda line: block.place(line + layout.skip), block.last)
            yield from self._read_rows(rows)
            block.unread = rows.unread
        else:
            block.unread = len(block.data)

    def _read_rows(self, block: Block) -> Iterator[Samples]:
        faults, read = np.zeros(block.size, np.uint8), []
        for cells, lines in self._splitter.split(block, faults):
            read.append(lines)
            columns = [
                Column(name, column, title=title)
                for (name, title), column in zip(self._names, cells, strict=True)
                if name
            ]
            yield self.table.read(columns, np.ones(len(lines), bool), block.place_of(lines))
        if faults.any():
            rejects, width = Rejects(block.place), len(self._names)
            causes = {
                BAD_QUOTE: "a stray quote",
                TOO_FEW: f"fewer than {width} fields",
                TOO_MANY: f"more than {width} fields",
            }
            rejects.add("malformed", faults > 0, lambda n: f"{causes[faults[n]]} in {excerpt(block.lines[n])}", read)
            yield Samples.rejected(*rejects.found)


def _read_header(block: Block) -> Layout | None:
    lines = [line.decode(errors="replace") for line in block.data.split(b"\n", MOST_TITLE_LINES)[:-1]]
    complete = block.last or len(lines) == MOST_TITLE_LINES or sum(map(len, lines)) > MOST_TITLE_CHARACTERS
    layout = find_layout(lines, complete)
    if layout and len(layout.names) > MAX_COLUMNS:
        raise InputError(f"{block.place(layout.skip - 1)}: more than {MAX_COLUMNS:,} columns")
    if layout is None and complete and (block.data.strip() or not block.last):
        raise InputError(
            f"{block.place(0)}: found no header with a row of numbers under it; the text begins {excerpt(lines[0])}"
        )
    return layout
