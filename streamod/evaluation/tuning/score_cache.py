"""A model's scores before the shared rules, on which any threshold can then be tried."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamod.alerting.baseline_kernel import BASELINE
from streamod.alerting.incidents_kernel import CHANGE, COURSE, INCIDENT
from streamod.core.arrays import Floats, Ids, Indices
from streamod.core.scores import VERDICT, Scores
from streamod.core.series import Series
from streamod.detectors.base import ModelSettings
from streamod.engine.shared_keys import policy_of, timing_of
from streamod.evaluation.tuning.sweep_kernel import find_starts


class ScoredRows(NamedTuple):
    """Rows that have a score, one series after another."""

    series: Ids
    clock: Floats
    scores: Floats
    raw: Floats
    band: Floats  # rows × 2
    values: Floats  # this and the rest are rows × features
    usual: Floats
    blame: Floats
    seasonal: Floats

    def take(self, rows: Indices) -> "ScoredRows":
        return ScoredRows._make(column.take(rows, axis=0) for column in self)


@dataclass
class ScoreCache:
    settings: ModelSettings
    series: list[Series]
    times: list[Floats]  # of all the rows of each series, warm-up included
    scored: ScoredRows

    def sweep(self, sensitivities: Sequence[float], scores: Floats | None = None) -> list[Indices]:
        """For each sensitivity, the rows at which incidents fire. `scores`, if given, replace the model's."""
        scored = self.scored if scores is None else self.scored._replace(scores=scores)
        verdicts, fired = np.zeros(len(scored.series), VERDICT), np.empty(len(scored.series), np.int64)
        table, timing = Scores(verdicts, scored.usual, scored.blame, scored.seasonal), timing_of(self.settings)
        columns = (
            scored.series,
            scored.clock,
            scored.scores,
            scored.band,
            scored.values,
            len(self.settings.features) or 1,
        )
        found = []
        for sensitivity in sensitivities:
            policy = policy_of(self.settings.model_copy(update={"sensitivity": sensitivity}))
            state = np.zeros(1, INCIDENT), np.zeros(1, COURSE), np.zeros(1, BASELINE)
            count = find_starts(*columns, table, policy, timing, *state, np.empty(2, CHANGE), fired)
            found.append(fired[:count].copy())
        return found
