"""Half-space trees, after Tan, Ting and Liu."""

from typing import Self

from pydantic import Field, model_validator

from streamod.detectors.base import Model
from streamod.detectors.forest.kernel import Rule
from streamod.detectors.sampling.model import ForestModel, SamplingSettings, Trees
from streamod.detectors.sampling.reservoir_kernel import SAMPLE_ROWS

MAX_LEAVES = 2**22  # 50 MB for each series


class HalfSpaceTreesSettings(SamplingSettings):
    """Halves the space at random, and finds rows in parts with little mass. `raw` runs from 0 (dense) to 1 (empty)."""

    trees: Trees = 50
    """How many trees."""
    height: int = Field(10, ge=1, le=16)
    """How often each tree halves the space."""

    def model(self, width: int) -> Model:
        rule = Rule(halving=True, subsample=SAMPLE_ROWS, contamination=0.0)
        return ForestModel(self, width, self.trees, self.height, rule)

    @model_validator(mode="after")
    def _fits_in_memory(self) -> Self:
        if self.trees * 2**self.height > MAX_LEAVES:
            raise ValueError(f"at a height of {self.height}, 'trees' can be at most {MAX_LEAVES // 2**self.height}")
        return self
