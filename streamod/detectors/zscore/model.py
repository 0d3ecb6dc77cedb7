"""Mean ± k standard deviations."""

from pydantic import PositiveFloat

from streamod.core.arrays import State
from streamod.core.durations import Span
from streamod.core.scores import Rows, Scores
from streamod.detectors.base import Model, ModelSettings
from streamod.detectors.half_life import HalfLife, forgetting
from streamod.detectors.zscore.kernel import BASELINE, score_and_learn


class ZScoreSettings(ModelSettings):
    """Distance from a running mean, in population standard deviations. `raw` is z."""

    takes = "one metric"
    tuning_keys = ("k", "half_life")

    k: PositiveFloat = 3.0
    """How many standard deviations from the mean are still normal."""
    half_life: HalfLife = Span(samples=500)
    """Samples or time after which a sample counts half, or `never`, which is the default with `learn: false`."""

    def model(self, width: int) -> Model:
        return ZScoreModel(self)


class ZScoreModel(Model):
    def __init__(self, settings: ZScoreSettings) -> None:
        self.state = State(baselines=BASELINE)
        self._rule = (settings.k, *forgetting(settings, settings.half_life))

    def run(self, rows: Rows) -> Scores:
        scores = Scores.blank(rows)
        score_and_learn(*rows, self.state["baselines"], *self._rule, scores.verdicts)
        return scores
