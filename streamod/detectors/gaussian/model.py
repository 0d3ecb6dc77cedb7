"""The density of a Gaussian that is fitted as the rows arrive."""

import math
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from streamod.core.arrays import State
from streamod.core.durations import Span
from streamod.core.errors import suggest
from streamod.core.scores import HIGHEST_SCORE, Rows, Scores
from streamod.detectors.base import Model, ModelSettings
from streamod.detectors.gaussian.chi_square import chi_square_limits
from streamod.detectors.gaussian.kernel import MOMENTS, TERM, score_and_learn
from streamod.detectors.half_life import HalfLife, forgetting
from streamod.detectors.value_transforms import VALUE_TRANSFORMS, Transform

DEFAULT_FALSE_ALERT_RATE = 1e-5
MAX_CORRELATED_FEATURES = 256
# A quarter of each one's range. Until it has varied that much, the next tick of the calendar would look like a fault.
_LEAST_CALENDAR_DEVIATION = {"hour": 5.75, "weekday": 1.5, "day": 7.5, "month": 2.75}
_LARGEST = np.finfo(np.float64).max


class GaussianSettings(ModelSettings):
    """The density of a drifting Gaussian, on one metric or on `features`. `raw` is the log density."""

    tuning_keys = ("epsilon", "false_alert_rate", "half_life")

    covariance: Literal["diagonal", "full"] = "diagonal"
    """`diagonal` takes the features as independent; `full` uses their sample covariance, which may be singular."""
    epsilon: PositiveFloat | None = None
    """A density below this is anomalous. It depends on the metrics' units, which `false_alert_rate` does not."""
    false_alert_rate: float | None = Field(None, ge=1e-15, lt=1)
    """The share of samples that score above 1 if the data is Gaussian. Without `epsilon`, the default is 1e-5."""
    half_life: HalfLife = Span(samples=1000)
    """Samples or time after which a sample counts half, or `never`, which is the default with `learn: false`."""
    transform: Transform = "none"
    """`log`, `log1p`, `sqrt` or `cbrt`, for skewed metrics: one for all, or by feature, like `{latency: log}`."""

    @property
    def relates_metrics(self) -> bool:
        return self.covariance == "full"

    def model(self, width: int) -> Model:
        return GaussianModel(self, width)

    @model_validator(mode="after")
    def _workable(self) -> Self:
        if self.epsilon is not None and self.false_alert_rate is not None:
            raise ValueError("'epsilon' and 'false_alert_rate' both set the cutoff; keep one")
        for name in self.transform if isinstance(self.transform, dict) else ():
            if name not in self.features:
                advice = suggest(name, self.features) if self.features else "for one metric write 'transform: log'"
                raise ValueError(f"'transform' names {name!r}, which is not in 'features'; {advice}")
        if self.covariance == "full":
            width = len(self.features)
            if width > MAX_CORRELATED_FEATURES:
                raise ValueError(
                    f"full covariance takes at most {MAX_CORRELATED_FEATURES} features, as its time and memory grow "
                    f"with their square; split these {width} among several detectors, or use 'covariance: diagonal'"
                )
            if 0 < self.half_life.samples < width:
                raise ValueError(f"the covariance of {width} features needs a 'half_life' of at least {width} samples")
        return self


class GaussianModel(Model):
    reasons = ("", "'transform: log' takes only values above 0, and 'log1p' takes any")

    def __init__(self, settings: GaussianSettings, width: int) -> None:
        full = settings.covariance == "full"
        side = width if full else 1
        self.state = State(moments=(MOMENTS, (width,)), factors=(np.float64, (side, side)))
        metrics = width - len(settings.calendar)
        limits = chi_square_limits(settings.false_alert_rate or DEFAULT_FALSE_ALERT_RATE, width)
        self._rule = (
            full,
            math.log(settings.epsilon) if settings.epsilon else math.nan,
            np.concatenate([limits[:1], limits]),  # by rank, which is 0 while every feature is constant
            *forgetting(settings, settings.half_life),
            np.array([0.0] * metrics + [_LEAST_CALENDAR_DEVIATION[name] for name in settings.calendar]),
        )
        self._scratch = (np.empty(width, TERM), np.empty(width), np.empty((side, side)))
        chosen = settings.transform
        names = [chosen] * metrics if isinstance(chosen, str) else [chosen.get(f, "none") for f in settings.features]
        self._transforms = {column: name for column, name in enumerate(names) if name != "none"}

    def run(self, rows: Rows) -> Scores:
        return self._run_transformed(rows) if self._transforms else self._run_plain(rows)

    def _run_plain(self, rows: Rows) -> Scores:
        scores = Scores.blank(rows)
        arguments: tuple[Any, ...] = (*rows, self.state["moments"], self.state["factors"], *self._rule, *self._scratch)
        score_and_learn(*arguments + scores[:3])
        return scores

    def _run_transformed(self, rows: Rows) -> Scores:
        transforms = {column: VALUE_TRANSFORMS[name] for column, name in self._transforms.items()}
        values = rows.values.copy()
        for column, transform in transforms.items():
            values[:, column] = transform.apply(values[:, column])
        scores = self._run_plain(rows._replace(values=values))
        verdicts, usual, blame = scores[:3]
        with np.errstate(over="ignore"):
            for column, transform in transforms.items():
                usual[:, column] = transform.undo(usual[:, column])
                if values.shape[1] == 1:
                    for field in ("expected", "lower", "upper"):
                        verdicts[field] = transform.undo(verdicts[field]).clip(-_LARGEST, _LARGEST)
        # The density is 0 outside a transform's domain. Such a value went in as missing, so it was not learned.
        impossible = np.isnan(values) & ~np.isnan(rows.values) & ~np.isnan(usual)
        blame[impossible] = _LARGEST
        at = impossible.any(axis=1)
        verdicts["score"][at], verdicts["raw"][at], verdicts["reason"][at] = HIGHEST_SCORE, -_LARGEST, 1
        return scores
