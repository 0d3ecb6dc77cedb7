"""Splits delimited lines into columns."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Bytes, Indices
from streamod.formats.base import Block
from streamod.formats.table.cells import Escapes, Spans
from streamod.formats.table.rows_kernel import split

MOST_CELLS = 2_000_000  # in one table, which bounds memory however short the lines are
_DOUBLED_QUOTES = Escapes('"', lambda cell: cell[1:].replace('""', '"') if cell.startswith('"') else cell)


class Rows(NamedTuple):
    columns: list[Spans]
    lines: Indices  # the line of the block on which each row starts


class Splitter:
    def __init__(self, separator: str, width: int, fewest: int, quoting: bool, headers: Sequence[str] = ()) -> None:
        """A row has from `fewest` to `width` cells. Lines that repeat one of the `headers` are passed over."""
        self._width = width
        self._escapes = _DOUBLED_QUOTES if quoting else None
        self._dialect = ord(separator), ord('"') if quoting else -1, fewest
        lines = [f"{header}\n".encode() for header in headers]
        self._headers = np.frombuffer(b"".join(lines), np.uint8), np.cumsum([0, *map(len, lines)])[:-1]

    def split(self, block: Block, faults: Bytes) -> Iterator[Rows]:
        """Marks each line that makes no row in `faults`, and sets `block.unread`."""
        text, at, line = block.array, 0, 0
        while line < block.size:
            room = min(block.size - line, MOST_CELLS // self._width)
            bounds, lines = np.empty((self._width, room, 2), np.int32), np.empty(room, np.int64)
            at, line, count = split(text, at, line, *self._dialect, block.last, *self._headers, bounds, lines, faults)
            if count:
                yield Rows([Spans(text, column[:count], self._escapes) for column in bounds], lines[:count])
            if count < room:
                break
        block.unread = len(text) - at
