"""Decides which stages see which series, and passes samples down the transforms."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from streamod.core.arrays import Ids
from streamod.core.batch import Arrival, Batch, NewSeries
from streamod.core.metadata import NO_METADATA, STATUS_CLASS, SeriesMetadata
from streamod.core.report import Report
from streamod.core.series import Series, has_metadata, series_of, with_metadata
from streamod.core.stage import Aggregator, Detector, Downstream, Output, Stage, Transform
from streamod.core.text import printable
from streamod.engine.limits import Limits
from streamod.engine.series_table import SeriesTable

_PULSE_TAKERS, _OTHERS = 1, 2  # the detectors that a series is shown to
log = logging.getLogger(__name__)


class Topology(Stage):
    """A series goes to the transforms after its origin until one claims it, and to the detectors if none does.

    Claimed samples stay in the batch: stages pass over the ids that they never registered.
    """

    def __init__(
        self,
        transforms: Sequence[Transform],
        detectors: Sequence[Detector],
        limits: Limits,
        forget: Callable[[Ids, Report], None],
    ) -> None:
        """The first transform is the one for events."""
        self._transforms = transforms
        self._detectors = detectors
        self._stages: list[Stage] = [*transforms, *detectors]
        self._makers = [(position, each) for position, each in enumerate(transforms) if isinstance(each, Aggregator)]
        self._plain_way = range(1, len(self._stages))
        self._marks_shown = {NO_METADATA}
        self._warned = False
        self.table = SeriesTable(self, limits, forget, self._stand_in)
        for position, maker in self._makers:
            admit, wants = partial(self._admit_output, position), partial(self._wants_output, position)
            maker.downstream = Downstream(position, admit, wants, partial(self._output_cost, position), self._namer)

    def wants(self, series: Series) -> bool:
        return any(self._stages[position].wants(series) for position in self._way(series))

    def cost(self, series: Series, shared: dict[bytes, int]) -> int:
        return sum([self._stages[position].cost(series, shared) for position in self._way(series)])

    def shared_bytes(self) -> int:
        return sum(maker.shared_bytes() for _, maker in self._makers)

    def register(self, new_series: NewSeries) -> None:
        if len(self._makers) == len(self._marks_shown) == 1 and not any(map(has_metadata, new_series.keys)):
            self.table.state["shown"][new_series.ids] = _PULSE_TAKERS | _OTHERS
            self._stages[0].register(_some(new_series, []))
            for stage in self._stages[1:]:
                stage.register(new_series)
            return
        series, keys = list(new_series.series), list(new_series.keys)
        seen_by: list[list[int]] = [[] for _ in self._stages]
        for i, key in enumerate(keys):
            if has_metadata(key):
                series[i] = series_of(key)
                keys[i] = Series.key(series[i])
            way = self._way(series[i])
            if self._is_duplicate(series[i], new_series.ids[i], way):
                way = [position for position in way if position < len(self._transforms)]
            for position in way:
                seen_by[position].append(i)
        for stage, chosen in zip(self._stages, seen_by, strict=True):
            some = _some(new_series._replace(series=series, keys=keys), chosen)
            stage.register(some)
            new_series.is_rate[chosen] = some.is_rate

    def apply(self, batch: Batch, report: Report, start: int = 0) -> Batch:
        for transform in self._transforms[start:]:
            batch = transform.apply(batch)
            if not isinstance(transform, Aggregator):
                continue
            made = transform.make(batch, report)
            report.rejections += transform.take_rejections()
            if made and len(made.positions):
                self.table.note(made.batch)
                batch = _merged(batch, made)
        return batch

    def due(self, report: Report, arrival: Arrival | None = None) -> Iterator[Batch]:
        """The samples of a source that have waited long enough at intake; without a source, all that wait there."""
        return (self.apply(batch, report) for batch in self.table.due(report, arrival))

    def flush(self, ask: Callable[[Aggregator], Batch | None], report: Report) -> Iterator[Batch]:
        """What each transform in turn gives up when asked, after the later ones have had their say."""
        for position, maker in self._makers:
            batch = ask(maker)
            report.rejections += maker.take_rejections()
            if batch is not None and len(batch.ids):
                self.table.note(batch)
                yield self.apply(batch, report, position + 1)

    def with_orphans(self, ids: Ids) -> Ids:
        """These series, and those made from them alone."""
        for _, maker in self._makers:
            ids = np.union1d(ids, maker.orphans(ids)).astype(np.int32)
        return ids

    def _way(self, series: Series) -> Sequence[int]:
        """The positions of the stages that see the series."""
        if len(self._makers) == 1 and series.metadata[:-1] == NO_METADATA[:-1]:
            return self._plain_way
        mark, way, claimed = series.metadata, [], False
        for position in range(mark.origin, 0 if mark.heartbeat else len(self._transforms)):
            transform = self._transforms[position]
            if mark.consumed_as and mark.consumed_as[position] is None:
                continue
            if not claimed or (isinstance(transform, Aggregator) and transform.shares):
                way.append(position)
                claimed = claimed or (isinstance(transform, Aggregator) and transform.consumes(series) is not None)
        if claimed:
            return way
        maker = self._transforms[mark.origin - 1] if mark.origin else None
        has_pulse = isinstance(maker, Aggregator) and maker.gives_heartbeats
        return way + [
            position
            for position, detector in enumerate(self._detectors, len(self._transforms))
            if (detector.takes_heartbeats == mark.heartbeat or not has_pulse)
        ]

    def _stand_in(self, series: Series) -> Series:
        """One series for all that only aggregates see and that they treat alike, so that the rest cost no memory."""
        if len(self._makers) == 1 or series.metadata.traits:  # an export has a clock of its own
            return series
        if (mark := series.metadata).origin:
            return series
        consumed_as: list[str | None] = [None] * len(self._transforms)
        needed = {STATUS_CLASS} if mark.event else set()
        for position in self._way(series):
            stage = self._stages[position]
            if isinstance(stage, Aggregator) and (claim := stage.consumes(series)) is not None:
                if (labels := stage.labels_needed(series)) is None:
                    return series
                consumed_as[position] = claim
                needed.update(labels)
            elif not isinstance(stage, Transform) or stage.touches(series):
                return series
        if all(claim is None for claim in consumed_as):
            return series
        kept = {name: text for name, text in series.labels.items() if name in needed}
        return with_metadata(series.name, kept, mark._replace(consumed_as=tuple(consumed_as)))

    def _is_duplicate(self, series: Series, own_id: int, way: Sequence[int]) -> bool:
        """Whether detectors already see a series of this name and labels, from elsewhere in the chain."""
        seeing = (stage for position in way if isinstance(stage := self._stages[position], Detector))
        audience = sum({_PULSE_TAKERS if detector.takes_heartbeats else _OTHERS for detector in seeing})
        if not audience:
            return False
        shown, mark = self.table.state["shown"], series.metadata._replace(traits=0)
        self._marks_shown.add(mark)
        for other in self._marks_shown - {mark}:
            found = self.table.ids.find(
                (Series(*series) if other == NO_METADATA else with_metadata(*series, other)).key()
            )
            if found is not None and shown[found] & audience:
                if not (self._warned or mark.heartbeat):
                    self._warned = True
                    log.warning("two inputs or transforms give %s; only the first is scored", printable(str(series)))
                return True
        shown[own_id] = audience
        return False

    def _admit_output(self, position: int, series: list[Series], pulse: bool = False) -> Ids:
        mark = SeriesMetadata(origin=position + 1, heartbeat=pulse)
        return self.table.admit_outputs([with_metadata(*each, mark) for each in series])

    def _wants_output(self, position: int, series: Series, pulse: bool = False) -> bool:
        return self.wants(with_metadata(*series, SeriesMetadata(origin=position + 1, heartbeat=pulse)))

    def _output_cost(self, position: int, series: Series, shared: dict[bytes, int], pulse: bool = False) -> int:
        return self.cost(with_metadata(*series, SeriesMetadata(origin=position + 1, heartbeat=pulse)), shared)

    def _namer(self) -> Callable[[int], Series]:
        keys = self.table.ids.keys
        return lambda each: Series.from_key(keys[each])


def _merged(batch: Batch, made: Output) -> Batch:
    new, places = made
    return Batch(
        np.insert(batch.ids, places, new.ids),
        np.insert(batch.times, places, new.times),
        np.insert(batch.values, places, new.values),
        batch.arrival,
    )


def _some(new_series: NewSeries, chosen: list[int]) -> NewSeries:
    series, keys = [new_series.series[i] for i in chosen], [new_series.keys[i] for i in chosen]
    return NewSeries(new_series.ids[chosen], series, keys, new_series.is_rate[chosen], new_series.id_limit)
