"""Verdicts as a table, with the name and labels of each row's series."""

import operator
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import orjson
import polars as pl

from streamod.core.arrays import Ids, State
from streamod.core.report import Scored
from streamod.core.series import Series

NUMBER_COLUMNS = ("value", "score", "expected", "lower", "upper", "raw")
OTHER_LABELS = "other_labels"
_RESERVED = {"time", "detector", "name", OTHER_LABELS, *NUMBER_COLUMNS}
MOST_LABEL_COLUMNS = 200


def label_names(batches: Sequence[Scored]) -> list[str]:
    keys = (scored.keys[slot] for scored in batches for slot in np.unique(scored.slots).tolist())
    return labels_of(map(Series.from_key, keys))


def labels_of(series: Iterable[Series]) -> list[str]:
    return list(dict.fromkeys(label for each in series for label in each.labels))[:MOST_LABEL_COLUMNS]


def exported_name(label: str, taken: Collection[str]) -> str:
    """Prefixed until it clashes with nothing, as Prometheus does."""
    while label in taken:
        label = f"exported_{label}"
    return label


class ScoreTable:
    """Has a column for each of the given labels, and puts any others into one more, as JSON."""

    def __init__(self, labels: Sequence[str]) -> None:
        self.labels = labels
        self._columns = {label: label for label in labels}
        for label in _RESERVED.intersection(labels):
            self._columns[label] = exported_name(label, {*_RESERVED, *self._columns.values()})
        self._label_caches: dict[str, _LabelCache] = {}

    def frame(self, scored: Scored) -> pl.DataFrame:
        """Times are in UTC, and a number that does not apply is null."""
        known = self._label_caches.get(scored.detector)
        if known is None or known.is_mostly_unused:
            known = self._label_caches[scored.detector] = _LabelCache(scored.keys, self, scored.detector)
        known.follow(scored.keys)
        series = known.of(scored.slots)
        times = pl.Series("time", np.rint(scored.times * 1e6).astype(np.int64)).cast(pl.Datetime("us", "UTC"))
        numbers = [
            pl.Series(name, scored.values if name == "value" else scored.verdicts[name], nan_to_null=True)
            for name in NUMBER_COLUMNS
        ]
        return pl.DataFrame([times, *series[:-1], *numbers, series[-1]])

    def texts(self, series: Sequence[Series]) -> dict[str, list[str | None]]:
        """The columns of names and labels, with a row for each series. It takes the labels out of them."""
        texts: dict[str, list[str | None]] = {"name": [each.name for each in series]}
        for label, column in self._columns.items():
            texts[column] = [each.labels.pop(label, None) for each in series]
        return texts | {OTHER_LABELS: [orjson.dumps(each.labels).decode() if each.labels else None for each in series]}

    def empty_frame(self) -> pl.DataFrame:
        texts = dict.fromkeys(("detector", "name", *self._columns.values()), pl.String())
        numbers = dict.fromkeys(NUMBER_COLUMNS, pl.Float64())
        return pl.DataFrame(schema={"time": pl.Datetime("us", "UTC"), **texts, **numbers, OTHER_LABELS: pl.String()})


class _LabelCache:
    """Caches the name and label columns of each slot, which makes writing scores 3 times as fast."""

    def __init__(self, keys: list[bytes], table: ScoreTable, detector: str) -> None:
        self.keys = keys
        self._texts = table.texts
        self._detector = detector
        self._rows = State(row=np.int32)  # by slot: its row in the frame plus 1
        self._frame = pl.DataFrame(schema=dict.fromkeys(("detector", *table.texts([])), pl.String))

    @property
    def is_mostly_unused(self) -> bool:
        return self._frame.height > 2 * len(self.keys) + 1000

    def follow(self, keys: list[bytes]) -> None:
        """A new list of keys means that slots may have been reused, so those whose key changed are dropped."""
        if keys is not self.keys:
            rows = self._rows["row"]
            same = np.fromiter(map(operator.eq, self.keys, keys), bool)[: len(rows)]
            rows[: len(same)] *= same
            rows[len(same) :], self.keys = 0, keys

    def of(self, slots: Ids) -> list[pl.Series]:
        self._rows.reserve(len(self.keys))
        rows = self._rows["row"]
        if (new := np.unique(slots[rows[slots] == 0])).size:
            rows[new] = self._frame.height + 1 + np.arange(len(new))
            texts = self._texts([Series.from_key(self.keys[slot]) for slot in new.tolist()])
            described = pl.DataFrame({"detector": [self._detector] * len(new), **texts}, self._frame.schema)
            self._frame = pl.concat([self._frame, described], rechunk=True)
        return self._frame[pl.Series(rows[slots] - 1)].get_columns()
