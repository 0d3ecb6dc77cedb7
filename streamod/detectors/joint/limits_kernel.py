"""How large a distance is still normal: by the tail of its own past, and by what recurs at this time of day."""

import math

from streamod.core.arrays import Floats, Record
from streamod.detectors.joint.history_kernel import HABIT_DAYS, HALF_HOURS, TAIL_BINS
from streamod.jit.compile import step

BINS_PER_E = 32.0  # so they reach from a distance of 1 to one of 400
LEAST_LIMIT = 5.0  # standard deviations
REACH = 2.0  # further steps like that from the 90% to the 99% quantile
SUSTAINED_MARGIN = 1.25  # times the 99% quantile
CAUTIOUS_ROWS = 30.0  # a history this short doubles the limits
HABIT_MARGIN = 1.5


@step
def judged(tail: Record, distance: float) -> float:
    """Above 1 if this distance is too large, or if it and those just before it are, at a lower limit."""
    lately: float = tail["lately"]
    sustained = 2 * distance * lately / (distance + lately + 1e-12)  # the harmonic mean, which one spike cannot lift
    return float(max(distance / tail["limit"], sustained / tail["sustained_limit"]))


@step
def remember(tail: Record, distance: float) -> None:
    tail["lately"] = 0.5 * (tail["lately"] + min(distance, tail["limit"]))


@step
def count_distance(tail: Record, distance: float) -> None:
    """One beyond the limit counts as being at it, so that a few faults in a short history do not hide the next."""
    size = max(min(distance, tail["limit"]), 1.0)
    tail["counts"][min(int(BINS_PER_E * math.log(size)), TAIL_BINS - 1)] += 1


@step
def set_limits(tail: Record, rows: float, kept: float) -> None:
    """Continues the step from the 90% to the 99% quantile, on a log scale. Then history fades to the share `kept`."""
    counts, total = tail["counts"], 0.0
    for place in range(TAIL_BINS):
        total += counts[place]
    high, higher = _log_quantile(counts, 0.1 * total), _log_quantile(counts, 0.01 * total)
    caution = 1 + CAUTIOUS_ROWS / rows
    tail["ordinary"] = math.exp(higher)
    tail["limit"] = caution * max(math.exp(higher + REACH * (higher - high)), LEAST_LIMIT)
    tail["sustained_limit"] = caution * max(SUSTAINED_MARGIN * tail["ordinary"], LEAST_LIMIT)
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
def close_day(peaks: Floats, allowances: Floats) -> None:
    """A score that two of the last three days reached at about the same time is allowed at that time."""
    for half_hour in range(HALF_HOURS):
        highest = second = 0.0
        for day in range(HABIT_DAYS):
            peak = 0.0
            for near in range(half_hour - 1, half_hour + 2):
                peak = max(peak, peaks[day, near % HALF_HOURS])
            highest, second = max(highest, peak), max(second, min(highest, peak))
        allowances[half_hour] = HABIT_MARGIN * second
    for half_hour in range(HALF_HOURS):
        for day in range(HABIT_DAYS - 1, 0, -1):
            peaks[day, half_hour] = peaks[day - 1, half_hour]
        peaks[0, half_hour] = 0
