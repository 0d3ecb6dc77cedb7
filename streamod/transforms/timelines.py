"""Gives each series a timeline and a group to be gathered in, and frees those when their series are gone."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import orjson

from streamod.core.arrays import Ids, LaterState, Records, State
from streamod.core.batch import Newcomers
from streamod.core.marks import GAUGE_CHANGE, UNSENT, mark_of
from streamod.core.series import Series, Slots
from streamod.core.stage import Maker
from streamod.kernels import windows as kernel
from streamod.kernels.leaps import FOLLOWER, RUN, end_run
from streamod.kernels.sketches import SKETCH
from streamod.kernels.windows import SECOND

MOST_SKETCH_BYTES = 1 << 30
_SORTED = orjson.OPT_SORT_KEYS


class Plan(NamedTuple):
    """What becomes of the samples of one series."""

    timeline: Series
    every: float
    lateness: float
    groups: list[dict[str, str]]  # the labels of each group on the timeline
    own: int | None  # the group that the samples go to, if they do more than move the clock
    names: dict[int, str]  # of the outputs, by the position of their statistic
    flushed: bool = False

    def outputs(self) -> list[Series]:
        return [Series(name, labels) for labels in self.groups for name in self.names.values()]

    def pulses(self) -> list[Series]:
        """The names under which a detector of silence may ask for this input."""
        return [self.timeline, *(Series(name, self.timeline.labels) for name in self.names.values())]


class Timelines(Maker):
    gives_pulses = True

    def __init__(self, stats: Sequence[float], ring: int) -> None:
        self._stats = np.array(stats)
        self.timeline_slots, self.group_slots, self.sketch_slots = Slots(), Slots(), Slots()
        self.state = State(members=kernel.MEMBER)
        self.timelines = State(timelines=kernel.TIMELINE)
        self.runs, self.followers = LaterState(runs=RUN), LaterState(nodes=FOLLOWER)  # a run for each timeline
        self.groups = State(groups=kernel.GROUP, cells=(kernel.CELL, (ring,)), outputs=(np.int32, (len(stats),)))
        self.sketches = State(sketches=(SKETCH, (ring,)))

    @abstractmethod
    def plan(self, series: Series) -> Plan | None:
        """None for a series that is left alone, or dropped."""

    def wants(self, series: Series) -> bool:
        plan = self.plan(series)
        return plan is not None and (
            any(map(self.outlet.wants, plan.outputs())) or any(self.outlet.wants(each, True) for each in plan.pulses())
        )

    def adopt(self, newcomers: Newcomers) -> None:
        self.state.reserve(newcomers.id_limit)
        new: dict[int, Plan] = {}
        for member, series in zip(newcomers.ids.tolist(), newcomers.series, strict=True):
            if not self.state["members"]["timeline"][member] and (plan := self.plan(series)):
                event = mark_of(series).event
                self.state["members"][member] = *self._join(plan, new), event == GAUGE_CHANGE, event == UNSENT
        if new:
            self._name_outputs(new)

    def orphans(self, ids: Ids) -> Ids:
        emptied, outputs, pulses = self._left_empty(ids), self.groups["outputs"], self.timelines["timelines"]["pulse"]
        groups = self._groups_of(emptied)
        staying = np.append(np.delete(outputs, groups, axis=0), np.delete(pulses, emptied))  # two may share a name
        links: Ids = np.setdiff1d(np.append(outputs[groups], pulses[emptied]), staying)
        return links[links > 0] - 1

    def release(self, ids: Ids) -> None:
        emptied, links = self._left_empty(ids), self.state["members"]["timeline"][ids]
        groups = self._groups_of(emptied)
        sketches = self.groups["groups"]["sketch"][groups]
        np.subtract.at(self.timelines["timelines"]["members"], links[links > 0] - 1, 1)
        self.state.clear(ids)
        self._end_runs(emptied)
        for slots, state, rows in (
            (self.timeline_slots, self.timelines, emptied),
            (self.group_slots, self.groups, groups),
            (self.sketch_slots, self.sketches, sketches[sketches > 0] - 1),
        ):
            slots.release(rows)
            state.clear(rows)

    def _join(self, plan: Plan, new: dict[int, Plan]) -> tuple[int, int]:
        """Links to the timeline and group of a series, which are made if need be. The first is -1 for lack of room."""
        # One name may come as several kinds of event, which must not share windows.
        key = bytes(memoryview(orjson.dumps((plan.every, list(plan.names.items()), plan.groups), None, _SORTED)))
        row = self.timeline_slots.find(key)
        if row is None:
            stats = self._stats[list(plan.names)]
            is_set = kernel.DISTINCT in stats
            sketched = is_set or stats.max() >= 0
            if sketched and len(self.sketch_slots) * self.sketches.row_bytes >= MOST_SKETCH_BYTES:
                return -1, 0
            row, link = self.timeline_slots.add(key), 0
            for number in reversed(range(len(plan.groups))):
                group = self.group_slots.add(b"%b%d" % (key, number))
                sketch = self.sketch_slots.add(self.group_slots.keys[group]) + 1 if sketched else 0
                self.groups.reserve(group + 1)
                self.sketches.reserve(sketch)
                record = self.groups["groups"][group]
                record["next"], record["sketch"], record["is_set"], link = link, sketch, is_set, group + 1
            self.timelines.reserve(row + 1)
            line = self.timelines["timelines"][row]
            line["every"], line["lateness"] = round(plan.every * SECOND), round(plan.lateness * SECOND)
            line["group"], line["flushed"], new[row] = link, plan.flushed, plan
        self.timelines["timelines"]["members"][row] += 1
        own = None if plan.own is None else self.group_slots.find(b"%b%d" % (key, plan.own))
        return row + 1, 0 if own is None else own + 1

    def _name_outputs(self, new: dict[int, Plan]) -> None:
        ids = self.outlet.admit([series for plan in new.values() for series in plan.outputs()])
        groups = iter(self._groups_of(np.array(list(new), np.int32)).tolist())
        places = [
            (group, column)
            for plan in new.values()
            for group in [next(groups) for _ in plan.groups]
            for column in plan.names
        ]
        self.groups["outputs"][tuple(np.array(places).T)] = np.maximum(ids + 1, 0)
        pulses = {
            row: wanted
            for row, plan in new.items()
            if (wanted := next((each for each in plan.pulses() if self.outlet.wants(each, True)), None))
        }
        ids = self.outlet.admit(list(pulses.values()), True)
        self.timelines["timelines"]["pulse"][list(pulses)] = np.maximum(ids + 1, 0)

    def _left_empty(self, ids: Ids) -> Ids:
        links = self.state["members"]["timeline"][ids]
        rows, leaving = np.unique(links[links > 0] - 1, return_counts=True)
        emptied: Ids = rows[self.timelines["timelines"]["members"][rows] <= leaving]
        return emptied

    def _groups_of(self, rows: Ids) -> Ids:
        found, following = [], self.groups["groups"]["next"]
        for link in self.timelines["timelines"]["group"][rows].tolist():
            while link:
                found.append(link - 1)
                link = following[link - 1]
        return np.array(found, np.int32)

    def _runs(self) -> Records:
        self.runs.reserve(size := len(self.timelines["timelines"]))
        return self.runs["runs"][:size]

    def _end_runs(self, rows: Ids) -> None:
        lines, runs = self.timelines["timelines"], self._runs()
        for row in rows[lines["holding"][rows]]:
            end_run(lines[row], runs[row], self.followers["nodes"])
