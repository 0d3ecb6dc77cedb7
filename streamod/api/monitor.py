"""Scores pandas tables with the engine of `streamod run`."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from inspect import currentframe
from itertools import chain, islice, takewhile
from os import PathLike
from traceback import walk_stack
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from streamod.api.keys import config_of, field_name, field_options, split_keys
from streamod.api.label_columns import LabelColumns
from streamod.api.origins import UNKNOWN, Origins
from streamod.api.score_frame import ScoreFrame
from streamod.api.tables import Data, FrameReader, as_frame
from streamod.config.model import Config
from streamod.core.batch import Samples
from streamod.core.durations import Span
from streamod.core.errors import ConfigError, InputError
from streamod.core.report import Report
from streamod.detectors.base import ModelSettings
from streamod.engine.warm_up import splitting_label
from streamod.engine.watch import Watch
from streamod.joins.feature_join import FeatureJoin
from streamod.runtime.assembly import build_engine
from streamod.sources.file_order import oldest_first, time_steps

DetectorBlock = str | Mapping[str, Any] | None
_DISORDER = 0.2  # the share of steps in time that go the other way


class Update(NamedTuple):
    scores: pd.DataFrame
    alerts: list[dict[str, Any]]  # with the fields of an alert line; a number that does not apply is NaN


class Monitor:
    """Takes one table after another, and gives their scores and alerts. It has the arguments of `detect`.

    How the rows are cut into tables changes no result. `rejected` counts what could not be read, by reason.

    >>> monitor = Monitor("zscore", warm_up=5)
    >>> monitor.update(pd.Series([20.0, 21, 19, 20, 21, 19, 20], name="cpu")).alerts
    []
    >>> scores, alerts = monitor.update(pd.Series([90.0], name="cpu"))
    >>> alerts[0]["summary"]
    'cpu is 90.00, above the expected 17.73 to 22.27'
    """

    _overrides: Mapping[str, Any] = MappingProxyType({})

    def __init__(self, detector: DetectorBlock = None, **keys: Any) -> None:
        config, history = _configure(detector, keys, self._overrides)
        self.rejected = Counter[str]()
        self._first_rejection, self._accepted = "", 0
        self._engine, self._reader = build_engine(config), FrameReader(field_options(config))
        (watch,) = self._engine.detectors
        assert isinstance(watch, Watch)
        self._watch, self._origins = watch, Origins(self._engine, watch)
        self._labels = LabelColumns(watch.settings.name)
        if history is not None:
            self._train(FrameReader(field_options(config)).read(as_frame(history)))

    def update(self, data: Data) -> Update:
        """Scores the rows in order, and learns them."""
        frame = as_frame(data)
        return self._score(frame, self._reader.read(frame), is_last=False)

    def finish(self) -> Update:
        """Scores the rows of features that still wait for a metric. Only a long table leaves any."""
        return self._score(pd.DataFrame(), [], is_last=True)

    def _train(self, history: Iterator[Samples]) -> None:
        for report in self._engine.train(self._watch, oldest_first(history)):
            self._count(report)
        if not self._watch.state["progress"]["trained"].any():
            raise InputError(f"train: {self._first_rejection or 'holds no sample that the detector matches'}")
        self._first_rejection, self._accepted = "", 0

    def _score(self, frame: pd.DataFrame, blocks: Iterable[Samples], is_last: bool, backwards: bool = False) -> Update:
        settings, done, alerts = self._watch.settings, 0, []
        joined, is_one_series = bool(settings.features), not settings.match.text
        whole_rows = (
            joined
            and set(map(field_name, frame.columns)) >= set(settings.features)
            and (settings.group_by, settings.align) == (None, None)
        )
        aligned, more_may_come = whole_rows or not joined, not (is_last or whole_rows)
        scores = ScoreFrame(len(frame) * (1 if whole_rows else len(frame.columns)) + self._waiting())
        for samples in blocks:
            rows = np.arange(done, done + len(samples.times))
            rows, done = len(frame) - 1 - rows if backwards else rows, done + len(rows)
            report = self._engine.process(samples)
            self._count(report)
            alerts += report.alerts
            origins = self._origins.of(report.scored, samples, rows)
            for scored, origin in zip(report.scored, origins, strict=True):
                scores.add(scored, origin)
            is_one_series = is_one_series and not samples.row_prints.any()
            aligned &= joined or samples.values.shape[1] <= 1
            if aligned and not (origins and origins[0] is rows):
                scores.note_times(rows, samples.times)
        if not more_may_come:
            report = self._engine.finish()
            alerts += report.alerts
            for scored in report.scored:
                scores.add(scored, np.full(len(scored.slots), UNKNOWN))
        index = self._origins.settle(*scores.rows(), frame.index, more_may_come)
        texts = partial(self._labels.of, keys=self._watch.slots.keys, is_one_series=is_one_series)
        table = scores.frame(index, aligned and len(index) == done, texts)
        return Update(table, [alert.line() for alert in alerts])

    def _waiting(self) -> int:
        """Samples of earlier tables that wait for the rest of their row."""
        router = self._watch.router
        return int(router.totals["totals"]["waiting"][0]) if isinstance(router, FeatureJoin) else 0

    def _count(self, report: Report) -> None:
        self._accepted += report.accepted
        for reason, size, describe, _ in report.rejections:
            if reason not in self.rejected and reason != "missing_value":  # gaps are everyday fare in pandas
                _warn(describe(0) + (f" (and {size - 1:,} more like it)" if size > 1 else ""))
            self._first_rejection = self._first_rejection or describe(0)
            self.rejected[reason] += size


class _Backfill(Monitor):
    """Scores one whole table, which may run newest first."""

    _overrides = MappingProxyType({"for_": Span(samples=10**9)})  # scores do not depend on it, and no alert is written

    def scores(self, frame: pd.DataFrame) -> pd.DataFrame:
        blocks = self._reader.read(frame)
        first = list(islice(blocks, 1))
        blocks = oldest_first(chain(first, blocks))
        oldest = list(islice(blocks, 1))
        backwards = bool(first) and oldest[0] is not first[0]
        scores = self._score(frame, chain(oldest, blocks), is_last=True, backwards=backwards).scores
        if len(frame) and not self._accepted:
            raise InputError(f"no sample could be read: {self._first_rejection or 'no column holds a number'}")
        for doubt in (self._engine.doubts() or self._doubts(first)) if len(frame) else ():
            _warn(doubt)
        return scores

    def _doubts(self, first: list[Samples]) -> list[str]:
        """Two slips that are common in a table, and that leave scores which look right."""
        doubts, watch = [], self._watch
        if min(steps := time_steps(first)) > _DISORDER * sum(steps):
            doubts.append("the rows are not in order of time, and were scored as they stand; sort them first")
        progress = watch.state["progress"]
        cold = np.count_nonzero((progress["count"] > 0) & ~progress["warm"])
        if cold and (label := splitting_label(watch.slots.keys, progress, watch.settings.warm_up)):
            doubts.append(
                f"{cold:,} of {len(watch.slots):,} series never left warm-up, so their rows have no score;"
                f" if the field {label!r} names no series, list it under 'ignore'"
            )
        return doubts


def detect(data: Data, detector: DetectorBlock = None, **keys: Any) -> pd.DataFrame:
    """Scores each sample against those before it. A score above 1 is anomalous, and warm-up has no score.

    Args:
        data: A Series or DataFrame. Numeric columns are metrics and text columns are labels. Times come from a
            `DatetimeIndex` or a time column; with neither, rows are a second apart.
        detector: A type, or a block as in a config. The default is `auto`, or `joint` with `features`.
        keys: Any key of the detector or of a source. `for` is spelled `for_`, and `train` may also be a table.

    Returns:
        The columns of the `scores` sink, under the index of `data`. A table with several metrics has its index
        repeated for each, unless they are scored together as `features`.

    >>> cpu = pd.Series(20 + np.sin(np.arange(300)), pd.date_range("2026-03-01", periods=300, freq="min"), name="cpu")
    >>> cpu.iloc[250] = 97
    >>> scores = detect(cpu, direction="up")
    >>> list(scores.columns)
    ['time', 'detector', 'name', 'value', 'score', 'expected', 'lower', 'upper', 'raw']
    >>> scores.score.idxmax()
    Timestamp('2026-03-01 04:10:00')
    """
    return _Backfill(detector, **keys).scores(as_frame(data))


def _configure(
    detector: DetectorBlock, keys: Mapping[str, Any], overrides: Mapping[str, Any]
) -> tuple[Config, Data | None]:
    """The config, and the table to train on if `train` is no path."""
    own, fields = split_keys(keys)
    if not isinstance(detector, str | Mapping | None):
        raise ConfigError(f"detector: give a type such as 'zscore', or a dict of keys, not {type(detector).__name__}")
    block: dict[str, Any] = ({"type": detector} if isinstance(detector, str) else dict(detector or {})) | own
    history = None if isinstance(block.get("train"), str | PathLike) else block.pop("train", None)
    held_back = dict(overrides)
    if history is not None:  # a config takes `learn: false` only beside a path
        held_back["learn"] = bool(block.pop("learn", True))
    config = config_of(block, fields)
    (settings,) = config.detectors
    if not isinstance(settings, ModelSettings):
        raise ConfigError(f"{settings.type} gives no scores; use it with `streamod run`")
    if "timezone" in fields and "timezone" not in settings.model_fields_set:
        held_back |= {"timezone": fields["timezone"]}
    return config.model_copy(update={"detectors": [settings.model_copy(update=held_back)]}), history


def _warn(message: str) -> None:
    inside = takewhile(lambda step: step[0].f_globals is globals(), walk_stack(currentframe()))
    warnings.warn(f"streamod: {message}", stacklevel=1 + len(list(inside)))
