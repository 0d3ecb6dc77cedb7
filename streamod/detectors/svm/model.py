"""A one-class support vector machine that learns online."""

from pydantic import Field

from streamod.core.arrays import State
from streamod.core.scores import Rows, Scores
from streamod.detectors.base import Model
from streamod.detectors.sampling.model import SamplingSettings, sample_state
from streamod.detectors.sampling.reservoir_kernel import SAMPLE_ROWS
from streamod.detectors.svm.kernel import MACHINE, Rule, score_and_learn

GAMMA_TIMES_WIDTH = 4.0


class OneClassSvmSettings(SamplingSettings):
    """Draws a boundary of any shape around the normal rows. `raw` is above 0 outside it."""

    nu: float = Field(0.1, gt=0, lt=1)
    """The share of rows left outside the boundary. They are its support vectors; only far rarer rows alert."""
    gamma: float | None = Field(None, gt=0, le=1e6)
    """How narrow the RBF kernel is, on standardised features. The default is 4 over the number of features."""

    def model(self, width: int) -> Model:
        return OneClassSvmModel(self, width)


class OneClassSvmModel(Model):
    def __init__(self, settings: OneClassSvmSettings, width: int) -> None:
        self.state = State(**sample_state(min(SAMPLE_ROWS, settings.window), width), machines=MACHINE)
        self._sampling_rule = settings.sampling()
        self._rule = Rule(settings.nu, settings.gamma or GAMMA_TIMES_WIDTH / width)

    def run(self, rows: Rows) -> Scores:
        scores = Scores.blank(rows)
        state = self.state["memories"], self.state["samples"], self.state["ranges"], self.state["machines"]
        score_and_learn(rows.slots, rows.values, rows.learn, *state, self._rule, self._sampling_rule, *scores[:3])
        return scores
