"""One JSON object on each line."""

import json
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Bytes, Flags, Indices, Records
from streamod.core.batch import Samples
from streamod.core.text import excerpt
from streamod.formats.base import Block, Decoder, Place, Rejects
from streamod.formats.clocks import Clock
from streamod.formats.jsonl import kernel as scanner
from streamod.formats.options import FieldOptions
from streamod.formats.table.cells import Escapes, Spans
from streamod.formats.table.reader import Column, Table, nested_name
from streamod.formats.table.rows import MOST_CELLS


class JsonLinesDecoder(Decoder):
    def __init__(self, options: FieldOptions, clock: Clock) -> None:
        super().__init__(options, clock)
        self.table = Table(options, clock)

    def decode(self, block: Block) -> Iterator[Samples]:
        text, at, first = np.frombuffer(block.data + scanner.BOOLEANS, np.uint8), 0, 0
        fields, tokens = np.empty(scanner.MAX_FIELDS, scanner.FIELD), np.empty(len(text) // 4 + 1, scanner.TOKEN)
        first_tokens, outcomes = np.empty(block.size + 1, np.int64), np.empty(block.size, np.uint8)
        while first < block.size:  # once, unless the lines have very many keys between them
            places = np.full(2 * scanner.MAX_FIELDS, -1)
            at, lines, known, width = scanner.scan(text, at, fields, places, tokens, first_tokens, outcomes[first:])
            if first_tokens[lines]:
                names, stride = _column_names(block.data, fields[:known]), MOST_CELLS // width
                for start in range(0, lines, stride):
                    columns = _columns(text, names, tokens, first_tokens[start : min(start + stride, lines) + 1])
                    yield self._read(columns, partial(_place_of_row, block, first + start))
            first += lines
        rejects = Rejects(block.place)
        rejects.add("malformed", outcomes == scanner.MALFORMED, lambda line: _why_malformed(block.lines[line]))
        rejects.add("too_deep", outcomes == scanner.TOO_DEEP, f"nested more than {scanner.MAX_DEPTH} deep")
        rejects.add("too_many_fields", outcomes == scanner.TOO_MANY_FIELDS, f"more than {scanner.MAX_FIELDS:,} keys")
        if rejects.found:
            yield Samples.rejected(*rejects.found)

    def _read(self, found: "_Columns", place: Place) -> Samples:
        samples = self.table.read(found.columns, found.usable, place)
        if self.options.values is None:
            rejects, ignored = Rejects(place), [name.lower() for name in self.options.ignore]
            for name, is_list in found.lists:
                if name.lower() not in ignored:
                    rejects.add("list", is_list, f"{name} is a list, which is skipped")
            samples.rejections += rejects.found
        return samples


class _Columns(NamedTuple):
    columns: list[Column]
    usable: Flags
    lists: list[tuple[str, Flags]]


def _columns(text: Bytes, names: list[tuple[str, bool]], tokens: Records, first_tokens: Indices) -> _Columns:
    kinds = np.zeros((len(names), len(first_tokens) - 1), np.uint8)
    bounds = np.zeros((*kinds.shape, 2), np.int32)
    scanner.tabulate(tokens, first_tokens, len(text) - len(scanner.BOOLEANS), kinds, bounds)
    is_text, is_list = kinds == scanner.TEXT, kinds == scanner.LIST
    present = (kinds != scanner.ABSENT) & ~is_list
    # By name, so that the order of a line's samples does not depend on the lines around it.
    used = sorted(np.flatnonzero(present.any(axis=1)).tolist(), key=names.__getitem__)
    return _Columns(
        [Column(names[i][0], Spans(text, bounds[i], _ESCAPES), is_text[i], present[i], names[i][1]) for i in used],
        np.diff(first_tokens) > 0,
        [(names[index][0], is_list[index]) for index in np.flatnonzero(is_list.any(axis=1))],
    )


def _place_of_row(block: Block, first_line: int, row: int) -> str:
    return block.place(first_line + row)


def _column_names(data: bytes, fields: Records) -> list[tuple[str, bool]]:
    paths: list[list[str]] = []
    names = {}
    for _, parent, start, end, column in fields.tolist():
        paths.append([*(paths[parent] if parent >= 0 else ()), _unescape(data[start:end].decode(errors="replace"))])
        if column >= 0:
            names[column] = nested_name(paths[-1])
    return [names[column] for column in range(len(names))]


def _unescape(text: str) -> str:
    try:
        return str(json.loads(f'"{text}"')).encode(errors="backslashreplace").decode() if "\\" in text else text
    except ValueError:
        return text  # a stray backslash, as in a Windows path


_ESCAPES = Escapes("\\", _unescape)


def _why_malformed(line: bytes) -> str:
    try:
        json.loads(line[:10_000].decode(errors="replace"))
    except json.JSONDecodeError as error:
        return f"not JSON ({error.msg.lower().removesuffix(' at')} at column {error.colno}): {excerpt(line)}"
    except (ValueError, RecursionError):
        pass
    return f"not a JSON object: {excerpt(line)}"
