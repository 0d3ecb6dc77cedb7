"""Log lines of `key=value` pairs."""

import re
from collections.abc import Iterator

import numpy as np

from streamod.core.arrays import Indices, Records
from streamod.core.batch import Samples
from streamod.core.text import excerpt
from streamod.formats.base import Block, Decoder, Rejects
from streamod.formats.clocks import Clock
from streamod.formats.jsonl import kernel as tables
from streamod.formats.logfmt.kernel import scan
from streamod.formats.options import FieldOptions
from streamod.formats.table.cells import Escapes, Spans
from streamod.formats.table.columns import Column
from streamod.formats.table.log_events import LogTable
from streamod.formats.table.rows import MOST_CELLS

_ESCAPES = Escapes("\\", lambda text: re.sub(r'\\(["\\])', r"\1", text))
_SHORTEST_PAIR = len("a= ")


class LogfmtDecoder(Decoder):
    def __init__(self, options: FieldOptions, clock: Clock) -> None:
        super().__init__(options, clock)
        self._log = LogTable(options, clock)
        self.table = self._log.table

    def decode(self, block: Block) -> Iterator[Samples]:
        fields = np.empty(tables.MAX_FIELDS, tables.FIELD)
        tokens = np.empty(len(block.data) // _SHORTEST_PAIR + 1, tables.TOKEN)
        first_tokens, outcomes = np.empty(block.size + 1, np.int64), np.empty(block.size, np.uint8)
        at = first = 0
        while first < block.size:  # once, unless the lines have very many keys between them
            places = np.full(2 * tables.MAX_FIELDS, -1)
            at, lines, known = scan(block.array, at, fields, places, tokens, first_tokens, outcomes[first:])
            if first_tokens[lines]:
                keys = fields[:known][["start", "end"]].tolist()
                names, stride = [block.data[a:b].decode(errors="replace") for a, b in keys], MOST_CELLS // known
                for start in range(0, lines, stride):
                    yield self._read(
                        block, first + start, names, tokens, first_tokens[start : min(start + stride, lines) + 1]
                    )
            first += lines
        rejects = Rejects(block.place)
        expected = "expected key=value pairs with closed quotes"
        rejects.add("malformed", outcomes == tables.MALFORMED, lambda n: f"{expected}, not {excerpt(block.lines[n])}")
        rejects.add("too_many_fields", outcomes == tables.TOO_MANY_FIELDS, f"more than {tables.MAX_FIELDS:,} keys")
        if rejects.found:
            yield Samples.rejected(*rejects.found)

    def _read(self, block: Block, first: int, names: list[str], tokens: Records, first_tokens: Indices) -> Samples:
        kinds = np.zeros((len(names), len(first_tokens) - 1), np.uint8)
        bounds = np.zeros((*kinds.shape, 2), np.int32)
        tables.tabulate(tokens, first_tokens, 0, kinds, bounds)
        present = kinds != tables.ABSENT
        # By name, so that the order of a line's samples does not depend on the lines around it.
        used = sorted(np.flatnonzero(present.any(axis=1)).tolist(), key=names.__getitem__)
        columns = [Column(names[i], Spans(block.array, bounds[i], _ESCAPES), present=present[i]) for i in used]
        return self._log.read(columns, np.diff(first_tokens) > 0, lambda row: block.place(first + row))
