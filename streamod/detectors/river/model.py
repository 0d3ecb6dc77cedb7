"""Any detector of `river.anomaly`.

Its Python objects cannot be saved as arrays, so they are only a cache: the state holds each series' latest rows, and
a model is whatever learning those rows gives. It is built anew after a restore, and once in every `window` rows.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator, model_validator

from streamod.core.arrays import Flags, Floats, Ids, State
from streamod.core.errors import StreamodError
from streamod.core.scores import Rows, Scores
from streamod.detectors.base import Model, ModelSettings
from streamod.detectors.river import kernel
from streamod.detectors.river.learners import Learner, build_learner
from streamod.detectors.river.specs import RiverSpec, find_class, read_spec
from streamod.detectors.sampling.model import DEFAULT_WINDOW, MAX_WINDOW, sample_state
from streamod.detectors.sampling.reservoir_kernel import SAMPLE_ROWS, ReservoirRule

SCALINGS = {
    "GaussianScorer": kernel.AS_GIVEN,
    "StandardAbsoluteDeviation": kernel.AS_GIVEN,
    "HalfSpaceTrees": kernel.IN_UNIT_RANGE,
}
FAILURES = (ArithmeticError, LookupError, TypeError, ValueError)


class RiverSettings(ModelSettings):
    """A detector of `river.anomaly`, given scaled input and a calibrated score. `raw` is river's own score."""

    class_name: str = Field(alias="model")
    """The name of the class, such as `LODA` or `GaussianScorer`."""
    params: dict[str, Any] = Field(default_factory=dict)
    """Its parameters. A filter names its detector like `anomaly_detector: {model: LODA, params: {n_bins: 20}}`."""
    window: int = Field(5000, ge=32, le=1_000_000)
    """The model has learned at least so many of the latest rows, and fewer than twice as many. With
    `learn: false`, the default is a sample of 10,000 from all the training rows."""

    @property
    def relates_metrics(self) -> bool:
        return SCALINGS.get(self.spec().scorer.kind.__name__) != kernel.AS_GIVEN

    def model(self, width: int) -> Model:
        return RiverModel(self, width)

    def spec(self) -> RiverSpec:
        return read_spec(self.class_name, self.params, self.window)

    @field_validator("class_name")
    @classmethod
    def _known(cls, name: str) -> str:
        find_class(name)
        return name

    @model_validator(mode="after")
    def _works(self) -> Self:
        spec = self.spec()
        try:
            learner = build_learner(spec, width=1)
            for value in (0.2, 0.8, 0.5):
                learner.step([value], learning=True)
        except FAILURES as error:
            raise ValueError(f"{self.class_name} refuses these 'params': {error}") from None
        return self


class CachingState(State):
    """Drops a series' learner whenever its rows are replaced."""

    def __init__(self, **row_types: Any) -> None:
        super().__init__(**row_types)
        self.learners: dict[int, Learner] = {}

    def clear(self, rows: Ids) -> None:
        super().clear(rows)
        for slot in rows.tolist():
            self.learners.pop(slot, None)

    def restore(self, saved: dict[str, NDArray[Any]]) -> None:
        super().restore(saved)
        self.learners.clear()


class RiverModel(Model):
    state: CachingState

    def __init__(self, settings: RiverSettings, width: int) -> None:
        self._spec, self._window, self._width = settings.spec(), settings.window, width
        self._scaling = SCALINGS.get(self._spec.scorer.kind.__name__, kernel.STANDARDISED)
        self._sampling_rule = ReservoirRule(
            DEFAULT_WINDOW if settings.learn else MAX_WINDOW, seed=0, frozen=not settings.learn
        )
        self._as_reservoir = not settings.learn and "window" not in settings.model_fields_set
        self._in_training = set[int]()
        self.state = CachingState(
            **sample_state(SAMPLE_ROWS, width),
            gauges=kernel.CALIBRATION,
            counts=np.int64,
            latest=(np.float64, (2 * settings.window, width)),  # a ring of rows, as the model was given them
        )

    def run(self, rows: Rows) -> Scores:
        scores, state = Scores.blank(rows), self.state
        sampled = state["memories"], state["samples"], state["ranges"]
        inputs, remote, far_scores = kernel.prepare(
            rows.slots, rows.values, rows.learn, *sampled, self._scaling, self._sampling_rule, *scores[:3]
        )
        try:
            scores.verdicts["raw"] = self._raw_scores(rows.slots, inputs, rows.learn)
        except FAILURES as error:
            raise StreamodError(f"river's {self._spec.kind.__name__} failed: {error}") from error
        kernel.calibrate(rows.slots, rows.learn, remote, far_scores, state["gauges"], scores.verdicts)
        return scores

    def _raw_scores(self, slots: Ids, inputs: Floats, learn: Flags) -> list[float]:
        learners, counts, latest = self.state.learners, self.state["counts"], self.state["latest"]
        trained = set[int]()
        if self._as_reservoir:  # once training is over, a learner is built from the sample, as it is after a restart
            trained = self._in_training.intersection(np.unique(slots[~learn]).tolist())
            self._in_training = self._in_training.union(np.unique(slots[learn]).tolist()) - trained
        for slot in np.unique(slots).tolist():
            if slot not in learners or slot in trained:
                self._relearn(slot)
        steps, raws = zip(slots.tolist(), _each_row(inputs), learn.tolist(), strict=True), list[float]()
        while (start := len(raws)) < len(slots):
            end, outdated = kernel.keep_until_outdated(start, slots, inputs, learn, counts, latest, self._as_reservoir)
            try:
                raws += [learners[slot].step(row, learning) for slot, row, learning in islice(steps, end - start)]
            except FAILURES:  # a row that river refuses must not be kept, or it would fail every later start too
                np.subtract.at(counts, slots[start:end], learn[start:end])
                learners.clear()
                raise
            if outdated >= 0:
                self._relearn(outdated)
        return raws

    def _relearn(self, slot: int) -> None:
        count = self.state["counts"].item(slot)
        first = max(count // self._window - 1, 0) * self._window
        if self._as_reservoir:
            first, count = 0, min(count, 2 * self._window)
        learner = self.state.learners[slot] = build_learner(self._spec, self._width)
        for row in _each_row(self.state["latest"][slot].take(np.arange(first, count), axis=0, mode="wrap")):
            learner.learn(row)


def _each_row(values: Floats) -> Iterator[tuple[float, ...]]:
    """One at a time, since a list for each row would keep the garbage collector busier than river."""
    return zip(*values.T.tolist(), strict=True)
