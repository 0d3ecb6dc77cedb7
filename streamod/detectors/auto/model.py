"""The default detector for one series."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from streamod.core.arrays import State
from streamod.core.scores import Rows, Scores
from streamod.core.stored import Stored
from streamod.core.zones import utc_offsets
from streamod.detectors.auto.kernel import score_and_learn
from streamod.detectors.auto.memory_kernel import MEMORY
from streamod.detectors.auto.series_kernel import SERIES
from streamod.detectors.auto.tolerance_kernel import RANKED
from streamod.detectors.auto.trained_range import TrainedRange
from streamod.detectors.auto.usual_level_kernel import SEASON
from streamod.detectors.base import CriticalAt, Model, ModelSettings
from streamod.detectors.value_transforms import VALUE_TRANSFORMS

_LARGEST_LOG = 709.0  # of a float


class AutoSettings(ModelSettings):
    """Learns a series' noise, range and daily and weekly rhythm. `raw` is the forecast error in mean errors."""

    takes = "one metric"
    budgeted = True

    critical_at: CriticalAt = 3.0
    """The score from which an incident is critical, or `never`."""
    transform: Literal["none", "log1p"] = "none"
    """`log1p` judges a metric that varies by factors, such as traffic, so that a drop at night counts like one at noon.
    Alerts and bands stay in the metric's own unit."""

    def model(self, width: int) -> Model:
        return AutoModel(self)


class AutoModel(Model):
    reasons = (
        "a spike",
        "a drop",
        "the level has shifted up",
        "the level has shifted down",
        "higher than on any recent day",
        "lower than on any recent day",
        "unusually high for this hour",
        "unusually low for this hour",
        "the usual drop at this hour has not come",
        "the usual rise at this hour has not come",
        "swings larger than usual",
        "swings larger than usual",
    )

    def __init__(self, settings: AutoSettings) -> None:
        self.state = State(series=SERIES, memories=MEMORY, seasons=SEASON)
        self.trained = None if settings.learn else TrainedRange()
        self._zone = settings.timezone
        self._reshaping = VALUE_TRANSFORMS.get(settings.transform)
        self._min_deviation = np.array((0, 0) if self._reshaping else settings.min_deviation, np.float64)  # raw units
        self._scratch = (np.zeros(1, SERIES), np.zeros(1, MEMORY), np.zeros(1, SEASON), np.zeros(RANKED))

    def stored(self) -> Stored:
        return {"state": self.state, **({"trained": self.trained} if self.trained else {})}

    def run(self, rows: Rows) -> Scores:
        scores = self._run(rows)
        if self.trained:
            self.trained.apply(rows, utc_offsets(rows.times, self._zone), scores.verdicts)
        return scores

    def _run(self, rows: Rows) -> Scores:
        scores = Scores.blank(rows)
        if not self._reshaping:
            self._call(rows, scores)()
            return scores
        self._call(rows._replace(values=self._reshaping.apply(rows.values)), scores)()
        for field in ("expected", "lower", "upper"):
            scores.verdicts[field] = self._reshaping.undo(scores.verdicts[field].clip(-_LARGEST_LOG, _LARGEST_LOG))
        scores.seasonal[:] = self._reshaping.undo(scores.seasonal.clip(-_LARGEST_LOG, _LARGEST_LOG))
        return scores

    def _call(self, rows: Rows, scores: Scores) -> Callable[[], object]:
        offsets, state = utc_offsets(rows.times, self._zone), self.state.arrays.values()
        arguments: tuple[Any, ...] = (
            *rows,
            offsets,
            self._min_deviation,
            *state,
            *self._scratch,
            scores.verdicts,
            scores.seasonal,
        )
        return partial(score_and_learn, *arguments)
