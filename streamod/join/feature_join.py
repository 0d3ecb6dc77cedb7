"""Joins the metrics of a group into rows of features."""

import logging
import math
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Floats, Ids, Indices, State
from streamod.core.batch import Batch, NewSeries
from streamod.core.selector import Selector
from streamod.core.series import Series, Slots
from streamod.core.stored import Stored
from streamod.join.kernel import CELL, GROUP, NODE, QUEUE, ROW, TOTALS, join, spread_cells
from streamod.join.routing import Routed, Router
from streamod.join.routing_kernel import look_up

MOST_WAITING = 4_000_000  # samples; enough for a file that holds one metric after another
log = logging.getLogger(__name__)


class JoinRule(NamedTuple):
    owner: str  # in words, for messages
    match: Selector
    features: list[str]
    group_by: list[str] | None
    align: float | None


class FeatureJoin(Router):
    """Gives each group of series a slot, under the name `a+b`."""

    def __init__(self, rule: JoinRule, slots: Slots) -> None:
        super().__init__(rule.match, slots)
        self._rule = rule
        self._features = {name: index for index, name in enumerate(rule.features)}
        self._warned = False
        self._whole_rows = 0
        self.state = State(slot=np.int32, feature=np.int32)
        self.groups = State(groups=GROUP, queues=(QUEUE, (len(self._features),)))
        self.pool = State(nodes=NODE)
        self.totals = State(totals=TOTALS)
        self.totals.reserve(1)

    def stored(self) -> Stored:
        return {"state": self.state, "groups": self.groups, "pool": self.pool, "totals": self.totals}

    def wants(self, series: Series) -> bool:
        return self._feature(series) is not None and self._match.matches(series)

    def group_of(self, series: Series) -> Series:
        by = self._rule.group_by
        labels = {name: text for name, text in series.labels.items() if by is None or name in by}
        return Series("+".join(self._features), labels)

    def detach(self) -> None:
        super().detach()
        self.groups["groups"]["members"] = 0

    def reattach(self, new_ids: Ids) -> None:
        """Half-joined rows go on waiting, unless no series leads to their group any more."""
        unfed = self.unfed(keep_matching=False)
        self._give_up(unfed, math.inf)  # frees their nodes
        self.groups.clear(unfed)

    def rows(self, batch: Batch, positions: Indices) -> Routed:
        slots, features = look_up(self.state["slot"], batch.ids) - 1, look_up(self.state["feature"], batch.ids)
        routed = self._join(slots, features, batch.times, batch.values, batch.arrival.now or 0.0)
        return routed._replace(positions=positions[routed.positions])

    def overdue_rows(self, now: float) -> Routed | None:
        return self._give_up(np.flatnonzero(self.groups["groups"]["filled"]).astype(np.int32), now)

    def left_empty(self, ids: Ids) -> Ids:
        slots, leaving = np.unique(super().left_empty(ids), return_counts=True)
        return slots[self.groups["groups"]["members"][slots] <= leaving]

    def resume(self, now: float) -> None:
        arrived = self.pool["nodes"]["arrived"]
        arrived[arrived > 0] = now
        self._whole_rows = int(self.groups["queues"]["seen"].all(axis=1).sum())

    def could_feed(self, series: Series) -> bool:
        return True  # a group's labels do not say what its members' were

    def release(self, ids: Ids) -> None:
        emptied = self.left_empty(ids)
        self._give_up(emptied, math.inf)  # frees their nodes
        np.subtract.at(self.groups["groups"]["members"], super().left_empty(ids), 1)
        self.groups.clear(emptied)
        super().release(ids)

    def diagnostics(self) -> list[str]:
        seen = self.groups["queues"]["seen"]
        if missing := [name for name, index in self._features.items() if not seen[:, index].any()]:
            return [f"never saw the features {', '.join(map(repr, missing))}"]
        if not self._whole_rows:
            return ["never had all features in one row; 'group_by' and 'align' say which samples belong together"]
        return []

    def _assign(self, new_series: NewSeries, chosen: list[int]) -> Ids:
        members = [new_series.series[i] for i in chosen]
        slots = self.slots.add_all([self.group_of(series).key() for series in members])
        self.groups.reserve(len(self.slots.keys))
        self.state["feature"][new_series.ids[chosen]] = [self._feature(series) for series in members]
        sizes = self.groups["groups"]["members"]
        np.add.at(sizes, slots, self.state["slot"][new_series.ids[chosen]] == 0)  # a restored one is counted already
        if not self._warned and (crowded := slots[sizes[slots] > len(self._features)]).size:
            self._warned = True
            log.warning(
                "%s: several series give the same feature to %s; narrow 'match' or add to 'group_by'",
                self._rule.owner,
                Series.from_key(self.slots.keys[crowded[0]]),
            )
        return slots

    def _feature(self, series: Series) -> int | None:
        return self._features.get(series.name)

    def _give_up(self, slots: Ids, now: float) -> Routed | None:
        if not len(slots):
            return None
        return self._join(slots, np.full(len(slots), -1, np.int32), np.zeros(len(slots)), np.zeros(len(slots)), now)

    def _join(self, slots: Ids, features: Ids, times: Floats, values: Floats, now: float) -> Routed:
        totals = self.totals["totals"]
        most = int(totals["waiting"][0]) + len(slots)
        self.pool.reserve(most + 1)
        rows, cells = np.empty(most, ROW), np.empty(most, CELL)
        align = math.inf if self._rule.align is None else self._rule.align
        state = self.groups["groups"], self.groups["queues"], self.pool["nodes"], totals
        join(slots, features, times, values, now, align, MOST_WAITING, *state, rows, cells)
        rows, cells = rows[: totals["rows"][0]], cells[: totals["cells"][0]]
        table = np.full((len(rows), len(self._features)), np.nan)
        spread_cells(cells, table)
        self._whole_rows = self._whole_rows or int(np.isfinite(table).all(axis=1).sum())
        return Routed(rows["slot"].copy(), rows["time"].copy(), table, rows["position"].copy())
