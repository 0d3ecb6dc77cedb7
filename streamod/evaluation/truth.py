"""The ground truth of a backtest: the labelled anomalies, and the series that each applies to."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Floats, Ids, Indices
from streamod.core.batch import Samples
from streamod.core.series import Series, Slots
from streamod.evaluation.series_index import group_rows


class Annotation(NamedTuple):
    """The anomalies of the series that match `about`: in name, if it has one, and in the labels that both have."""

    about: Series
    windows: Floats  # the start and end of each anomaly
    times: Floats = np.empty(0)  # where the labels came as a column, each row's time and label
    rows: Indices = np.empty(0, np.int64)


class Truth:
    def __init__(self, annotations: Sequence[Annotation], by_row: bool) -> None:
        self.annotations, self._by_row = annotations, by_row
        self._by_keys: dict[tuple[str, ...], list[int]] = defaultdict(list)
        for number, annotation in enumerate(annotations):
            self._by_keys[tuple(sorted(annotation.about.labels))].append(number)
        self._indexes: dict[tuple[tuple[str, ...], ...], dict[tuple[str, ...], list[int]]] = {}

    def about(self, series: Series) -> tuple[int, ...]:
        """Returns the annotations that apply, by number. A series made from labelled rows takes all of theirs."""
        found = []
        for keys in self._by_keys:
            shared = tuple(key for key in keys if key in series.labels)
            if shared or not keys or self._by_row:
                found += self._index(keys, shared).get(tuple(series.labels[key] for key in shared), [])
        if self._by_row:
            found = [number for number in found if self.annotations[number].about.labels == series.labels] or found
        metrics = ("", series.name, *series.name.split("+"))
        named = [number for number in found if self.annotations[number].about.name in metrics]
        return tuple(sorted(named or (found if self._by_row else [])))

    def _index(self, keys: tuple[str, ...], shared: tuple[str, ...]) -> dict[tuple[str, ...], list[int]]:
        if (keys, shared) not in self._indexes:
            index = self._indexes[keys, shared] = {}
            for number in self._by_keys[keys]:
                index.setdefault(tuple(self.annotations[number].about.labels[key] for key in shared), []).append(number)
        return self._indexes[keys, shared]


class LabelColumn:
    """Gathers the labels of the input's rows as they pass."""

    def __init__(self) -> None:
        self.seen = False
        self._owners = Slots()
        self._by_print: dict[int, int] = {}
        self._batches: list[tuple[Ids, Floats, Floats]] = []

    def add(self, samples: Samples) -> None:
        self.seen |= samples.truth is not None
        rows = np.flatnonzero(np.isfinite(samples.values).any(axis=1))
        if not len(rows):
            return
        prints, places = np.unique(samples.row_prints[rows], return_inverse=True)
        examples = np.empty(len(prints), np.int64)
        examples[places] = rows
        if new := [place for place, each in enumerate(prints.tolist()) if each not in self._by_print]:
            owners = self._owners.add_all([each.key() for each in _owners(samples, examples[new])])
            self._by_print.update(zip(prints[new].tolist(), owners.tolist(), strict=True))
        numbers = np.array([self._by_print[each] for each in prints.tolist()], np.int32)[places]
        labels = np.zeros(len(rows)) if samples.truth is None else samples.truth[rows]
        self._batches.append((numbers, samples.times[rows], labels))

    def truth(self) -> Truth:
        numbers, times, labels = map(np.concatenate, zip(*self._batches, strict=True))
        self._batches = []
        order, starts = group_rows(numbers, len(self._owners))
        parts = zip(self._owners.keys, np.split(times[order], starts), np.split(labels[order], starts), strict=True)
        return Truth([_annotation(Series.from_key(key), *rows) for key, *rows in parts], by_row=True)


def _owners(samples: Samples, rows: Indices) -> list[Series]:
    """For each row, what the series in it have in common."""
    width = len(samples.column_prints)
    cells, owners = samples.identify(rows.repeat(width), np.tile(np.arange(width), len(rows))), []
    for at in range(0, len(cells), width):
        first, *others = cells[at : at + width]
        shared = {key: text for key, text in first.labels.items() if all(s.labels.get(key) == text for s in others)}
        owners.append(Series("" if others else first.name, shared))
    return owners


def _annotation(about: Series, times: Floats, labels: Floats) -> Annotation:
    """Each run of one label above 0 is a window, and the rows get the number of theirs."""
    anomalous = labels > 0
    starts = anomalous & (np.diff(labels, prepend=0) != 0)
    firsts, within = np.flatnonzero(starts[anomalous]), times[anomalous]
    windows = np.column_stack([np.minimum.reduceat(within, firsts), np.maximum.reduceat(within, firsts)])
    return Annotation(about, windows, times, np.where(anomalous, starts.cumsum(), -1 * (labels < 0)))
