"""What the detectors that learn from a random sample of each series have in common."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from streamod.core.arrays import State
from streamod.core.scores import Rows, Scores
from streamod.detectors.base import Model, ModelSettings
from streamod.detectors.forest import kernel as forest
from streamod.detectors.forest.trees_kernel import Forest
from streamod.detectors.sampling.ranges_kernel import RANGE
from streamod.detectors.sampling.reservoir_kernel import MEMORY, SAMPLE_ROWS, Recall

DEFAULT_WINDOW = 50_000
LONGEST_WINDOW = 1_000_000_000

Trees = Annotated[int, Field(ge=1, le=1000)]


class SamplingSettings(ModelSettings):
    relates_metrics: ClassVar[bool] = True

    window: int = Field(DEFAULT_WINDOW, ge=32, le=LONGEST_WINDOW)
    """About how many of the latest rows the model stands for. It is refitted five times in so many rows. With
    `learn: false`, the default is all the training rows."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Fixes the random choices."""

    def recall(self) -> Recall:
        window = self.window if self.learn or "window" in self.model_fields_set else LONGEST_WINDOW
        return Recall(window, self.seed, frozen=not self.learn)


def sample_state(rows: int, width: int) -> dict[str, Any]:
    return {"memories": MEMORY, "samples": (np.float64, (rows, width)), "ranges": (RANGE, (width,))}


class SamplingModel(Model):
    def run(self, rows: Rows) -> Scores:
        scores = Scores.blank(rows)
        self.bind(rows, scores)()
        return scores

    @abstractmethod
    def bind(self, rows: Rows, scores: Scores) -> Callable[[], object]:
        """The kernel, with its arguments."""


class ForestModel(SamplingModel):
    def __init__(self, settings: SamplingSettings, width: int, trees: int, height: int, rule: forest.Rule) -> None:
        sample_rows, nodes = min(max(SAMPLE_ROWS, rule.subsample), settings.window), (trees * 2**height,)
        self.state = State(
            **sample_state(sample_rows, width),
            arrivals=(np.int64, (sample_rows,)),
            groves=forest.GROVE,
            cuts=(np.float64, nodes),
            lengths=(np.float32, nodes),
        )
        self._trees, self._rule, self._recall = trees, rule, settings.recall()

    def bind(self, rows: Rows, scores: Scores) -> Callable[[], object]:
        known = forest.Knowledge(*(self.state[name] for name in forest.Knowledge._fields))
        trees = Forest(self.state["cuts"], self.state["cuts"].view(np.int64), self.state["lengths"], self._trees)
        return partial(forest.score_and_learn, rows, known, trees, self._rule, self._recall, scores)
