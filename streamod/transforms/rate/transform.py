"""Counters into rates."""

import numpy as np

from streamod.core.arrays import Flags, Ids, State
from streamod.core.batch import Batch, NewSeries
from streamod.core.series import Series
from streamod.core.stage import Reroutable, Transform
from streamod.core.stored import Stored
from streamod.transforms.base import TransformSettings
from streamod.transforms.rate.kernel import COUNTER, to_rates


class RateSettings(TransformSettings):
    """Replaces a counter by its increase per second, under the same name. A reset gives no sample."""

    def build(self) -> Transform:
        return Rate(self)


class Rate(Transform, Reroutable):
    def __init__(self, settings: RateSettings) -> None:
        self._match = settings.match
        self.state = State(counters=COUNTER)

    def stored(self) -> Stored:
        return {"state": self.state}

    def wants(self, series: Series) -> bool:
        return False

    def touches(self, series: Series) -> bool:
        return self._match.matches(series)

    def register(self, new_series: NewSeries) -> None:
        self.state.reserve(new_series.id_limit)
        chosen = np.array([self._match.matches(series) for series in new_series.series], bool) & ~new_series.is_rate
        self.state["counters"]["chosen"][new_series.ids] = chosen
        new_series.is_rate[chosen] = True

    def apply(self, batch: Batch) -> Batch:
        values = batch.values.copy()
        to_rates(batch.ids, batch.times, values, self.state["counters"])
        return batch._replace(values=values).take(np.isfinite(values))

    def detach(self) -> None:
        self._detached, self.state = self.state, State(counters=COUNTER)

    def reattach(self, new_ids: Ids) -> None:
        self._detached.renumber(new_ids, len(self.state["counters"]))
        self._detached["counters"]["chosen"] = self.turns()
        self.state = self._detached

    def turns(self) -> Flags:
        """By series id, whether it turns that series into its rate."""
        return self.state["counters"]["chosen"]

    def release(self, ids: Ids) -> None:
        self.state.clear(ids)
