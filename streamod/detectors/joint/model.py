"""Several metrics judged together, with no settings."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from streamod.core.arrays import State
from streamod.core.scores import Rows, Scores
from streamod.core.zones import utc_offsets
from streamod.detectors.base import Model, ModelSettings
from streamod.detectors.joint.history_kernel import (
    FEATURE,
    FORECASTS,
    GROUP,
    HALF_HOURS,
    LATEST,
    NORMS,
    SPREAD,
    TAIL,
    Row,
)
from streamod.detectors.joint.kernel import score_and_learn

MAX_JOINT_FEATURES = 256
log = logging.getLogger(__name__)


class JointSettings(ModelSettings):
    """The default for several metrics: their errors against a forecast, alone and in relation to each other.

    It follows the time of day by itself, and with `calendar: [weekday]` the time of week. `raw` is the Mahalanobis
    distance from the forecast.
    """

    takes = "features"
    budgeted = True

    def model(self, width: int) -> Model:
        if unused := [name for name in self.calendar if name in ("day", "month")]:
            log.warning("joint learns daily and weekly rhythms only; 'isolation_forest' can score the %s", unused[0])
        return JointModel(self, width - len(self.calendar))

    @model_validator(mode="after")
    def _narrow_enough(self) -> Self:
        if len(self.features) > MAX_JOINT_FEATURES:
            raise ValueError(
                f"joint takes at most {MAX_JOINT_FEATURES} features, as its time and memory grow with their square; "
                f"split these {len(self.features)} among several detectors"
            )
        return self


class JointModel(Model):
    reasons = ("", "out of step with each other")

    def __init__(self, settings: JointSettings, metrics: int) -> None:
        cycle = HALF_HOURS * (7 if "weekday" in settings.calendar else 1)
        self.state = State(
            groups=GROUP,
            features=(FEATURE, (metrics,)),
            latest=(np.float64, (metrics, LATEST)),
            profiles=(np.float64, (cycle, metrics)),
            visits=(np.float64, (cycle,)),
            spreads=(SPREAD, (FORECASTS, metrics)),
            products=(np.float64, (FORECASTS, metrics, metrics)),
            precisions=(np.float64, (FORECASTS, metrics, metrics)),
            tails=(TAIL, (FORECASTS, NORMS)),
        )
        self._metrics = metrics
        self._zone = settings.timezone
        self._adapts = settings.learn
        self._row = Row.blank(metrics)

    def run(self, rows: Rows) -> Scores:
        scores = Scores.blank(rows)
        self._call(rows, scores)()
        # The kernel reads the time itself. As features, the calendar's steps at midnight would only look like faults.
        calendar = np.s_[:, self._metrics :]
        scores.usual[calendar], scores.blame[calendar] = rows.values[calendar], 0
        return scores

    def _call(self, rows: Rows, scores: Scores) -> Callable[[], object]:
        named: dict[str, Any] = self.state.arrays | {"adapts": self._adapts, "row": self._row} | scores._asdict()
        return partial(score_and_learn, **rows._asdict(), utc_offsets=utc_offsets(rows.times, self._zone), **named)
