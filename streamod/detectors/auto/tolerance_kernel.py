"""Errors that are normal for a series, however large: those that come in many hours, or daily at the same one."""

from streamod.core.arrays import Floats, Record
from streamod.detectors.auto.memory_kernel import DAY, JUMPS_WEEKLY, KEPT_HOURS, WEEK_HOURS, cell, wide
from streamod.detectors.auto.seasonality_kernel import insert
from streamod.jit.compile import step

RANKED = 16  # how many numbers are ever sorted
EXCUSE = 1.25
STANDS_OUT = 0.75  # of the tail's width; a recurring error above this is no mere noise,
NOISE_ON_TOP = 0.5  # so noise may add this share to it
HABIT_REACH = 2.0
HABIT_HOURS = 3  # an error is a habit if it came in so many hours of a week,
HABIT_SHARE = 0.001  # and in a further one for each 1,000 samples
HABIT_WIDTHS = 1.5  # but a few faults may widen the band no further than this
SPIKY_WIDTH = 2.0  # a series is spiky if its errors pass this many tail widths
SPIKY_HOURS = 12  # in so many hours of a week
ALIKE = 1.2  # an error within this factor of another repeats it


@step
def excused_error(memory: Record, hour: int, hours_seen: float, width: float, ranked: Floats) -> float:
    """The error that came about now on three of the last four days, or punctually in both of the last two weeks."""
    now, errors = hour % KEPT_HOURS, memory["hour_error"]
    for day in range(4):
        back = 24 * (day + 1)
        largest = max(errors[cell(now, back - 1)], errors[cell(now, back)], errors[cell(now, back + 1)])
        insert(ranked, day, wide(largest))
    recurring = ranked[1 if hours_seen < 100 else 2]  # on two days, until there are four
    for offset in range(-1, 2):
        place = cell(now, WEEK_HOURS + offset)
        if memory["hour_kind"][place] >= JUMPS_WEEKLY:
            recurring = max(recurring, wide(errors[place]))
    recurring *= memory["unit"]
    noise = NOISE_ON_TOP * width if recurring > STANDS_OUT * width else 0.0
    return float(max(EXCUSE * recurring, recurring + noise))


@step
def note_early_spike(jumps: Record, error: float) -> None:
    """On the first day there are too few hours to show a habit, so a long row of incidents shows it."""
    jumps["early_spikes"] = min(jumps["early_spikes"] + 1, 1000)
    if jumps["early_spikes"] >= SPIKY_HOURS:
        jumps["habit"] = max(jumps["habit"], HABIT_REACH * abs(error))


@step
def _stands_alone(memory: Record, place: int, hours_seen: float) -> bool:
    """Whether an hour's error is neither the sequel of the hour before, nor one that has a timetable."""
    errors = memory["hour_error"]
    like = errors[cell(place, 1)]
    if hours_seen >= 72:
        like = max(like, errors[cell(place, 24)], errors[cell(place, KEPT_HOURS - 24)])
    weekly = memory["hour_kind"][place] >= JUMPS_WEEKLY and hours_seen > 2 * WEEK_HOURS
    return bool(wide(errors[place]) > ALIKE * wide(like) and not weekly)


@step
def habitual_error(memory: Record, hours_seen: float, interval: float, width: float, ranked: Floats) -> float:
    """Somewhat more than the error that several hours of the last week reached. `width` is that of the tail."""
    week_share = min(1.0, hours_seen / WEEK_HOURS)
    rank = min(RANKED - 1, int(HABIT_HOURS + HABIT_SHARE * week_share * 7 * DAY / max(interval, 60.0)))
    ranked[:] = 0.0
    spikes = 0
    for place in range(KEPT_HOURS):
        size = wide(memory["hour_error"][place]) * memory["unit"]
        spikes += size > SPIKY_WIDTH * width
        if size > ranked[rank - 1] and _stands_alone(memory, place, hours_seen):
            insert(ranked, rank, size)
    spiky = spikes > SPIKY_HOURS
    return float(HABIT_REACH * ranked[1] if spiky else min(HABIT_REACH * ranked[rank - 1], HABIT_WIDTHS * width))
