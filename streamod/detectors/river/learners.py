"""The river objects of one series. `step` runs once for each sample, so it does as little as it can."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from streamod.detectors.river.recipes import Recipe

LEARNS_WHILE_SCORING = {"PredictiveAnomalyDetection"}


class Learner(Protocol):
    def step(self, row: Sequence[float], learning: bool) -> float:
        """River's score for the row, which it then learns if told to."""

    def learn(self, row: Sequence[float]) -> None:
        """Leaves it as a learning `step` would."""


def build_learner(recipe: Recipe, width: int) -> Learner:
    from river.base import SupervisedAnomalyDetector

    if not issubclass(recipe.scorer.kind, SupervisedAnomalyDetector):
        return _WholeRow(recipe)
    learner = _OneMetric(recipe) if width == 1 else _EachFeature(recipe, width)
    return _Guarded(learner) if recipe.scorer.kind.__name__ in LEARNS_WHILE_SCORING else learner


class _WholeRow:
    def __init__(self, recipe: Recipe) -> None:
        self._detector = recipe.build()

    def step(self, row: Sequence[float], learning: bool) -> float:
        raw: float = self._detector.score_one(x := dict(enumerate(row)))
        if learning:
            self._detector.learn_one(x)
        return raw

    def learn(self, row: Sequence[float]) -> None:
        self._detector.learn_one(dict(enumerate(row)))


class _OneMetric:
    """For a supervised detector, whose target it is."""

    def __init__(self, recipe: Recipe) -> None:
        self._detector = recipe.build()

    def step(self, row: Sequence[float], learning: bool) -> float:
        raw: float = self._detector.score_one({}, row[0])
        if learning:
            self._detector.learn_one({}, row[0])
        return raw

    def learn(self, row: Sequence[float]) -> None:
        self._detector.learn_one({}, row[0])


class _EachFeature:
    """A supervised detector judges one target, so each feature gets its own."""

    def __init__(self, recipe: Recipe, width: int) -> None:
        self._detectors = [recipe.build() for _ in range(width)]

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


class _Guarded:
    """Around a detector whose `score_one` changes it."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner

    def step(self, row: Sequence[float], learning: bool) -> float:
        return (self._learner if learning else copy.deepcopy(self._learner)).step(row, learning)

    def learn(self, row: Sequence[float]) -> None:
        self._learner.step(row, True)
