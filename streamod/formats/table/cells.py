"""A column of cells: still in the text that it came in, or already a polars series."""

import unicodedata
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from streamod.core.arrays import Bytes, Fingerprints, Flags, Floats, Ids, Indices
from streamod.formats.table.cells_kernel import COPY_END, copy_cells, fingerprint, parse_numbers


class Escapes(NamedTuple):
    sign: str  # only a cell that holds this needs undoing
    undo: Callable[[str], str]


class Spans:
    """Cells as places in a text. Few of them ever become strings."""

    dtype = pl.String()

    def __init__(self, text: Bytes, bounds: Ids, escapes: Escapes | None = None) -> None:
        self.text = text
        self.bounds = bounds  # rows × (start, end)
        self.escapes = escapes

    @classmethod
    def of(cls, cells: "Cells") -> "Spans":
        if isinstance(cells, Spans):
            return cells
        strings = cells.cast(pl.String).fill_null("")
        sizes = strings.str.len_bytes().to_numpy()
        ends = np.cumsum(sizes)
        text = np.frombuffer(strings.str.join("").cast(pl.Binary).item(), np.uint8)
        return cls(text, np.column_stack([ends - sizes, ends]).astype(np.int32))

    def __len__(self) -> int:
        return len(self.bounds)

    def strings(self, rows: Indices) -> list[str]:
        chosen = self.bounds[rows]
        out = np.empty(int((chosen[:, 1] - chosen[:, 0]).sum()) + len(rows), np.uint8)
        copy_cells(self.text, self.bounds, np.require(rows, np.int64, ("C", "W")), out)
        joined = out.tobytes().decode(errors="replace")
        strings = joined.split(chr(COPY_END))[:-1]
        if self.escapes and self.escapes.sign in joined:
            undone = {each: self.escapes.undo(each) for each in set(strings)}
            return [undone[each] for each in strings]
        return strings


Cells = Spans | pl.Series


def texts(cells: Cells, rows: Indices) -> list[str]:
    """The cells of these rows as text, which is empty where they are."""
    if isinstance(cells, Spans):
        return cells.strings(rows)
    text = cells.gather(rows).cast(pl.String).fill_null("")
    return (text.str.strip_suffix(".0") if cells.dtype.is_float() else text).to_list()


def take(cells: Cells, rows: Indices) -> Cells:
    return Spans(cells.text, cells.bounds[rows], cells.escapes) if isinstance(cells, Spans) else cells.gather(rows)


def text_at(cells: Cells, row: int) -> str:
    return texts(cells, np.array([row]))[0]


def tidy(text: str) -> str:
    """One spelling for names that look the same."""
    return unicodedata.normalize("NFC", text.strip(" "))


def tidy_texts(cells: Cells, rows: Indices) -> list[str]:
    found = texts(cells, rows)
    joined = "".join(found)
    return found if joined.isascii() and " " not in joined else list(map(tidy, found))


def filled(cells: Cells) -> Flags:
    """Which cells are not empty."""
    if isinstance(cells, Spans):
        return cells.bounds[:, 0] < cells.bounds[:, 1]
    if cells.null_count() in (0, len(cells)):
        return np.full(len(cells), not cells.has_nulls())
    return cells.is_not_null().to_numpy(writable=True)


def fingerprints(cells: Cells) -> Fingerprints:
    if not isinstance(cells, Spans):
        return cells.hash().to_numpy(writable=True)
    prints = np.empty(len(cells), np.uint64)
    fingerprint(cells.text, cells.bounds, prints)
    return prints


def plain_numbers(cells: Cells, mark: str = ".") -> Floats:
    """NaN where a cell is not a number as programs write them, but for the decimal mark. With "", a whole number."""
    if isinstance(cells, pl.Series) and (mark == "." or cells.dtype != pl.String):
        return cells.cast(pl.Float64, strict=False).to_numpy(writable=True)
    spans, numbers = Spans.of(cells), np.empty(len(cells))
    if parse_numbers(spans.text, spans.bounds, ord(mark) if mark else -1, numbers):
        hard = np.flatnonzero(np.isinf(numbers))
        numbers[hard] = plain_numbers(pl.Series(spans.strings(hard)).str.replace(",", ".", literal=True))
    return numbers


def split_plain(data: bytes, width: int, separator: str, row_end: str) -> list[pl.Series]:
    """A row for every line, blank ones too. Short rows are filled with nulls and long ones cut."""
    # With a header of our own, polars draws no conclusions from the first line.
    header = separator.join(map(str, range(width))) + row_end
    return pl.read_csv(
        header.encode() + data,
        separator=separator,
        eol_char=row_end,
        quote_char=None,
        schema={str(index): pl.String for index in range(width)},
        truncate_ragged_lines=True,
        encoding="utf8-lossy",
    ).get_columns()
