"""Evidence from repeats: a value that stays exactly the same for longer than chance, or the series' past, explains."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.seasonality.numbers_kernel import DAY, WEEK
from streamod.jit.compile import step

SHORTEST_RUN = 10
RUN_MARGIN = 3.0  # times the longest past run
STUCK_CHANCE = 20.0  # minus the logarithm of how likely a run may be, if each repeat is as likely as usual
RUN_MEMORY = 30 * DAY

STUCK = np.dtype(
    [
        ("before", "f8"),  # the forecast when the run began
        ("run", "f4"),  # repeats in a row
        ("longest", "f4"),
        ("repeats", "f4"),  # these two count the samples of about a month
        ("moves", "f4"),
    ]
)


@step
def _longest_likely_run(stuck: Record) -> float:
    if stuck["moves"] < 30:  # too few to say that it should move
        return np.inf
    return float(max(SHORTEST_RUN, RUN_MARGIN * stuck["longest"], STUCK_CHANCE * stuck["repeats"] / stuck["moves"]))


@step
def is_stuck(stuck: Record, interval: float) -> bool:
    """After a week, a constant is the new normal."""
    return bool(0 <= (stuck["run"] - _longest_likely_run(stuck)) * interval < WEEK)


@step
def is_still(stuck: Record) -> bool:
    """Whether the run is longer than any before. Its errors of 0 would make the noise seem to have gone."""
    return bool(stuck["run"] > max(SHORTEST_RUN, stuck["longest"]) and _longest_likely_run(stuck) < np.inf)


@step
def is_sparse(stuck: Record) -> bool:
    """Whether the series mostly stands still."""
    return bool(stuck["repeats"] > 4 * stuck["moves"])


@step
def learn_repeat(stuck: Record, repeated: bool, moved: bool, forecast: float, elapsed: float) -> None:
    """A run that was reported counts only as far as its limit, so it takes several to make such runs normal."""
    if repeated:
        stuck["run"] += 1
        return
    stuck["before"] = forecast
    run, fading = stuck["run"], max(0.5, 1 - elapsed * (1 / RUN_MEMORY))
    if run:
        run = min(run, _longest_likely_run(stuck))
    stuck["longest"], stuck["run"] = max(run, fading * stuck["longest"]), 0.0
    stuck["repeats"], stuck["moves"] = fading * stuck["repeats"] + run, fading * stuck["moves"] + moved
