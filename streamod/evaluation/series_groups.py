"""Groups the series that share their ground truth, and gives each of their rows a label."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Floats, Indices
from streamod.core.series import Series
from streamod.evaluation.truth import Annotation, Truth
from streamod.evaluation.window_times import INSTANT


class SeriesGroup(NamedTuple):
    """Series that share their labels, such as the metrics of one row. An alert on any of them finds an event."""

    members: list[int]
    times: Floats
    clock: Floats  # the highest of the times so far
    labels: Indices  # as the measures take them
    windows: Floats


def group_series(truth: Truth, series: Sequence[Series], times: Sequence[Floats]) -> list[SeriesGroup]:
    """`times` has the rows of each of the series."""
    groups: dict[tuple[tuple[int, ...], bytes], list[int]] = defaultdict(list)
    for number, each in enumerate(series):
        annotations = truth.about(each)
        groups[annotations, b"" if annotations else Series("", each.labels).key()].append(number)
    return [
        _group(
            members, _timeline([times[member] for member in members]), [truth.annotations[each] for each in annotations]
        )
        for (annotations, _), members in groups.items()
    ]


def _timeline(times: list[Floats]) -> Floats:
    """The rows of the longest series, and those of the others from before and after it."""
    line, *others = sorted(times, key=len, reverse=True)
    first, last = line.min(), line.max()
    for other in others:
        if other.min() < first or other.max() > last:
            line = np.concatenate([other[other < first], line, other[other > last]])
            first, last = min(first, other.min()), max(last, other.max())
    return line


def _group(members: list[int], times: Floats, annotations: list[Annotation]) -> SeriesGroup:
    clock, windows = np.maximum.accumulate(times), np.concatenate([np.empty((0, 2)), *(c.windows for c in annotations)])
    windows = np.unique(windows, axis=0)
    if len(annotations) == 1 and np.array_equal(annotations[0].times, times):
        return SeriesGroup(members, times, clock, annotations[0].rows, windows)
    labels = np.zeros(len(times), np.int64)
    unlabelled = [annotation.times[annotation.rows < 0].max(initial=-np.inf) for annotation in annotations]
    labels[clock <= min(unlabelled, default=-np.inf)] = -1
    last_end = -np.inf
    for number, (start, end) in enumerate(windows[(windows[:, 1] >= times.min()) & (windows[:, 0] <= clock[-1])], 1):
        first = np.searchsorted(clock, start)
        stop = max(np.searchsorted(clock, end, "right"), first + 1)  # one between two rows goes to the later
        follows_on = end - start < 60 or start - last_end <= 2 * INSTANT
        touched, last_end = labels[max(first - follows_on, 0) : first + 1].max(), end
        labels[first:stop] = max(touched, 0) or number  # windows that overlap are one, as are moments or days in a row
    return SeriesGroup(members, times, clock, labels, windows)
