"""Decides when an open incident whose data has stopped is `stale`. Until then it stays open."""

from collections.abc import Callable

import numpy as np

from streamod.core.arrays import Ids, Records
from streamod.core.durations import format_duration
from streamod.core.report import Report
from streamod.core.series import Series
from streamod.core.targets import workload_of
from streamod.engine.detector_runner import DetectorRunner

CHECK_SECONDS = 10.0
SETTLE_SECONDS = 60.0  # a target that comes back need not send all its series at once
ROLLOUT_SECONDS = 600.0  # a replica may start this long before the one that it replaces stops
MOST_NEW_REPLICAS = 20_000  # the newest series that are searched for a replacement


class Absences:
    """Of one detector."""

    def __init__(self, runner: DetectorRunner) -> None:
        self._runner = runner
        self._checked_at = -np.inf
        self._left_behind: dict[bytes, float] = {}  # since when the target of each series has reported without it

    def unawaited(self, ids: Ids) -> Ids:
        """Those of these series that no open incident waits for, and that may be forgotten."""
        runner = self._runner
        return ids[~np.isin(runner.router.state["slot"][ids] - 1, runner.incidents.stopped())] if len(ids) else ids

    def check(self, now: float, activity: Records, target_heard_at: Callable[[Series], float], report: Report) -> None:
        """`activity` is by series id."""
        if now < self._checked_at + CHECK_SECONDS:
            return
        runner, self._checked_at = self._runner, now
        if not len(stopped := runner.incidents.stopped()):
            return
        links, keys = runner.router.state["slot"] - 1, runner.slots.keys
        ids = np.flatnonzero(np.isin(links, stopped))
        ids = ids[np.argsort(activity["heard_at"][ids])]
        latest = dict(zip(links[ids].tolist(), activity[ids], strict=True))  # of a row's metrics, the last to stop
        replicas, left_behind = self._new_replicas(float(activity["clock"][ids].min(initial=np.inf)), stopped), {}
        for slot, last in latest.items():
            if not last["stale"]:
                continue
            series, wait, why = Series.from_key(keys[slot]), max(SETTLE_SECONDS, 2 * last["pause"]), ""
            if target_heard_at(series) > last["heard_at"] + wait:
                left_behind[keys[slot]] = self._left_behind.get(keys[slot], now)
            workload = workload_of(series)
            if workload and replicas.get(workload.key(), -np.inf) >= last["clock"] - ROLLOUT_SECONDS:
                why = "is no longer reported: another replica has replaced it"
            elif now - left_behind.get(keys[slot], now) >= wait:
                why = "is no longer reported, though its target still reports"
            elif now - last["heard_at"] >= runner.settings.accept_after:
                why = f"has not been reported for {format_duration(runner.settings.accept_after)}"
            if why:
                report.alerts += runner.incidents.end(np.array([slot], np.int32), keys, "stale", why)
        self._left_behind = left_behind

    def _new_replicas(self, since: float, stopped: Ids) -> dict[bytes, float]:
        """For each workload that has a new replica, when the latest began."""
        keys, born = self._runner.slots.keys, self._runner.state["progress"]["first_time"]
        new = np.setdiff1d(np.flatnonzero(born[: len(keys)] >= since - ROLLOUT_SECONDS), stopped)
        new = new[np.argsort(born[new])][-MOST_NEW_REPLICAS:]
        found = ((workload_of(Series.from_key(keys[slot])), born[slot]) for slot in new.tolist() if keys[slot])
        return {workload.key(): float(time) for workload, time in found if workload}
