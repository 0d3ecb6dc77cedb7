"""The half of the problems stage that sees samples. It runs beside one detector, wherever its series are."""

from collections.abc import Sequence

import numpy as np

from streamod.alerting.problems.excursion_kernel import (
    ENDS,
    EXCURSION,
    FINDING,
    MARK,
    NEW,
    STARTS,
    TRACK,
    find_excursions,
)
from streamod.core.alert import Alert
from streamod.core.arrays import Floats, Ids, State
from streamod.core.evidence import Evidence, Excursion, SeriesCount
from streamod.core.report import Scored
from streamod.core.scores import Scores
from streamod.core.series import Slots

_MARKS = {"started": STARTS, "resolved": ENDS}


class Excursions:
    def __init__(self, slots: Slots, budgeted: bool) -> None:
        self._slots = slots
        self._budgeted = budgeted
        self.enabled = False
        self.state = State(tracks=TRACK, excursions=EXCURSION)

    def follow(self, scored: Scored, values: Floats, scores: Scores, alerts: Sequence[Alert]) -> list[Evidence]:
        """`alerts` are those that these rows raised, and `values` the rows as the model had them."""
        if not self.enabled:
            return []
        changes = [alert for alert in alerts if alert.change in _MARKS]
        marks = [(each.position, self._slots.find(each.series.key()), _MARKS[each.change]) for each in changes]
        findings, first_rows = np.empty(len(scored.slots), FINDING), np.empty(len(scored.slots), np.int64)
        metrics = len(scored.features.names) if scored.features else 1
        rows = scored.slots, scored.times, scored.positions, values, metrics, scores, np.array(marks, MARK)
        found, new = find_excursions(*rows, self.state["tracks"], self.state["excursions"], findings, first_rows)
        evidence: list[Evidence] = []
        if new and self._budgeted:
            seconds, firsts, counts = np.unique(np.floor(scored.times[first_rows[:new]]), True, return_counts=True)
            evidence += map(
                SeriesCount, seconds.tolist(), counts.tolist(), scored.positions[first_rows[firsts]].tolist()
            )
        if found:
            at = findings["row"][:found]
            places = zip(
                findings[:found].tolist(), scored.slots[at].tolist(), scored.positions[at].tolist(), strict=True
            )
            evidence += (
                Excursion(finding[1], scored.detector, scored.keys[slot], position, *finding[2:])
                for finding, slot, position in places
            )
        return evidence

    def series(self) -> int:
        """How many it has counted for the budget."""
        return int(np.count_nonzero(self.state["tracks"]["phase"] != NEW)) if self._budgeted else 0

    def release(self, slots: Ids) -> list[Evidence]:
        phases = self.state["tracks"]["phase"][slots]
        self.state.clear(slots)
        count = int(np.count_nonzero(phases != NEW))
        return [SeriesCount(0.0, -count)] if count and self._budgeted else []
