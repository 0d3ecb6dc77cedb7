"""Tolerates large forecast errors that are normal for a series.

The seasonal tolerance covers errors that recur at the same hour. The burst tolerance covers errors that come in many
hours, on no schedule.
"""

from streamod.core.arrays import Floats, Record
from streamod.detectors.auto.memory_kernel import DAY, JUMPS_WEEKLY, KEPT_HOURS, WEEK_HOURS, from_bfloat16, ring_index
from streamod.detectors.auto.seasonality_kernel import insert
from streamod.jit.compile import step

RANKED = 16  # how many numbers are ever sorted
SEASONAL_MARGIN = 1.25  # the seasonal tolerance is this multiple of the recurring error
STANDS_OUT = 0.75  # a recurring error above this share of the tail's width is more than noise
NOISE_ON_TOP = 0.5  # share of the tail's width that noise may add to such an error
BURST_MARGIN = 2.0  # the burst tolerance is this multiple of the repeated error
BURST_HOURS = 3  # an error is repeated if it came in this many hours of a week
BURST_SHARE = 0.001  # plus one hour for each 1,000 samples
BURST_WIDTHS = 1.5  # the cap in tail widths, unless the series is spiky, so that a few faults do not hide the next
SPIKY_WIDTH = 2.0  # a series is spiky if its errors pass this many tail widths
SPIKY_HOURS = 12  # in so many hours of a week
ALIKE = 1.2  # an error within this factor of another repeats it


@step
def seasonal_tolerance(memory: Record, hour: int, hours_seen: float, width: float, ranked: Floats) -> float:
    """Allows for an error that came at this hour on three of the last four days, or on time in the last two weeks."""
    now, errors = hour % KEPT_HOURS, memory["hour_error"]
    for day in range(4):
        back = 24 * (day + 1)
        largest = max(
            errors[ring_index(now, back - 1)], errors[ring_index(now, back)], errors[ring_index(now, back + 1)]
        )
        insert(ranked, day, from_bfloat16(largest))
    recurring = ranked[1 if hours_seen < 100 else 2]  # on two days, until there are four
    for offset in range(-1, 2):
        place = ring_index(now, WEEK_HOURS + offset)
        if memory["hour_kind"][place] >= JUMPS_WEEKLY:
            recurring = max(recurring, from_bfloat16(errors[place]))
    recurring *= memory["unit"]
    noise = NOISE_ON_TOP * width if recurring > STANDS_OUT * width else 0.0
    return float(max(SEASONAL_MARGIN * recurring, recurring + noise))


@step
def note_early_spike(jumps: Record, error: float) -> None:
    """Sets the burst tolerance from repeated incidents on the first day, when there are too few hours to rank."""
    jumps["early_spikes"] = min(jumps["early_spikes"] + 1, 1000)
    if jumps["early_spikes"] >= SPIKY_HOURS:
        jumps["habit"] = max(jumps["habit"], BURST_MARGIN * abs(error))


@step
def _is_isolated(memory: Record, place: int, hours_seen: float) -> bool:
    """Says whether an hour's error neither continues the hour before nor follows a schedule."""
    errors = memory["hour_error"]
    like = errors[ring_index(place, 1)]
    if hours_seen >= 72:
        like = max(like, errors[ring_index(place, 24)], errors[ring_index(place, KEPT_HOURS - 24)])
    weekly = memory["hour_kind"][place] >= JUMPS_WEEKLY and hours_seen > 2 * WEEK_HOURS
    return bool(from_bfloat16(errors[place]) > ALIKE * from_bfloat16(like) and not weekly)


@step
def burst_tolerance(memory: Record, hours_seen: float, interval: float, width: float, ranked: Floats) -> float:
    """Allows for an error that several hours of the last week reached. `width` is the width of the noise's tail."""
    week_share = min(1.0, hours_seen / WEEK_HOURS)
    rank = min(RANKED - 1, int(BURST_HOURS + BURST_SHARE * week_share * 7 * DAY / max(interval, 60.0)))
    ranked[:] = 0.0
    spikes = 0
    for place in range(KEPT_HOURS):
        size = from_bfloat16(memory["hour_error"][place]) * memory["unit"]
        spikes += size > SPIKY_WIDTH * width
        if size > ranked[rank - 1] and _is_isolated(memory, place, hours_seen):
            insert(ranked, rank, size)
    spiky = spikes > SPIKY_HOURS
    return float(BURST_MARGIN * ranked[1] if spiky else min(BURST_MARGIN * ranked[rank - 1], BURST_WIDTHS * width))
