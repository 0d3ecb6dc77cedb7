"""Text that holds several tables, each under a header of its own, which may come again later."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

import polars as pl

from streamod.core.batch import Samples
from streamod.core.errors import InputError
from streamod.core.text import excerpt
from streamod.formats.base import Block, Decoder, Rejects
from streamod.formats.clocks import Clock
from streamod.formats.csv.decoder import MAX_COLUMNS, CsvDecoder
from streamod.formats.csv.layout import Layout
from streamod.formats.options import FieldOptions

MAX_HEADERS = 1000  # different ones in a stream
TEXT = pl.col("text")


class SectionsDecoder(Decoder):
    """Gathers the rows under each header, and has them read as a CSV."""

    has_header = True
    has_sections = True
    separator: ClassVar[str]
    header: ClassVar[pl.Expr]  # of a line that is a header, its text; else null
    is_remark: ClassVar[pl.Expr]  # whether a line is neither a header nor a row

    def __init__(self, options: FieldOptions, clock: Clock) -> None:
        super().__init__(options, clock)
        self._current: str | None = None
        self._tables: dict[str, CsvDecoder] = {}

    @abstractmethod
    def columns(self, header: str) -> tuple[list[str], Sequence[str]]:
        """The names of the columns, which are empty for those to leave out, and the names of the labels."""

    def rewritten(self, header: str, rows: pl.DataFrame) -> pl.Series:
        """The text of the rows, with a cell for each of the columns."""
        return rows["text"]

    def decode(self, block: Block) -> Iterator[Samples]:
        return self.read_lines(block, lines_of(block))

    def read_lines(self, block: Block, lines: pl.DataFrame) -> Iterator[Samples]:
        lines = lines.filter(TEXT != "", ~self.is_remark).with_columns(header=self.header)
        lines = lines.with_columns(under=pl.col("header").forward_fill().fill_null(pl.lit(self._current, pl.String)))
        self._current = lines["under"][-1] if lines.height else self._current
        for (header,), rows in lines.filter(pl.col("header").is_null()).group_by("under", maintain_order=True):
            if header is None:
                yield reject_lines(block, rows, "no header stands above")
                continue
            data = ("\n".join(self.rewritten(header, rows).to_list()) + "\n").encode()
            place = block.place_of(rows["line"].to_numpy())
            yield from self._table(header, place(0)).decode(Block(data, rows.height, place, last=True))

    def _table(self, header: str, where: str) -> CsvDecoder:
        if header not in self._tables:
            names, labels = self.columns(header)
            if len(self._tables) == MAX_HEADERS or len(names) > MAX_COLUMNS:
                raise InputError(f"{where}: more than {MAX_HEADERS:,} different headers, or {MAX_COLUMNS:,} columns")
            listed = {name.lower() for name in (*self.options.ignore, *(self.options.values or ()))}
            labels = [*self.options.labels, *(name for name in labels if name.lower() not in listed)]
            table = self._tables[header] = CsvDecoder(self.options.model_copy(update={"labels": labels}), self.clock)
            table.use_layout(Layout(self.separator, names, 0, len(names), [""] * len(names), []))
        return self._tables[header]


def lines_of(block: Block) -> pl.DataFrame:
    text = pl.Series("text", block.data.decode().split("\n")[:-1], pl.String)
    return text.str.strip_chars().to_frame().with_row_index("line")


def reject_lines(block: Block, rows: pl.DataFrame, cause: str) -> Samples:
    rejects = Rejects(block.place_of(rows["line"].to_numpy()))
    rejects.add("malformed", rows["line"].is_not_null().to_numpy(), lambda row: f"{cause} {excerpt(rows['text'][row])}")
    return Samples.rejected(*rejects.found)
