"""Sets the limits of a distance from the tail of its past values, and the seasonal tolerance from recurring peaks."""

import math

from streamod.core.arrays import Floats, Record
from streamod.detectors.joint.history_kernel import HALF_HOURS, TAIL_BINS, TOLERANCE_DAYS
from streamod.jit.compile import step

BINS_PER_E = 32.0  # histogram bins per factor of e, so that the bins cover distances from 1 to 400
LEAST_LIMIT = 5.0  # standard deviations
TAIL_STEPS = 2.0  # the limit lies this many times the step from the 90% to the 99% quantile beyond the latter
SUSTAINED_MARGIN = 1.25  # times the 99% quantile
WARM_UP_ROWS = 30.0  # a history this short doubles the limits
TOLERANCE_MARGIN = 1.5  # the seasonal tolerance is this multiple of the recurring peak score


@step
def distance_score(tail: Record, distance: float) -> float:
    """Returns a score above 1 if this distance passes its limit, or recent ones together pass a lower limit."""
    lately: float = tail["lately"]
    sustained = 2 * distance * lately / (distance + lately + 1e-12)  # the harmonic mean, which one spike cannot lift
    return float(max(distance / tail["limit"], sustained / tail["sustained_limit"]))


@step
def update_recent_mean(tail: Record, distance: float) -> None:
    tail["lately"] = 0.5 * (tail["lately"] + min(distance, tail["limit"]))


@step
def count_distance(tail: Record, distance: float) -> None:
    """Adds a distance to the histogram, capped at the limit so that a few faults do not hide the next."""
    size = max(min(distance, tail["limit"]), 1.0)
    tail["counts"][min(int(BINS_PER_E * math.log(size)), TAIL_BINS - 1)] += 1


@step
def set_limits(tail: Record, rows: float, kept: float) -> None:
    """Continues the step from the 90% to the 99% quantile, on a log scale. Then history fades to the share `kept`."""
    counts, total = tail["counts"], 0.0
    for place in range(TAIL_BINS):
        total += counts[place]
    high, higher = _log_quantile(counts, 0.1 * total), _log_quantile(counts, 0.01 * total)
    warm_up = 1 + WARM_UP_ROWS / rows
    tail["ordinary"] = math.exp(higher)
    tail["limit"] = warm_up * max(math.exp(higher + TAIL_STEPS * (higher - high)), LEAST_LIMIT)
    tail["sustained_limit"] = warm_up * max(SUSTAINED_MARGIN * tail["ordinary"], LEAST_LIMIT)
    for place in range(TAIL_BINS):
        counts[place] = counts[place] * kept if counts[place] > 1e-6 else 0


@step
def _log_quantile(counts: Floats, above: float) -> float:
    for place in range(TAIL_BINS - 1, -1, -1):
        if counts[place] > above:
            return float(place + 1 - above / counts[place]) / BINS_PER_E
        above -= counts[place]
    return 0.0


@step
def close_day(peaks: Floats, tolerances: Floats) -> None:
    """A score that two of the last three days reached at about the same time is allowed at that time."""
    for half_hour in range(HALF_HOURS):
        highest = second = 0.0
        for day in range(TOLERANCE_DAYS):
            peak = 0.0
            for near in range(half_hour - 1, half_hour + 2):
                peak = max(peak, peaks[day, near % HALF_HOURS])
            highest, second = max(highest, peak), max(second, min(highest, peak))
        tolerances[half_hour] = TOLERANCE_MARGIN * second
    for half_hour in range(HALF_HOURS):
        for day in range(TOLERANCE_DAYS - 1, 0, -1):
            peaks[day, half_hour] = peaks[day - 1, half_hour]
        peaks[0, half_hour] = 0
