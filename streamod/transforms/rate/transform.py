"""Counters into rates."""

import numpy as np

from streamod.core.batch import Batch, NewSeries
from streamod.core.stage import Transform
from streamod.transforms.base import SeriesTransform, TransformSettings
from streamod.transforms.rate.kernel import COUNTER, to_rates


class RateSettings(TransformSettings):
    """Replaces a counter by its increase per second, under the same name. A reset gives no sample."""

    def build(self) -> Transform:
        return Rate(self, counters=COUNTER)


class Rate(SeriesTransform):
    def register(self, new_series: NewSeries) -> None:
        super().register(new_series)
        self.state["matched"][new_series.ids] &= ~new_series.is_rate
        new_series.is_rate[self.state["matched"][new_series.ids]] = True

    def apply(self, batch: Batch) -> Batch:
        values = batch.values.copy()
        to_rates(batch.ids, batch.times, values, self.state["matched"], self.state["counters"])
        return batch._replace(values=values).take(np.isfinite(values))
