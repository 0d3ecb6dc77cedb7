"""The fields of a table, and the series that their names and labels stand for."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Fingerprints, Flags, Indices
from streamod.core.batch import salt
from streamod.core.series import Series
from streamod.formats.table.cells import Cells, fingerprints, tidy_texts

TIME_FIELDS = ("timestamp", "time", "ts", "@timestamp", "date", "datetime")
NAME_FIELDS = ("__name__", "metric", "name")
LABEL_OBJECTS = ("labels", "tags")
_PAIR = r'\s*([^\s=,{}"]+)\s*=\s*"((?:[^"\\]|\\.)*)"\s*'
_SELECTOR = re.compile(rf"([^{{}}]*)\{{((?:{_PAIR},?)*)\}}")


class Column(NamedTuple):
    name: str
    cells: Cells
    is_text: Flags | None = None  # where the format tells text from numbers; else a cell's look decides
    present: Flags | None = None  # where rows may lack the field; else an empty cell is a missing value
    is_label: bool = False
    title: str = ""  # what the input calls it, if that is not its name


def nested_name(path: Sequence[str]) -> tuple[str, bool]:
    """A nested field's flat name, and whether it is a label.

    >>> nested_name(["cpu", "user"]), nested_name(["tags", "host"])
    (('cpu_user', False), ('host', True))
    """
    is_label = len(path) > 1 and path[0].lower() in LABEL_OBJECTS
    return "_".join(path[is_label:]), is_label


def row_prints(labels: Sequence[Column], size: int) -> Fingerprints:
    prints = np.zeros(size, np.uint64)
    for column in labels:
        mine = fingerprints(column.cells)
        mine *= salt(f"label {column.name} {column.cells.dtype}")
        prints += mine
    return prints


@dataclass
class Namer:
    labels: list[Column]
    metrics: list[str]
    ids: Collection[str] = ()  # labels that hold whole numbers, which pandas writes as 101.0 if any is missing

    def __call__(self, rows: Indices, columns: Indices) -> list[Series]:
        names = [column.name for column in self.labels]
        written: list[dict[str, str]] = [{} for _ in range(len(rows))]
        for column in self.labels:
            name = column.name
            for labels, text in zip(written, tidy_texts(column.cells, rows), strict=True):
                if text:
                    labels[name] = text.removesuffix(".0") if name in self.ids else text
        naming = [name for wanted in NAME_FIELDS for name in names if name.lower() == wanted]
        found = []
        for index, labels in zip(columns.tolist(), written, strict=True):
            if (metric := self.metrics[index]).lower() == "value":
                metric = "value"
                for name in naming:
                    if name in labels:
                        metric = labels.pop(name)
                        break
            if metric.endswith("}"):
                metric, own = written_series(metric)
                labels |= own
            found.append(Series(metric, labels))
        return found


@lru_cache(1024)
def written_series(text: str) -> Series:
    """A name as Prometheus and Grafana print it.

    >>> written_series('cpu{host="a", core="0"}')
    Series(name='cpu', labels={'host': 'a', 'core': '0'})
    """
    if not (found := _SELECTOR.fullmatch(text)):
        return Series(text, {})
    labels = {name: re.sub(r'\\(["\\])', r"\1", value) for name, value in re.findall(_PAIR, found[2]) if value}
    inner_name = labels.pop("__name__", "value")
    return Series(found[1].strip() or inner_name, labels)
