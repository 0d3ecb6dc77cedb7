"""What the detectors that learn from a random sample of each series have in common."""

from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from streamod.detectors.base import ModelSettings
from streamod.detectors.sampling.ranges_kernel import RANGE
from streamod.detectors.sampling.reservoir_kernel import MEMORY, Recall

DEFAULT_WINDOW = 50_000
LONGEST_WINDOW = 1_000_000_000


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
