"""Rows of a file that are looked at before it is read."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the settings import this, and must not wait for polars
    from streamod.core.arrays import Flags
    from streamod.formats.table.columns import Column

Blocks = list[tuple[list["Column"], "Flags"]]  # columns, and which of their rows are usable


@dataclass
class Preview:
    """While it is open, each table puts its rows here in place of reading them. Then each takes its own to survey."""

    tables: list[Blocks] = field(default_factory=list)
    is_open: bool = True
    is_complete: bool = False  # whether these are all the rows
    longest_step_back: float = 0.0  # in seconds, from a row to the next of its series, as the survey found
