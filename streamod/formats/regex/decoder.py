"""Log lines whose fields are the named groups of a regular expression."""

from collections.abc import Iterator

import numpy as np

from streamod.core.batch import Samples
from streamod.core.errors import InputError
from streamod.core.text import excerpt
from streamod.formats.base import Block, Decoder, Rejects
from streamod.formats.clocks import Clock
from streamod.formats.options import FieldOptions
from streamod.formats.table.cells import Spans, filled, split_plain
from streamod.formats.table.columns import Column
from streamod.formats.table.log_events import LogTable

_SEPARATOR = b"\x1f"  # of cells, which a line must not be split into


class RegexDecoder(Decoder):
    """Polars' engine never backtracks, so no line can make a pattern slow."""

    def __init__(self, options: FieldOptions, clock: Clock) -> None:
        super().__init__(options, clock)
        self._log = LogTable(options, clock)
        self.table = self._log.table

    def decode(self, block: Block) -> Iterator[Samples]:
        if not (pattern := self.options.pattern):
            raise InputError("the format regex needs a 'pattern'")
        (lines,) = split_plain(block.data.replace(_SEPARATOR, b" "), 1, _SEPARATOR.decode(), "\n")
        groups = lines.str.extract_groups(pattern).struct.unnest().get_columns() if "(" in pattern else []
        named = (cells for cells in groups if not cells.name.isdigit())
        columns = [Column(cells.name, Spans.of(cells), present=filled(cells)) for cells in named]
        matched = np.logical_or.reduce([np.zeros(block.size, bool), *map(filled, groups)])
        unmatched = filled(lines) & ~matched
        if (unsure := np.flatnonzero(unmatched)).size:  # every group may be optional
            rest = lines.gather(unsure)
            matched[unsure] = rest.str.contains(pattern).to_numpy()
            unmatched[unsure] = ~matched[unsure] & rest.str.contains(r"\S").to_numpy()
        samples, rejects = self._log.read(columns, matched, block.place), Rejects(block.place)
        rejects.add("no_match", unmatched, lambda line: f"the pattern does not match {excerpt(lines[line])}")
        samples.rejections += rejects.found
        yield samples
