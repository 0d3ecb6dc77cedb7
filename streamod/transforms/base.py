"""What every transform's settings provide, and a base for transforms that keep series apart."""

from abc import abstractmethod
from typing import Any

from streamod.core.arrays import Ids, State
from streamod.core.batch import NewSeries
from streamod.core.selector import Selector
from streamod.core.series import Series
from streamod.core.settings import Component, Match
from streamod.core.stage import Reroutable, Transform
from streamod.core.stored import Stored


class TransformSettings(Component):
    match: Match = Selector()
    """Which series to transform. The default is all."""

    def asked_labels(self) -> list[str]:
        """The labels that it names, which makes them labels of a log."""
        return self.match.labels

    @abstractmethod
    def build(self) -> Transform: ...


class SeriesTransform(Transform, Reroutable):
    """Changes or drops the samples of the series that match, and makes no new series. A subclass writes `apply`.

    `apply` gets every sample, so it must change only those where `self.state["matched"][batch.ids]`, and on a copy.

    `state` has a row for each series id: `matched`, and the arrays named in `row_types`. It is checkpointed.
    """

    def __init__(self, settings: TransformSettings, **row_types: Any) -> None:
        self._match, self._row_types = settings.match, {"matched": bool, **row_types}
        self.state = State(**self._row_types)

    def stored(self) -> Stored:
        return {"state": self.state}

    def wants(self, series: Series) -> bool:
        return False

    def touches(self, series: Series) -> bool:
        return self._match.matches(series)

    def register(self, new_series: NewSeries) -> None:
        self.state.reserve(new_series.id_limit)
        self.state["matched"][new_series.ids] = list(map(self.touches, new_series.series))

    def release(self, ids: Ids) -> None:
        self.state.clear(ids)

    def detach(self) -> None:
        self._detached, self.state = self.state, State(**self._row_types)

    def reattach(self, new_ids: Ids) -> None:
        self._detached.renumber(new_ids, len(self.state["matched"]))
        self._detached["matched"][:] = self.state["matched"]
        self.state = self._detached
