"""Learns jumps that come on a schedule, such as a nightly backup, and notices when one is missing."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.memory_kernel import (
    HOUR,
    JUMPED,
    JUMPS_WEEKLY,
    KEPT_HOURS,
    NO_JUMP,
    WEEK_HOURS,
    from_bfloat16,
    ring_index,
    to_bfloat16,
)
from streamod.jit.compile import step

JUMP = 3.5  # an error is a jump above this multiple of the 90% quantile of errors
PUNCTUAL_MINUTES = 6  # jumps on different days match if they are this close in time of day
GRACE_SECONDS = 300.0  # how late a jump may be
COINCIDENCE = 3e-4  # a streak counts as a schedule if it is less likely than this by chance

JUMPS = np.dtype(
    [
        ("largest", "f8"),  # the largest error of the open hour
        ("habit", "f8"),  # the burst tolerance: an error of this size comes in several hours of a week
        ("excuse", "f8"),  # the seasonal tolerance: an error of this size usually comes at about this hour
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
    """Tracks the hour's largest error. Only a far larger one replaces a jump, so a job's end is not its start."""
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
def _no_jump_last_week(memory: Record, hour: int) -> bool:
    return bool(memory["hour_kind"][ring_index(hour % KEPT_HOURS, WEEK_HOURS)] == NO_JUMP)


@step
def is_scheduled(jumps: Record, memory: Record, hour: int, interval: float) -> bool:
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
        place = ring_index(now, WEEK_HOURS + offset)
        kind, before = int(memory["hour_kind"][place]), from_bfloat16(memory["hour_error"][place])
        if kind >= JUMPED and abs(kind % JUMPED - 60 * offset - minute) <= PUNCTUAL_MINUTES:
            again |= size < 2 * before and before < 2 * size
    return again


@step
def store_jump(jumps: Record, memory: Record, hour: int, hours_seen: float, young: bool) -> None:
    """Stores the largest error of the hour that has ended. A `young` series has no last week to confirm it."""
    now, size = hour % KEPT_HOURS, jumps["largest"] / memory["unit"]
    minute = min(59, int(jumps["second"] / 60))
    kind = JUMPS_WEEKLY if young or _came_last_week(memory, now, minute, abs(size)) else JUMPED
    memory["hour_kind"][now], memory["hour_error"][now] = (
        kind + minute if jumps["jumped"] else NO_JUMP,
        to_bfloat16(abs(size)),
    )
    jumps["share"] += max(1 / WEEK_HOURS, 1 / hours_seen) * (jumps["jumped"] - jumps["share"])

    slot = hour % 24
    streak, usual_minute = memory["job_streak"][slot], int(memory["job_minute"][slot])
    before = from_bfloat16(memory["job_jump"][slot])
    alike = _fulfils(size, before) and _fulfils(before, size)
    if not jumps["jumped"]:
        if streak >= 3 and _no_jump_last_week(memory, hour):
            return  # the job did not run on this day last week either
        streak = 0
    elif streak and abs(minute - usual_minute) <= PUNCTUAL_MINUTES and alike:
        streak, minute = min(streak + 1, 30), max(minute, usual_minute - 1)
    else:
        streak = 1
    memory["job_streak"][slot], memory["job_jump"][slot], memory["job_minute"][slot] = streak, to_bfloat16(size), minute


@step
def plan_job(jumps: Record, memory: Record, hour: int, interval: float, least: float) -> None:
    """Starts an hour, and expects its scheduled jump if that is larger than `least`."""
    awaited = from_bfloat16(memory["job_jump"][hour % 24]) * memory["unit"]
    came_early = jumps["jumped"] and _fulfils(jumps["largest"], awaited)
    runs_today = is_scheduled(jumps, memory, hour, interval) and not _no_jump_last_week(memory, hour)
    jumps["awaited"] = awaited if runs_today and not came_early and abs(awaited) > least else 0.0
    jumps["due"] = 60.0 * memory["job_minute"][hour % 24] + (GRACE_SECONDS if interval < 0.75 * HOUR else 0.0)
    jumps["largest"], jumps["jumped"] = 0.0, 0
