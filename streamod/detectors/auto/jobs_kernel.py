"""The memory of past excursions. One that keeps a timetable is a job: it is expected, and missed if it stays away."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.seasonality.numbers_kernel import DAY, HOUR, WEEK, follows_the_clock
from streamod.jit.compile import step

KEPT = 14
MONTH = 30.5 * DAY  # stands for a calendar month
LASTING = WEEK  # the length of an excursion that has not come back

PUNCTUAL = 0.02  # of its period; a job may be so early or late,
PUNCTUAL_SECONDS = 600.0  # but no more than this, or one sample
AWAITED_AFTER = 4  # runs in a row
SMALLEST_RUN = 0.7  # of its size; once a job is well known, a far smaller jump counts as a run
JOB_REACH = 2.0  # times its past size and length, which a run may reach

HABIT_TIMES = 3  # a habit is an excursion that has come so many times,
HABIT_SHARE = 0.7  # and makes up this share of those that are at least half its size
ALIKE = 1.25  # the ratio within which two sizes, or lengths, are the same
BRIEF_ALIKE = 1.1  # for an excursion so brief that its length says little
BURST_TIMES = 5  # in a series that mostly stands still, so many make a habit however unlike they are
HABIT_SECONDS = 60 * DAY
HABIT_REACH = 1.5

PAST = np.dtype(
    [
        ("start", "f8"),  # of the latest run
        ("due", "f4"),  # seconds from then to the next
        ("period", "f4"),  # 0 if it keeps no timetable
        ("size", "f4"),  # signed; 0 for an empty place
        ("length", "f4"),
        ("jitter", "f4"),  # how early or late it has been
        ("off", "u4"),  # a bit for each hour of the day and each weekday on which it last stayed away
        ("runs", "u1"),
        ("streak", "u1"),
        ("came", "?"),  # in the window that is open
        ("habit", "?"),  # whether it could be one: it came back, and was no outage
    ]
)
JOBS = np.dtype([("next_window", "f8"), ("past", PAST, (KEPT,))])


@step
def _days_in_month(day: int) -> int:
    """Of the month that holds this day since 1970, by the civil-from-days algorithm of Howard Hinnant."""
    of_era = (day + 719468) % 146097
    year = (of_era - of_era // 1460 + of_era // 36524 - of_era // 146096) // 365
    month = (5 * (of_era - (365 * year + year // 4 - year // 100)) + 2) // 153  # March is 0
    if month < 11:
        return (153 * (month + 1) + 2) // 5 - (153 * month + 2) // 5
    return 28 + int((year + 1) % 4 == 0 and ((year + 1) % 100 != 0 or year == 399))


@step
def _period_from(period: float, local_time: float) -> float:
    """A month leads to the same day of the next, or from a last day to a last day."""
    return DAY * _days_in_month(int(np.floor(local_time / DAY)) + 1) if period == MONTH else period


@step
def _window(period: float, interval: float) -> float:
    """How early or late a run may be."""
    sampling = 1.1 * interval if interval < 0.5 * DAY else 0.5 * interval
    return min(max(min(PUNCTUAL * period, PUNCTUAL_SECONDS), sampling), period / 4)


@step
def _slot_bits(local_time: float) -> int:
    hour = int(np.floor(local_time / HOUR + 0.5))
    return 1 << hour % 24 | 1 << 24 + hour // 24 % 7


@step
def _ratio(a: float, b: float) -> float:
    return max(a / b, b / a) if a * b > 0 else np.inf


@step
def _brief_length(job: Record) -> float:
    """0 for a job so long that it is a step in the seasonal profile."""
    return float(job["length"]) if job["length"] < job["period"] / 4 else 0.0


@step
def _close_window(job: Record, time: float, utc_offset: float, holiday: bool) -> None:
    if not job["came"] and not holiday:
        slot = _slot_bits(job["start"] + job["due"] + utc_offset)
        if job["streak"] and not job["off"] & slot:
            job["runs"], job["streak"] = job["runs"] - 1, 0
        job["off"] |= slot
    if not job["came"] and (job["runs"] < 3 or time - job["start"] > job["runs"] * job["period"]):
        job["period"] = 0.0
    job["due"] += _period_from(job["period"], job["start"] + job["due"] + utc_offset)
    job["came"] = False


@step
def _note_run(job: Record, time: float, utc_offset: float) -> None:
    late = time - job["start"] - job["due"]
    job["runs"], job["streak"] = min(job["runs"] + 1, 100), min(job["streak"] + 1, 20)
    job["jitter"] = max(abs(late), 0.9 * job["jitter"])
    if job["period"] != DAY and job["period"] != WEEK and job["period"] != MONTH:
        job["period"] += late / min(job["runs"], 10)
    job["start"], job["due"], job["came"] = time, 0.0, True
    job["off"] &= ~_slot_bits(time + utc_offset)


@step
def check_timetable(
    jobs: Record, time: float, utc_offset: float, holiday: bool, interval: float, move: float, jump: float, gap: bool
) -> tuple[int, int]:
    """Gives the job that this sample may belong to and one that is overdue, or -1 for none.

    `move` is the change from the last sample, and `jump` that or the forecast's error, if it stands out from the
    noise, or else 0.
    """
    running = overdue = -1
    jobs["next_window"] = np.inf
    for place in range(KEPT):
        job = jobs["past"][place]
        window = _window(job["period"], interval)
        while job["period"] and time > job["start"] + job["due"] + window + job["came"] * _brief_length(job):
            _close_window(job, time, utc_offset, holiday or gap)
        if not job["period"]:
            continue
        late = time - job["start"] - job["due"]
        jobs["next_window"] = min(jobs["next_window"], time - late - window)
        if late < -window:
            continue
        if not job["came"] and max(jump / job["size"] * min(job["runs"], 10), move / job["size"]) > SMALLEST_RUN:
            _note_run(job, time, utc_offset)
        job["came"] |= gap and late >= 0
        if job["came"] and job["runs"] >= 3:
            running = place if running < 0 or job["runs"] > jobs["past"][running]["runs"] else running
        elif not job["came"] and not holiday and job["streak"] >= AWAITED_AFTER and _brief_length(job):
            deadline = 2 * job["jitter"] + min(0.5 * PUNCTUAL_SECONDS, 0.5 * window)
            if late >= 0 and late + interval > deadline and not job["off"] & _slot_bits(time - late + utc_offset):
                overdue = place
    return running, overdue


@step
def _guess_period(jobs: Record, time: float, utc_offset: float, size: float, interval: float) -> float:
    """A day, a week or a month if a like excursion came then; else the time since the last like one."""
    best, since_last = np.inf, np.inf
    for place in range(KEPT):
        past = jobs["past"][place]
        ago, ratio = time - past["start"], _ratio(size, past["size"])
        if ratio < JOB_REACH**2 and past["runs"] < 3:
            for period in (DAY, WEEK, MONTH):
                if abs(ago - _period_from(period, past["start"] + utc_offset)) <= _window(period, interval):
                    best = min(best, period)
            if ratio < JOB_REACH and 4 * interval <= ago < WEEK:
                since_last = min(since_last, ago)
    return best if best < np.inf else since_last if since_last < np.inf else 0.0


@step
def remember(jobs: Record, time: float, utc_offset: float, size: float, interval: float, sudden: bool) -> int:
    """Files a new excursion in place of the one that is least worth keeping, and returns its place."""
    period, chosen, least = _guess_period(jobs, time, utc_offset, size, interval) if sudden else 0.0, 0, np.inf
    for place in range(KEPT):
        past = jobs["past"][place]
        worth = (
            min(abs(past["size"]), 2 * abs(size))
            * min(past["runs"], 10) ** 2
            / (time - past["start"] + past["period"] + DAY)
        )
        if worth < least:
            chosen, least = place, worth
    new = jobs["past"][chosen]
    new["start"], new["period"], new["due"] = time, period, _period_from(period, time + utc_offset)
    new["size"], new["length"], new["jitter"], new["off"] = size, LASTING, 0.0, 0
    new["runs"] = new["streak"] = 2 if period else 1
    new["came"] = new["habit"] = False
    jobs["next_window"] = time
    return chosen


@step
def note_end(jobs: Record, place: int, size: float, length: float, interval: float, outage: bool) -> None:
    """A job keeps its largest recent size and length, but one run can at most double them."""
    ended = jobs["past"][place]
    if ended["runs"] >= 3:
        size = ended["size"] * min(JOB_REACH, max(size / ended["size"], 0.95))
        length = min(JOB_REACH * (ended["length"] + interval), max(length, 0.5 * (length + ended["length"])))
    ended["size"], ended["length"] = size, length
    ended["habit"] = length < LASTING and not outage


@step
def job_allows(job: Record) -> tuple[float, float]:
    """The size and length up to which a run of this job is no news."""
    return float(JOB_REACH * abs(job["size"])), JOB_REACH * _brief_length(job) or np.inf


@step
def _is_habit(jobs: Record, candidate: Record, time: float, interval: float, sparse: bool) -> bool:
    alike = rivals = 0
    for place in range(KEPT):
        past = jobs["past"][place]
        if past["runs"] < 3 and past["size"] / candidate["size"] > 0.5 and time - past["start"] < HABIT_SECONDS:
            rivals += 1
            tolerance = ALIKE if candidate["length"] > max(PUNCTUAL_SECONDS, interval) else BRIEF_ALIKE
            same_length = (
                abs(past["length"] - candidate["length"]) <= (tolerance - 1) * candidate["length"] + 0.5 * interval
            )
            alike += same_length and _ratio(past["size"], candidate["size"]) < tolerance
    return bool(alike >= max(HABIT_TIMES, HABIT_SHARE * rivals) or (sparse and rivals >= BURST_TIMES))


@step
def habit_allows(jobs: Record, time: float, sign: float, interval: float, sparse: bool) -> tuple[float, float]:
    """The size and length up to which an excursion on this side is no news."""
    size = length = 0.0
    for place in range(KEPT):
        past = jobs["past"][place]
        if (
            past["habit"]
            and past["runs"] < 3
            and sign * past["size"] > 0
            and _is_habit(jobs, past, time, interval, sparse)
        ):
            size, length = max(size, sign * past["size"]), max(length, past["length"])
    return HABIT_REACH * size, HABIT_REACH * length


@step
def move_timetable(jobs: Record, seconds: float) -> None:
    """For a change of clocks."""
    jobs["next_window"] = -np.inf
    for place in range(KEPT):
        past = jobs["past"][place]
        if past["period"] == 0 or past["period"] == MONTH or follows_the_clock(past["period"]):
            past["start"] -= seconds
