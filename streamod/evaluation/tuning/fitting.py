"""Chooses one detector's settings by the earlier part of labelled history."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from streamod.core.errors import ConfigError
from streamod.detectors.base import ModelSettings
from streamod.evaluation.replay import Progress
from streamod.evaluation.truth import Truth
from streamod.evaluation.tuning.candidates import fewer_features, other_detectors
from streamod.evaluation.tuning.history import History
from streamod.evaluation.tuning.holdout import HoldoutSplit, SplitCounts
from streamod.evaluation.tuning.score_cache import ScoreCache
from streamod.evaluation.tuning.thresholds import POSITIONS, Changes, sweep_thresholds

# The best of many candidates is partly lucky, so a change must gain this much F1, divided by the root of the events.
_OTHER_DETECTOR, _FEWER_FEATURES = 0.2, 0.7
LEAST_GAIN = 0.01  # of F1 on the later part; less is not worth a change


class Trial(NamedTuple):
    changes: Changes
    counts: SplitCounts
    smoothed_f1: float  # the F1 of the earlier part, at this threshold and those beside it


class Fit(NamedTuple):
    share: float  # of the rows, in the earlier part
    given: SplitCounts
    trials: list[Trial]  # each candidate at its best threshold
    best: Trial | None  # None if the earlier part has no event

    @property
    def improves(self) -> bool:
        """Whether F1 rose on the later part, which was held out. It is False if that part has no event."""
        return self.best is not None and self.best.counts.later.f1 >= np.nan_to_num(self.given.later.f1) + LEAST_GAIN


class Fitting:
    def __init__(
        self, history: History, truth: Truth, changed: Callable[[Changes], ModelSettings], progress: Progress
    ) -> None:
        """`changed` gives the detector's settings after some changes."""
        self._history, self._truth, self._changed, self._progress = history, truth, changed, progress
        self._trials: list[Trial] = []
        self._subsets: tuple[float, list[Changes]] = (
            -1.0,
            [],
        )  # the best F1 with features, and that candidate's subsets

    def fit(self, cache: ScoreCache, kept: Collection[str]) -> Fit:
        self._split = split = HoldoutSplit(cache, self._truth)
        given = split.count(cache.sweep([cache.settings.sensitivity])[0])
        if not split.events[0]:
            return Fit(split.share, given, [], None)
        self._narrows = "features" not in kept
        self._try({}, cache, split)
        self._try_all(cache.settings, list(other_detectors(cache, split, kept)))
        self._narrows = False
        margins = [0.0] + [_OTHER_DETECTOR] * (len(self._trials) - 1)
        self._try_all(cache.settings, self._subsets[1])
        margins += [_FEWER_FEATURES] * (len(self._trials) - len(margins))
        smoothed = np.array([trial.smoothed_f1 for trial in self._trials]) - np.array(margins) / np.sqrt(
            split.events[0]
        )
        best = self._trials[int(smoothed.argmax())]
        return Fit(split.share, given, self._trials, best)

    def _try_all(self, given: ModelSettings, candidates: list[Changes]) -> None:
        tried = [_but_threshold(given)]
        for number, changes in enumerate(candidates):
            try:
                settings = self._changed(changes)
            except ConfigError:  # it does not go with the detector's other keys
                continue
            if _but_threshold(settings) in tried:
                continue
            tried.append(_but_threshold(settings))
            self._progress(number / len(candidates), f"trying {settings.type}")
            if cache := self._history.score(settings):
                split = HoldoutSplit(cache, self._truth, self._split.share)
                if split.events == self._split.events:  # else it would be judged on other events than the rest
                    self._try(changes, cache, split)

    def _try(self, changes: Changes, cache: ScoreCache, split: HoldoutSplit) -> None:
        steps = sweep_thresholds(cache, POSITIONS, split.known)
        scores = np.array([split.earlier.count(split.rows[fired]).f1 for _, fired in steps])
        smoothed = np.convolve(np.pad(scores, 1, "edge"), [0.25, 0.5, 0.25], "valid")
        equals = np.flatnonzero(smoothed >= smoothed.max() - 1e-9)
        threshold, fired = steps[equals[len(equals) // 2]]  # the middle of a plateau is the least likely to be luck
        self._trials.append(Trial(changes | threshold, split.count(fired), float(smoothed.max())))
        if self._narrows and len(cache.settings.features) > 1 and smoothed.max() > self._subsets[0]:
            self._subsets = smoothed.max(), [changes | fewer for fewer in fewer_features(cache, split)]


def _but_threshold(settings: ModelSettings) -> dict[str, object]:
    return settings.model_dump(exclude={"sensitivity", "name"})
