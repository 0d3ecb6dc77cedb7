"""Rows of a file that are looked at before it is read."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the settings import this, and must not wait for polars
    from streamod.core.arrays import Flags
    from streamod.formats.table.columns import Column
    from streamod.formats.table.learned import Role
    from streamod.formats.table.reader import Table

Blocks = list[tuple[list["Column"], "Flags"]]  # columns, and which of their rows are usable
Schema = frozenset[tuple[str, type, bool]]  # each column's name, its class of cells, and whether they are numbers
SharedRoles = dict[Schema, dict[str, "Role"]]  # that hold for all the files of a source


@dataclass
class Preview:
    """While it is open, each table puts its rows here in place of reading them. Then each takes its own to survey."""

    tables: dict["Table", Blocks] = field(default_factory=dict)
    is_open: bool = True
    is_complete: bool = False  # whether these are all the rows
    longest_step_back: float = 0.0  # in seconds, from a row to the next of its series, as the survey found
    shared_roles: SharedRoles = field(default_factory=dict)

    def survey_next(self, table: "Table") -> None:
        blocks = self.tables.pop(next(iter(self.tables)))
        back = table.survey(blocks, self.is_complete, self.shared_roles.get(_schema(blocks), {}))
        self.longest_step_back = max(self.longest_step_back, back)


def survey_together(previews: Iterable[Preview]) -> SharedRoles:
    """The roles in the tables of several files. Those that have the same columns are surveyed as one."""
    groups: dict[Schema, list[tuple[Table, Blocks, bool]]] = {}
    for preview in previews:
        for table, blocks in preview.tables.items():
            groups.setdefault(_schema(blocks), []).append((table, blocks, preview.is_complete))
    found = {}
    for schema, group in groups.items():
        tables, files, complete = zip(*group, strict=True)
        tables[0].survey([block for blocks in files for block in blocks], all(complete), {})
        found[schema] = tables[0].learned.roles
    return found


def _schema(blocks: Blocks) -> Schema:
    return frozenset(
        (each.name, type(each.cells), each.cells.dtype.is_numeric()) for columns, _ in blocks for each in columns
    )
