"""What a table has shown about itself so far, and what it has left open."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from streamod.core.arrays import Flags, Indices
from streamod.core.batch import Rejection
from streamod.core.text import excerpt
from streamod.formats.base import Place
from streamod.formats.table.cells import Cells, text_at

Role = Literal["time", "label", "metric", "note", "ignored"]  # a note is left out until rows show that it matters
Question = Literal["date_order", "decimal_mark"]  # each is a key of the source too

_ADVICE = {
    "date_order": "could have the day or the month first; set 'date_order' (--date-order) to day_first or month_first",
    "decimal_mark": "could be a fraction or thousands; set 'decimal_mark' (--decimal-mark) to point or comma",
}


@dataclass
class Learned:
    """The roles of a table's fields, and how it spells dates and numbers."""

    roles: dict[str, Role] = field(default_factory=dict)
    date_order: Literal["day_first", "month_first"] | None = None
    decimal_mark: Literal["point", "comma"] | None = None
    numeric_times: Literal["unix", "compact", "serial"] | None = None

    @property
    def mark(self) -> str:
        return "," if self.decimal_mark == "comma" else "."

    def ambiguities(
        self, question: Question, name: str, cells: Cells, ambiguous: Flags, place: Place
    ) -> list[Rejection]:
        rows = np.flatnonzero(ambiguous)
        return (
            [Rejection("ambiguous", len(rows), Ambiguity(self, question, name, cells, rows, place))]
            if len(rows)
            else []
        )


@dataclass
class Ambiguity:
    """Describes cells that could be read in two ways. Later rows may settle which."""

    learned: Learned
    question: Question
    name: str
    cells: Cells
    rows: Indices
    place: Place

    def __call__(self, index: int) -> str:
        row = int(self.rows[index])
        return f"{self.place(row)}: {self.name} {excerpt(text_at(self.cells, row))} {_ADVICE[self.question]}"

    @property
    def answer(self) -> str | None:
        return self.learned.date_order if self.question == "date_order" else self.learned.decimal_mark
