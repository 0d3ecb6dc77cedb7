"""One bucket in one micro-batch: its engine is restored, given the parcels, and saved again."""

import io
import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import orjson

from streamod.checkpoint.archive import Checkpoint, read_checkpoint, write_checkpoint
from streamod.checkpoint.engine_state import EngineState
from streamod.checkpoint.stores import saved_keys
from streamod.core.batch import Arrival, Export
from streamod.core.errors import ConfigError
from streamod.core.report import Report
from streamod.core.series import series_of
from streamod.core.stage import Resumption
from streamod.engine.detector_runner import DetectorRunner
from streamod.spark.job import Job, Lessons
from streamod.spark.shuffle import Counts, News, ShuffleBatch, thinned, unpack
from streamod.spark.silence import SharedSilence

_FULL = 0.99  # of a micro-batch's limit


class Bucket:
    def __init__(self, job: Job, lessons: Lessons, number: int, saved: bytes | None, now: float) -> None:
        """`now` is the time of the micro-batch, which is the same when Spark runs it again."""
        self.engine = job.engine()
        self.counts: dict[str, Counts] = defaultdict(Counts)
        self._job = job
        self._number = number
        self._now = now if job.live else None
        self._learning = EngineState(self.engine, job.descriptions)
        self._opening = Report()
        checkpoint = None if saved is None else read_checkpoint(io.BytesIO(saved))
        if checkpoint:
            self._require_same_place(checkpoint)
        restored = self._learning.restored_detectors(checkpoint) if checkpoint else {}
        for index, watch in enumerate(self.engine.detectors):
            if isinstance(watch, DetectorRunner) and index not in restored and (index, number) in lessons:
                for _ in self.engine.train(watch, unpack(lessons[index, number], in_time_order=False)):
                    pass
        self.is_restarted = checkpoint is not None and checkpoint.facts["run"] != job.run
        if checkpoint:
            resumption = Resumption(now, job.sources if job.live else [], ()) if self.is_restarted else None
            self._opening = self._learning.restore(checkpoint, resumption)

    def take(self, packed: Iterable[bytes]) -> Iterator[Report]:
        parcels: dict[tuple[str, Export | None], list[ShuffleBatch]] = defaultdict(list)
        news: dict[str, list[News]] = defaultdict(list)
        for item in map(pickle.loads, packed):
            if isinstance(item, News):
                news[item.source].append(item)
                self.counts[item.source].add(item.counts)
            else:
                parcels[item.source, item.export].append(item)
        self._overhear(news)
        yield self._opening
        for source, export in sorted(parcels, key=str):
            for samples in unpack(parcels.pop((source, export))):
                report = self.engine.process(samples, Arrival(source, self._now))
                self.counts[source].accepted += report.accepted
                yield self._counted(source, report)
        if self._now is not None:
            for source in self._job.sources:
                if not _has_backlog(news[source]):
                    yield self._counted(source, self.engine.tick(source, self._now))

    def finish(self) -> Report:
        return self._counted(self._job.sources[0], self.engine.finish())

    def save(self) -> bytes:
        checkpoint = Checkpoint({"run": self._job.run, "placement": self._job.placement.describe()})
        self._learning.save(checkpoint, copy=False)
        write_checkpoint(checkpoint, file := io.BytesIO())
        return file.getvalue()

    def _counted(self, source: str, report: Report) -> Report:
        self.counts[source].reject(report.rejections)
        return report

    def _overhear(self, news: dict[str, list[News]]) -> None:
        step = self._job.hearing_step
        for source, told in sorted(news.items()):
            if step and len(times := thinned([each.heard for each in told], step)):
                for detector in self.engine.detectors:
                    if isinstance(detector, SharedSilence):
                        detector.overhear(source, times, self._now, self._opening)

    def _require_same_place(self, checkpoint: Checkpoint) -> None:
        """A series that went to another bucket would leave its model and its open incident behind."""
        placement, before = self._job.placement, checkpoint.facts["placement"]
        if orjson.dumps(before) == orjson.dumps(placement.describe()):
            return
        require_same_buckets(before[0], placement.buckets)
        keys = saved_keys(checkpoint, "series/ids")
        for index in np.flatnonzero(list(map(bool, keys))).tolist():
            series = series_of(keys[index])
            if not series.metadata.origin and placement.bucket_of(series) != self._number:
                raise ConfigError(
                    f"the config groups series in a new way, which would move {series} to another bucket; "
                    "undo that, or start with a new checkpoint"
                )


def require_same_buckets(before: int, now: int) -> None:
    if before != now:
        raise ConfigError(
            f"the checkpoint was made with {before:,} buckets, not {now:,}; keep them, or start with a new checkpoint"
        )


def _has_backlog(news: list[News]) -> bool:
    """Whether the micro-batch had no room for more, so that a quiet series may only be waiting for its turn."""
    return sum(each.load for each in news) + max((each.largest for each in news), default=0.0) >= _FULL
