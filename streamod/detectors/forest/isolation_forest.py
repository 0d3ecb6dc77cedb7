"""The isolation forest of Liu, Ting and Zhou, regrown as the stream moves."""

import math

from pydantic import Field

from streamod.detectors.base import Model
from streamod.detectors.forest.kernel import Rule
from streamod.detectors.sampling.model import ForestModel, SamplingSettings, Trees


class IsolationForestSettings(SamplingSettings):
    """Finds rows that few random cuts set apart from the rest. `raw` is 2^(-E[h]/c(n))."""

    tuning_keys = ("contamination",)

    trees: Trees = 100
    """How many trees."""
    subsample: int = Field(256, ge=2, le=4096)
    """How many rows each tree is grown on."""
    contamination: float | None = Field(None, gt=0, le=0.5)
    """The share of rows to call anomalous. Without it, only rows rarer than one in 50,000 are."""

    def model(self, width: int) -> Model:
        rule = Rule(halving=False, subsample=self.subsample, contamination=self.contamination or 0.0)
        return ForestModel(self, width, self.trees, math.ceil(math.log2(self.subsample)), rule)
