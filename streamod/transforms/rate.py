"""Counters into rates."""

import numpy as np

from streamod.core.arrays import Flags, Ids, State
from streamod.core.batch import Batch, Newcomers
from streamod.core.series import Series
from streamod.core.stage import Transform
from streamod.kernels.rate import COUNTER, to_rates
from streamod.transforms.base import TransformSettings


class RateSettings(TransformSettings):
    """Replaces a counter by its increase per second, under the same name. A reset gives no sample."""

    def build(self) -> Transform:
        return Rate(self)


class Rate(Transform):
    def __init__(self, settings: RateSettings) -> None:
        self._match = settings.match
        self.state = State(counters=COUNTER)

    def wants(self, series: Series) -> bool:
        return False

    def touches(self, series: Series) -> bool:
        return self._match.matches(series)

    def adopt(self, newcomers: Newcomers) -> None:
        self.state.reserve(newcomers.id_limit)
        chosen = np.array([self._match.matches(series) for series in newcomers.series], bool) & ~newcomers.is_rate
        self.state["counters"]["chosen"][newcomers.ids] = chosen
        newcomers.is_rate[chosen] = True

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
