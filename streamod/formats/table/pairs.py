"""Lines of key-value pairs, as in JSON and logfmt, as tables with a column for each key."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Bytes, Flags, Ids, Records
from streamod.core.batch import Samples
from streamod.formats.base import Block, Place, Rejects
from streamod.formats.table import pairs_kernel as kernel
from streamod.formats.table.rows import MOST_CELLS

Name = tuple[str, bool]  # of a column, and whether it is a label


class Pairs(NamedTuple):
    """Some lines of a block. Columns are sorted by name, so a line's samples do not depend on the lines around it."""

    text: Bytes
    columns: list[tuple[Name, Bytes, Ids]]  # with the kind and the bounds of each cell
    usable: Flags
    place: Place


def scan_pairs(
    block: Block,
    scan: Callable[..., tuple[int, int, int]],
    column_names: Callable[[bytes, Records], list[Name]],
    outcomes: Bytes,
) -> Iterator[Pairs]:
    """Runs a format's `scan` kernel over the block, and fills in the outcome of each line."""
    text, at, first = np.frombuffer(block.data + kernel.BOOLEANS, np.uint8), 0, 0
    fields, tokens = np.empty(kernel.MAX_FIELDS, kernel.FIELD), np.empty(len(text) // len("a= ") + 1, kernel.TOKEN)
    first_tokens = np.empty(block.size + 1, np.int64)
    while first < block.size:  # once, unless the lines have very many keys between them
        places = np.full(2 * kernel.MAX_FIELDS, -1)
        at, lines, known = scan(text, at, fields, places, tokens, first_tokens, outcomes[first:])
        if first_tokens[lines]:
            names = column_names(block.data, fields[:known])
            order, stride = sorted(range(len(names)), key=names.__getitem__), MOST_CELLS // len(names)
            for start in range(0, lines, stride):
                firsts = first_tokens[start : min(start + stride, lines) + 1]
                kinds = np.zeros((len(names), len(firsts) - 1), np.uint8)
                bounds = np.zeros((*kinds.shape, 2), np.int32)
                kernel.tabulate(tokens, firsts, len(block.data), kinds, bounds)
                is_used = kinds.max(axis=1)
                columns = [(names[index], kinds[index], bounds[index]) for index in order if is_used[index]]
                yield Pairs(
                    text, columns, np.diff(firsts) > 0, block.place_of(first + start + np.arange(kinds.shape[1]))
                )
        first += lines


def rejected_lines(block: Block, outcomes: Bytes, why_malformed: Callable[[bytes], str]) -> Iterator[Samples]:
    rejects = Rejects(block.place)
    rejects.add("malformed", outcomes == kernel.MALFORMED, lambda line: why_malformed(block.lines[line]))
    rejects.add("too_deep", outcomes == kernel.TOO_DEEP, f"nested more than {kernel.MAX_DEPTH} deep")
    rejects.add("too_many_fields", outcomes == kernel.TOO_MANY_FIELDS, f"more than {kernel.MAX_FIELDS:,} keys")
    if rejects.found:
        yield Samples.rejected(*rejects.found)
