"""A saved reply to a Prometheus range query, which arrives with each series on a line."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from streamod.core.arrays import Indices
from streamod.core.batch import Samples, salt
from streamod.core.series import Series
from streamod.formats.base import Block, Decoder
from streamod.formats.points.samples import reject_unusable
from streamod.formats.prometheus.query_range import read_matrix


class SavedQueryDecoder(Decoder):
    has_header = True  # so that one broken reply fails only its own stream

    def decode(self, block: Block) -> Iterator[Samples]:
        result = block.data.strip().replace(b"\n", b",")
        matrix = read_matrix(b'{"data":{"resultType":"matrix","result":[%s]}}' % result)
        series = [self._series(metric) for metric in matrix.metrics]
        prints = np.array([salt(str(each)) for each in series], np.uint64)[matrix.owners]
        identify = partial(_identify, series, matrix.owners)
        yield reject_unusable(
            Samples(matrix.times, matrix.values[:, None], prints, np.array([salt("query_range")]), identify)
        )
        for _ in range(matrix.histograms):
            yield Samples.failure("unsupported", f"{block.place(0)}: a series of native histograms has no values")

    def _series(self, metric: dict[str, str]) -> Series:
        left_out = ("__name__", *self.options.ignore)
        labels = {name: text for name, text in metric.items() if text and name not in left_out}
        return Series(metric.get("__name__") or "value", labels)


def _identify(series: list[Series], owners: Indices, rows: Indices, _: Indices) -> list[Series]:
    return [series[owner] for owner in owners[rows].tolist()]
