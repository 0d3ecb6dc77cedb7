"""The river objects of one series. `step` runs once for each sample, so it does as little as it can."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from streamod.detectors.river.specs import RiverSpec

LEARNS_WHILE_SCORING = {"PredictiveAnomalyDetection"}


class Learner(Protocol):
    def step(self, row: Sequence[float], learning: bool) -> float:
        """River's score for the row, which it then learns if told to."""

    def learn(self, row: Sequence[float]) -> None:
        """Has the effect of a learning `step`, but computes no score."""


def build_learner(spec: RiverSpec, width: int) -> Learner:
    from river.base import SupervisedAnomalyDetector

    if not issubclass(spec.scorer.kind, SupervisedAnomalyDetector):
        return _WholeRow(spec)
    learner = _OneMetric(spec) if width == 1 else _EachFeature(spec, width)
    return _ScoredOnCopy(learner) if spec.scorer.kind.__name__ in LEARNS_WHILE_SCORING else learner


class _WholeRow:
    def __init__(self, spec: RiverSpec) -> None:
        self._detector = spec.build()

    def step(self, row: Sequence[float], learning: bool) -> float:
        raw: float = self._detector.score_one(x := dict(enumerate(row)))
        if learning:
            self._detector.learn_one(x)
        return raw

    def learn(self, row: Sequence[float]) -> None:
        self._detector.learn_one(dict(enumerate(row)))


class _OneMetric:
    """A supervised detector of one metric. This is three times as fast as `_EachFeature` on `GaussianScorer`."""

    def __init__(self, spec: RiverSpec) -> None:
        self._detector = spec.build()

    def step(self, row: Sequence[float], learning: bool) -> float:
        raw: float = self._detector.score_one({}, row[0])
        if learning:
            self._detector.learn_one({}, row[0])
        return raw

    def learn(self, row: Sequence[float]) -> None:
        self._detector.learn_one({}, row[0])


class _EachFeature:
    """A supervised detector judges one target, so each feature gets its own."""

    def __init__(self, spec: RiverSpec, width: int) -> None:
        self._detectors = [spec.build() for _ in range(width)]

    def step(self, row: Sequence[float], learning: bool) -> float:
        raws = []
        for detector, x, y in self._targets(row):
            raws.append(detector.score_one(x, y))
            if learning:
                detector.learn_one(x, y)
        return float(max(raws, default=math.nan))

    def learn(self, row: Sequence[float]) -> None:
        for detector, x, y in self._targets(row):
            detector.learn_one(x, y)

    def _targets(self, row: Sequence[float]) -> Iterator[tuple[Any, dict[int, float], float]]:
        for target, detector in enumerate(self._detectors):
            others = dict(enumerate(row))
            if not math.isnan(y := others.pop(target)):
                yield detector, others, y


class _ScoredOnCopy:
    """Scores on a copy, for a detector whose `score_one` also learns."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner

    def step(self, row: Sequence[float], learning: bool) -> float:
        return (self._learner if learning else copy.deepcopy(self._learner)).step(row, learning)

    def learn(self, row: Sequence[float]) -> None:
        self._learner.step(row, True)
