"""Finds where incidents would start, from scores that were kept before the shared rules changed them."""

import numpy as np

from streamod.alerting.incidents_kernel import CALM, STARTED, UNSEEN, advance_row, stays_calm
from streamod.alerting.policy_kernel import adjust_row
from streamod.core.arrays import Floats, Ids, Indices, Records
from streamod.core.scores import Scores
from streamod.jit.compile import scanning_kernel


@scanning_kernel
def find_starts(
    series: Ids,
    times: Floats,
    model_scores: Floats,
    band: Floats,
    values: Floats,
    metrics: int,
    scores: Scores,
    policies: Records,
    timings: Records,
    incidents: Records,
    courses: Records,
    baselines: Records,
    changes: Records,
    fired: Indices,
) -> int:
    """The rows hold one series after another. Fills in `fired`, and returns how many there are."""
    incident, course, baseline, policy, found = incidents[0], courses[0], baselines[0], policies[0], 0
    for i in range(len(series)):
        if i and series[i] != series[i - 1]:
            incident["phase"] = UNSEEN
        score, expected = (
            model_scores[i] * policy["sensitivity"],
            scores.usual[i, 0] if values.shape[1] == 1 else np.nan,
        )
        if score > 1 or incident["phase"] > CALM:  # the other rules only lower a score
            verdict = scores.verdicts[i]
            verdict["score"], verdict["expected"] = model_scores[i], expected
            verdict["lower"], verdict["upper"] = band[i, 0], band[i, 1]
            adjust_row(verdict, values, scores.usual, scores.blame, i, metrics, policy)
            score = verdict["score"]
        if not stays_calm(incident, baseline, times[i], score, expected, values[i, 0]):
            count = advance_row(incident, course, baseline, timings[0], values, scores, i, metrics, changes, 0)
            if count and changes[count - 1]["kind"] == STARTED:
                fired[found], found = i, found + 1
    return found
