"""Keeps a fault out of the baseline while it lasts, and takes it as the new normal if it stays."""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.extremes_kernel import absorb, calm_down
from streamod.detectors.auto.memory_kernel import DAY, HOUR, LONG_MEAN, SHORT_MEAN, sign_of
from streamod.jit.compile import step

HOLD_SECONDS = HOUR
HOLD_SAMPLES = 4  # at least
HOLD_SHARE = 0.6  # of the band's width, so that a fault near its edge does not flap
BACK_SAMPLES = 3
ALLOWANCE = 1.3  # times the shift
ALLOWANCE_SECONDS = 7 * DAY

AT_HOME, AWAY, MOVED = 0, 1, 2
SUDDEN, SHIFTED, RECORD, ODD_HOUR, MISSING, RESTLESS = 0, 2, 4, 6, 8, 10  # reasons; a verdict adds the side

DEPARTURE = np.dtype(
    [
        ("home", "f8"),  # where the series would be without the fault
        ("width", "f8"),  # how far from there is still home
        ("seconds", "f4"),  # since it left
        ("samples", "u2"),
        ("steady", "u2"),  # 1 if the last sample was normal; else the forecast may be in mid-move, and is no home
        ("phase", "u1"),
        ("side", "u1"),
        ("reason", "u1"),
        ("back", "u1"),  # samples in a row near home
        ("since_shift", "f4"),  # seconds
        ("shift", "f8"),  # how far the level moved, for as long as past days do not show it
    ]
)


@step
def allowance(departure: Record, side: int) -> float:
    """How much further than past days the series may go on one side, having moved that way.

    The move may have changed the whole daily shape, so for a day after it the past sets no limit there.
    """
    shift = departure["shift"] * sign_of(side)
    if shift <= 0:
        return 0.0
    return np.inf if departure["since_shift"] < DAY else float(ALLOWANCE * shift)


@step
def home_width(departure: Record) -> float:
    """After a move, the one sample that comes back must count as home, even if it is a noisy one."""
    width = float(departure["width"])
    return max(width, min(2 * width, 0.3 * abs(departure["shift"]))) if departure["phase"] == MOVED else width


@step
def pass_time(departure: Record, seconds: float, advance: float) -> None:
    if departure["phase"] != AT_HOME:
        departure["home"] += advance
        departure["seconds"] += seconds
        departure["samples"] = min(departure["samples"] + 1, 1000)
        if departure["phase"] == MOVED and departure["seconds"] > DAY:
            departure["phase"] = AT_HOME
    if departure["shift"] != 0:
        departure["since_shift"] += seconds
        if departure["since_shift"] > ALLOWANCE_SECONDS:
            departure["shift"] = 0.0


@step
def leave(departure: Record, value: float, verdict: Record) -> None:
    """Holds the series to the band that `value` has just broken."""
    home, side = verdict["expected"], int(value < verdict["expected"])
    departure["width"] = HOLD_SHARE * (home - verdict["lower"] if side else verdict["upper"] - home)
    departure["home"], departure["side"], departure["reason"] = home, side, verdict["reason"] // 2 * 2
    departure["phase"], departure["seconds"], departure["samples"], departure["back"] = AWAY, 0.0, 0, 0


@step
def follow(departure: Record, records: Record, value: float, level: float, near_home: bool) -> None:
    """Ends the hold when the series is back, or has stayed away. One that has moved comes here only if it is back."""
    if departure["phase"] == MOVED:
        departure["phase"], departure["shift"] = AT_HOME, 0.0
        # Or the limits of the next hour or block would find the fault in the means.
        records["signals"][SHORT_MEAN] = records["signals"][LONG_MEAN] = departure["home"]
    else:
        departure["back"] = departure["back"] + 1 if near_home else 0
        if departure["back"] >= BACK_SAMPLES:
            departure["phase"] = AT_HOME
        elif not near_home and departure["seconds"] >= HOLD_SECONDS and departure["samples"] >= HOLD_SAMPLES:
            departure["phase"], departure["shift"] = MOVED, value - departure["home"]
            departure["since_shift"] = 0.0
            records["signals"][SHORT_MEAN] = records["signals"][LONG_MEAN] = level
    if departure["phase"] == AT_HOME:
        calm_down(records, level, departure["width"])
    if departure["phase"] != AWAY:
        absorb(records, departure["side"])
