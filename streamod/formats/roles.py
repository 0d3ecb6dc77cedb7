"""Decides which fields are times, labels and metrics."""

from functools import lru_cache

import numpy as np

from streamod.core.arrays import Flags
from streamod.core.text import excerpt
from streamod.formats.base import Rejects
from streamod.formats.cells import emptied_before, filled, text_at
from streamod.formats.columns import NAME_FIELDS, TIME_FIELDS, Column
from streamod.formats.learned import Learned, Role
from streamod.formats.numbers import is_missing, looks_numeric, means_missing
from streamod.formats.options import FieldOptions
from streamod.formats.truth import holds_answers

MAX_FIELDS = 100_000  # names that one source may bring in all


class Roles:
    def __init__(self, options: FieldOptions, learned: Learned) -> None:
        self._options = options
        self._learned = learned
        self.time_fields = (options.time_field.lower(),) if options.time_field else TIME_FIELDS
        self.given = lru_cache(MAX_FIELDS)(self._given)

    def __reduce__(self) -> tuple[type["Roles"], tuple[FieldOptions, Learned]]:
        """The cache cannot be pickled, and a `Monitor` holds one."""
        return Roles, (self._options, self._learned)

    def _given(self, name: str, is_label: bool) -> Role | None:
        """The role that follows from the field's name, whatever it holds."""
        name, options = name.lower(), self._options
        if name in map(str.lower, options.ignore):
            return "ignored"
        if is_label or name in map(str.lower, options.labels):
            return "label"
        if name in map(str.lower, options.values or ()):
            return "metric"
        if name in self.time_fields:
            return "time"
        if name in TIME_FIELDS:
            return "ignored"  # a second time, beside the named one, would make a series of every row
        if name == "value":
            return "metric" if options.values is None else "ignored"
        return "label" if name in NAME_FIELDS else None

    def learn(self, column: Column, usable: Flags, rejects: Rejects) -> tuple[Role | None, Column]:
        """The role that the field's first value gives it. The column comes back without the cells before that."""
        name, roles, missed = column.name, self._learned.roles, self._learned.missed_before_role
        if name in roles:
            return roles[name], column
        if self._options.answers is not None and holds_answers(column):
            self._options.answers.add(name)
            return roles.setdefault(name, "ignored"), column
        present = usable.copy() if column.present is None else usable & column.present
        if name not in missed and len(roles) + len(missed) >= MAX_FIELDS:
            rejects.add("too_many_fields", present, f"{excerpt(name)} is past the limit of {MAX_FIELDS:,} field names")
            return None, column
        first = _first_value(column, present)
        count = missed.pop(name, 0) + int(np.count_nonzero(present[:first]))
        if first is None:
            missed |= {name: count} if count else {}
            return None, column
        numeric = looks_numeric(text_at(column.cells, first)) if column.is_text is None else not column.is_text[first]
        roles[name] = "metric" if numeric else "label"
        if count and numeric and self._options.values is None:
            rejects.add_earlier("missing_value", count, first, f"{name} has no value in the rows before this")
        if first:
            present[:first] = False
            column = column._replace(cells=emptied_before(column.cells, first), present=present)
        return roles[name], column


def _first_value(column: Column, present: Flags) -> int | None:
    rows = np.flatnonzero(present & filled(column.cells))
    if len(rows) and is_missing(text_at(column.cells, rows[0])):
        rows = rows[~means_missing(column.cells, rows)]
    return int(rows[0]) if len(rows) else None
