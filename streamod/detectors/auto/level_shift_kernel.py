"""Holds the baseline while a fault lasts, and accepts a level shift as the new normal if it stays.

An anomaly takes a series from NORMAL to HOLDING. If the series recovers, it is NORMAL again. If it stays away for an
hour, it is REBASED: the new level is normal, and for a day so is a return to the old one.
"""

import numpy as np

from streamod.core.arrays import Record
from streamod.detectors.auto.extremes_kernel import reset_means, widen_limits
from streamod.detectors.auto.memory_kernel import DAY, HOUR, LONG_MEAN, SHORT_MEAN, sign_of
from streamod.jit.compile import step

HOLD_SECONDS = HOUR  # a shift becomes the new normal once it has lasted this long
HOLD_SAMPLES = 4  # and for this many samples
HOLD_SHARE = 0.6  # of the band's width, so that a fault near its edge does not flap
RECOVERY_SAMPLES = 3  # samples in a row near the baseline that end a hold
SHIFT_MARGIN = 1.3  # multiple of an accepted shift by which the limits from past days move out
SHIFT_MARGIN_SECONDS = 7 * DAY  # how long they stay moved

NORMAL, HOLDING, REBASED = 0, 1, 2
SUDDEN, SHIFTED, NEW_EXTREME, ODD_HOUR, MISSING, VOLATILE = 0, 2, 4, 6, 8, 10  # reasons; a verdict adds the side

LEVEL_SHIFT = np.dtype(
    [
        ("home", "f8"),  # the held baseline: where the series would be without the fault
        ("width", "f8"),  # the distance from the baseline within which the series has recovered
        ("seconds", "f4"),  # since the hold began
        ("samples", "u2"),
        ("steady", "u2"),  # 1 if the last sample was normal; otherwise the forecast is not fit to be a baseline
        ("phase", "u1"),
        ("side", "u1"),
        ("reason", "u1"),
        ("back", "u1"),  # samples in a row near the baseline
        ("since_shift", "f4"),  # seconds
        ("shift", "f8"),  # how far the level moved, for as long as past days do not show it
    ]
)


@step
def shift_margin(level_shift: Record, side: int) -> float:
    """How much further than past days the series may go on one side, having moved that way.

    The move may have changed the whole daily shape, so for a day after it the past sets no limit there.
    """
    shift = level_shift["shift"] * sign_of(side)
    if shift <= 0:
        return 0.0
    return np.inf if level_shift["since_shift"] < DAY else float(SHIFT_MARGIN * shift)


@step
def held_width(level_shift: Record) -> float:
    """Returns the half-width of the held band. It is wider once REBASED, so that one noisy sample can return."""
    width = float(level_shift["width"])
    return max(width, min(2 * width, 0.3 * abs(level_shift["shift"]))) if level_shift["phase"] == REBASED else width


@step
def advance_hold(level_shift: Record, seconds: float, advance: float) -> None:
    if level_shift["phase"] != NORMAL:
        level_shift["home"] += advance
        level_shift["seconds"] += seconds
        level_shift["samples"] = min(level_shift["samples"] + 1, 1000)
        if level_shift["phase"] == REBASED and level_shift["seconds"] > DAY:
            level_shift["phase"] = NORMAL
    if level_shift["shift"] != 0:
        level_shift["since_shift"] += seconds
        if level_shift["since_shift"] > SHIFT_MARGIN_SECONDS:
            level_shift["shift"] = 0.0


@step
def start_hold(level_shift: Record, value: float, verdict: Record) -> None:
    """Holds the baseline at the expected value of the band that `value` has just left."""
    baseline, side = verdict["expected"], int(value < verdict["expected"])
    level_shift["width"] = HOLD_SHARE * (baseline - verdict["lower"] if side else verdict["upper"] - baseline)
    level_shift["home"], level_shift["side"], level_shift["reason"] = baseline, side, verdict["reason"] // 2 * 2
    level_shift["phase"], level_shift["seconds"], level_shift["samples"], level_shift["back"] = HOLDING, 0.0, 0, 0


@step
def update_hold(level_shift: Record, extremes: Record, value: float, level: float, near_baseline: bool) -> None:
    """Ends the hold when the series recovers or has stayed away. A REBASED series comes here only on its return."""
    if level_shift["phase"] == REBASED:
        level_shift["phase"], level_shift["shift"] = NORMAL, 0.0
        # Otherwise the limits of the next hour or block would find the fault in the means.
        extremes["signals"][SHORT_MEAN] = extremes["signals"][LONG_MEAN] = level_shift["home"]
    else:
        level_shift["back"] = level_shift["back"] + 1 if near_baseline else 0
        if level_shift["back"] >= RECOVERY_SAMPLES:
            level_shift["phase"] = NORMAL
        elif not near_baseline and level_shift["seconds"] >= HOLD_SECONDS and level_shift["samples"] >= HOLD_SAMPLES:
            level_shift["phase"], level_shift["shift"] = REBASED, value - level_shift["home"]
            level_shift["since_shift"] = 0.0
            extremes["signals"][SHORT_MEAN] = extremes["signals"][LONG_MEAN] = level
    if level_shift["phase"] == NORMAL:
        reset_means(extremes, level, level_shift["width"])
    if level_shift["phase"] != HOLDING:
        widen_limits(extremes, level_shift["side"])
