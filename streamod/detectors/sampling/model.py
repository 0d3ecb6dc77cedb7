"""What the detectors that learn from a random sample of each series have in common."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from streamod.detectors.base import ModelSettings
from streamod.detectors.sampling.ranges_kernel import RANGE
from streamod.detectors.sampling.reservoir_kernel import RESERVOIR, ReservoirRule

DEFAULT_WINDOW = 50_000
MAX_WINDOW = 1_000_000_000


class SamplingSettings(ModelSettings):
    relates_metrics: ClassVar[bool] = True

    window: int = Field(DEFAULT_WINDOW, ge=32, le=MAX_WINDOW)
    """About how many of the latest rows the model stands for. It is refitted five times in so many rows. With
    `learn: false`, the default is all the training rows."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Fixes the random choices."""

    def sampling(self) -> ReservoirRule:
        window = self.window if self.learn or "window" in self.model_fields_set else MAX_WINDOW
        return ReservoirRule(window, self.seed, frozen=not self.learn)


def sample_state(rows: int, width: int) -> dict[str, Any]:
    return {"memories": RESERVOIR, "samples": (np.float64, (rows, width)), "ranges": (RANGE, (width,))}
