"""A log of past excursions. One that comes on a schedule, or keeps coming at any hour, is no news."""

import math

from streamod.core.arrays import Floats, Record, Records
from streamod.detectors.joint.limits_kernel import MARGIN
from streamod.detectors.joint.state_kernel import EXCURSIONS, Moment
from streamod.detectors.seasonality.numbers_kernel import DAY, HOUR, WEEK, insert
from streamod.jit.compile import step

LEEWAY = HOUR / 2  # by which it may come early or late
PERIODS = 7  # the days, weeks or months in which its like is looked for
REPEATS = 5  # within a week, after which it is expected at any hour
MONTH = 365 * DAY / 12
DAILY, WEEKLY, MONTHLY = range(3)


@step
def _lead(z: Floats) -> int:
    lead = 0
    for j in range(len(z)):
        if abs(z[j]) > abs(z[lead]):
            lead = j
    return lead


@step
def _took_part(past: Record, z: Floats, j: int) -> bool:
    return bool(past["features"][int(z[j] > 0), j >> 3] >> (j & 7) & 1)


@step
def _periods_since(past: Record, moment: Moment, kind: int) -> int:
    """How many days, weeks or months ago it came at this time; 0 if it came at another."""
    now, period = moment.time + moment.utc_offset, (DAY, WEEK, MONTH)[kind]
    if kind == MONTHLY:
        day, then = moment.month_day, past["month_day"]
        same_day = day != 0 and (abs(day) == abs(then) or max(day, then) < 0)
        return int((now - past["start"]) / period + 0.5) if same_day else 0
    periods = (now - past["start"] + LEEWAY) // period
    return int(periods) if now - periods * period <= past["end"] + LEEWAY else 0


@step
def _scheduled_score(excursions: Records, moment: Moment, z: Floats, peaks: Floats) -> float:
    """The score that this feature reached at this time in two of the last periods."""
    lead, usual = _lead(z), 0.0
    for kind in (DAILY, WEEKLY, MONTHLY):
        peaks[: PERIODS + 1] = 0.0
        for past in excursions:
            ago = _periods_since(past, moment, kind) if _took_part(past, z, lead) else 0
            if 0 < ago <= PERIODS:
                peaks[ago] = max(peaks[ago], past["peak"])
        highest = 0.0
        for peak in peaks[: PERIODS + 1]:
            highest, usual = max(highest, peak), max(usual, min(highest, peak))
    return usual


@step
def _repeated_score(excursions: Records, now: float, length: float, z: Floats, peaks: Floats) -> float:
    """The score that this feature reached REPEATS times in the last week, in excursions about as long as this."""
    lead, count = _lead(z), 0
    for past in excursions[1 if length else 0 :]:
        if _took_part(past, z, lead) and now - past["end"] < WEEK and length <= 2 * (past["end"] - past["start"]):
            count = insert(peaks, count, past["unscheduled_peak"])
    return float(peaks[REPEATS - 1]) if count >= REPEATS else 0.0


@step
def _worth(past: Record, now: float) -> float:
    return float(past["peak"] / (DAY + abs(now - past["end"])))


@step
def _open_excursion(excursions: Records, now: float, month_day: int) -> None:
    """The last one takes the place of the smallest for its age."""
    newest, least = excursions[0], 1
    for place in range(2, EXCURSIONS):
        if _worth(excursions[place], now) < _worth(excursions[least], now):
            least = place
    excursions[least] = newest
    newest["start"], newest["month_day"], newest["peak"], newest["unscheduled_peak"] = now, month_day, 0, 0
    newest["features"][:] = 0


@step
def discount_recurrence(
    excursions: Records, moment: Moment, z: Floats, score: float, learn: bool, work: Floats
) -> float:
    """Lowers the score by what is expected of such an excursion, and logs the row."""
    if MARGIN * score <= 1:  # it would excuse nothing
        return score
    newest, now = excursions[0], moment.time + moment.utc_offset
    goes_on = now - newest["end"] <= LEEWAY + moment.interval and moment.month_day == newest["month_day"]
    goes_on &= newest["peak"] > 0
    scheduled = MARGIN * _scheduled_score(excursions, moment, z, work)
    repeated = MARGIN * _repeated_score(excursions, now, now - newest["start"] if goes_on else 0.0, z, work)
    if learn:
        if not goes_on:
            _open_excursion(excursions, now, moment.month_day)
        newest["end"], newest["peak"], largest = now, max(newest["peak"], score), abs(z[_lead(z)])
        if score > max(scheduled, 1):
            newest["unscheduled_peak"] = max(newest["unscheduled_peak"], score)
        for j in range(len(z)):
            if abs(z[j]) >= largest / 2:
                newest["features"][int(z[j] > 0), j >> 3] |= 1 << (j & 7)
    share = score / max(scheduled, repeated)
    return min(score, max(share, math.sqrt(share)))  # with the root, it still ranks above the ordinary rows
