"""Sudden jumps that keep a timetable, such as a nightly backup, and the alert when one fails to come."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.memory_kernel import (
    CALM,
    HOUR,
    JUMPED,
    JUMPS_WEEKLY,
    KEPT_HOURS,
    WEEK_HOURS,
    cell,
    narrow,
    wide,
)
from streamod.jit.compile import step

JUMP = 3.5  # times the 90% quantile of errors
PUNCTUAL_MINUTES = 6
GRACE_SECONDS = 300.0  # how late a jump may be
COINCIDENCE = 3e-4  # how likely a streak may be by chance, and still count as a timetable

JUMPS = np.dtype(
    [
        ("largest", "f8"),  # the largest error of the open hour
        ("habit", "f8"),  # an error of this size comes in several hours of a day
        ("excuse", "f8"),  # and one of this size comes at about this hour
        ("awaited", "f8"),  # the jump that this hour should bring, or 0
        ("due", "f4"),  # seconds into the hour
        ("second", "f4"),  # when the largest error began
        ("jumped", "u2"),  # 1 if it was a jump
        ("early_spikes", "u2"),  # incidents on the first day
        ("share", "f4"),  # of hours with a jump
    ]
)


@step
def note_error(jumps: Record, error: float, is_jump: bool, second: float) -> None:
    """Only a far larger error moves the time, so that the end of a job is not taken for its start."""
    if is_jump:
        if not jumps["jumped"] or abs(error) > 2 * abs(jumps["largest"]):
            jumps["largest"], jumps["second"], jumps["jumped"] = error, second, 1
        if _fulfils(error, jumps["awaited"]):
            jumps["awaited"] = 0.0
    elif not jumps["jumped"]:
        jumps["largest"] = max(jumps["largest"], abs(error))


@step
def _fulfils(error: float, awaited: float) -> bool:
    return (error > 0) == (awaited > 0) and 3 * abs(error) > abs(awaited)


@step
def is_overdue(jumps: Record, error: float, second: float) -> bool:
    return bool(jumps["awaited"] != 0 and second >= jumps["due"] and not _fulfils(error, jumps["awaited"]))


@step
def _calm_last_week(memory: Record, hour: int) -> bool:
    return bool(memory["hour_kind"][cell(hour % KEPT_HOURS, WEEK_HOURS)] == CALM)


@step
def is_timetabled(jumps: Record, memory: Record, hour: int, interval: float) -> bool:
    """Whether the streak of punctual jumps is too long for chance, given how often this series jumps."""
    streak = int(memory["job_streak"][hour % 24])
    if streak < 3:
        return False
    punctual = min(1.0, max(interval, 120.0 * PUNCTUAL_MINUTES) / HOUR)
    return bool(jumps["share"] * (jumps["share"] * punctual) ** (streak - 1.0) < COINCIDENCE)


@step
def _came_last_week(memory: Record, now: int, minute: int, size: float) -> bool:
    again = False
    for offset in range(-1, 2):
        place = cell(now, WEEK_HOURS + offset)
        kind, before = int(memory["hour_kind"][place]), wide(memory["hour_error"][place])
        if kind >= JUMPED and abs(kind % JUMPED - 60 * offset - minute) <= PUNCTUAL_MINUTES:
            again |= size < 2 * before and before < 2 * size
    return again


@step
def file_jump(jumps: Record, memory: Record, hour: int, hours_seen: float, young: bool) -> None:
    """Keeps the largest error of the hour that has ended. A `young` series has no last week to confirm it."""
    now, size = hour % KEPT_HOURS, jumps["largest"] / memory["unit"]
    minute = min(59, int(jumps["second"] / 60))
    kind = JUMPS_WEEKLY if young or _came_last_week(memory, now, minute, abs(size)) else JUMPED
    memory["hour_kind"][now], memory["hour_error"][now] = kind + minute if jumps["jumped"] else CALM, narrow(abs(size))
    jumps["share"] += max(1 / WEEK_HOURS, 1 / hours_seen) * (jumps["jumped"] - jumps["share"])

    slot = hour % 24
    streak, usual_minute = memory["job_streak"][slot], int(memory["job_minute"][slot])
    before = wide(memory["job_jump"][slot])
    alike = _fulfils(size, before) and _fulfils(before, size)
    if not jumps["jumped"]:
        if streak >= 3 and _calm_last_week(memory, hour):
            return  # its day off
        streak = 0
    elif streak and abs(minute - usual_minute) <= PUNCTUAL_MINUTES and alike:
        streak, minute = min(streak + 1, 30), max(minute, usual_minute - 1)
    else:
        streak = 1
    memory["job_streak"][slot], memory["job_jump"][slot], memory["job_minute"][slot] = streak, narrow(size), minute


@step
def plan_job(jumps: Record, memory: Record, hour: int, interval: float, least: float) -> None:
    """Opens an hour, and awaits its timetabled jump if that is larger than `least`."""
    awaited = wide(memory["job_jump"][hour % 24]) * memory["unit"]
    came_early = jumps["jumped"] and _fulfils(jumps["largest"], awaited)
    on_duty = is_timetabled(jumps, memory, hour, interval) and not _calm_last_week(memory, hour)
    jumps["awaited"] = awaited if on_duty and not came_early and abs(awaited) > least else 0.0
    jumps["due"] = 60.0 * memory["job_minute"][hour % 24] + (GRACE_SECONDS if interval < 0.75 * HOUR else 0.0)
    jumps["largest"], jumps["jumped"] = 0.0, 0
