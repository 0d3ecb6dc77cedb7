"""Finds the most sensitive threshold that keeps within a budget of alerts."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Floats
from streamod.core.durations import Span
from streamod.core.errors import InputError
from streamod.core.text import printable
from streamod.evaluation.tuning.history import History
from streamod.evaluation.tuning.score_cache import ScoreCache
from streamod.evaluation.tuning.thresholds import POSITIONS, Changes, turn

_CHEAP_STEPS = 35  # the more sensitive ones take the longest, and few budgets reach them
_FINE_STEPS = 12
_WAITS = (2, 3, 5, 10, 30, 100)


class Spending(NamedTuple):
    changes: dict[str, Changes]  # by detector
    incidents: int


def given_incidents(history: History) -> int:
    sweeps = (sheet.sweep([sheet.settings.sensitivity]) for sheet in history.sheets.values())
    return history.other_incidents + sum(len(fired) for (fired,) in sweeps)


def meet_budget(history: History, per_day: float) -> Spending:
    """Several detectors share the budget, and their thresholds move together."""
    if not history.days:
        raise InputError("all samples have the same time, so there are no days to spread alerts over")
    allowed = per_day * history.days * (1 + 1e-12)
    if found := _most_sensitive(history.sheets, history.other_incidents, allowed):
        return found
    for samples in _WAITS:  # a departure from a constant scores above any threshold
        waiting = {name: _waiting(sheet, samples) for name, sheet in history.sheets.items()}
        if found := _most_sensitive(waiting, history.other_incidents, allowed):
            for name in (name for name, sheet in waiting.items() if sheet is not history.sheets[name]):
                found.changes[name]["for"] = samples
            return found
    raise InputError(f"no threshold keeps to {per_day:g} alerts a day: {_why_not(history, allowed)}")


def _waiting(sheet: ScoreCache, samples: int) -> ScoreCache:
    if sheet.settings.for_.seconds or sheet.settings.for_.samples >= samples:
        return sheet
    return replace(sheet, settings=sheet.settings.model_copy(update={"for_": Span(samples)}))


def _most_sensitive(sheets: dict[str, ScoreCache], fixed: int, allowed: float) -> Spending | None:
    tried: list[Spending] = []
    for positions in np.split(POSITIONS, [_CHEAP_STEPS]):
        tried += (affordable := _within(_spendings(sheets, fixed, positions), allowed))
        if len(affordable) < len(positions):
            break
    if not tried:
        return None
    if len(tried) < len(POSITIONS):
        between = np.linspace(POSITIONS[len(tried) - 1], POSITIONS[len(tried)], _FINE_STEPS)[1:-1]
        tried += _within(_spendings(sheets, fixed, between), allowed)
    most = max(each.incidents for each in tried)
    equals = [each for each in tried if each.incidents == most]
    # With nothing to show for it, a lower sensitivity would only be deafer. Else the middle leaves a margin.
    return equals[-1] if most == fixed else equals[len(equals) // 2]


def _within(spendings: Sequence[Spending], allowed: float) -> list[Spending]:
    """Those before the first that overspends. Far beyond it the count falls again, as incidents stop resolving."""
    return list(spendings[: next((at for at, each in enumerate(spendings) if each.incidents > allowed), None)])


def _spendings(sheets: dict[str, ScoreCache], fixed: int, positions: Floats) -> list[Spending]:
    steps = zip(*(turn(sheet, positions) for sheet in sheets.values()), strict=True)
    return [
        Spending(
            {name: changes for name, (changes, _) in zip(sheets, step, strict=True)},
            fixed + sum(len(fired) for _, fired in step),
        )
        for step in steps
    ]


def _why_not(history: History, allowed: float) -> str:
    if history.other_incidents > allowed:
        return f"the detectors of silence alone raise {history.other_incidents / history.days:.3g}"
    _, name = max(map(_noisiest, history.sheets.values()))
    return printable(f"{name} scores too high for any, as a mostly constant series does; try 'min_deviation'")


def _noisiest(sheet: ScoreCache) -> tuple[int, str]:
    ((_, fired),) = turn(sheet, POSITIONS[:1])
    counts = np.bincount(sheet.lines.series[fired], minlength=1)
    return int(counts.max()), str(sheet.series[counts.argmax()])
