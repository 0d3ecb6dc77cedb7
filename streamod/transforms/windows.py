"""Adds samples to the open windows of their groups, and closes those as time goes on."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from streamod.core.arrays import Records
from streamod.core.batch import Arrival, Batch, Rejection
from streamod.core.report import Report
from streamod.core.series import Slots
from streamod.core.stage import Made, Resumption
from streamod.kernels import windows as kernel
from streamod.kernels.sketches import SKETCH
from streamod.kernels.windows import SECOND
from streamod.transforms.timelines import Timelines

MOST_FILLED_AT_ONCE = 2_000_000  # samples of empty windows that one batch may cause
MOST_FOLLOWERS = 250_000  # samples that wait behind leaps; past it, a leap counts as a gap
_CHUNK = 1 << 14


class Windows(Timelines):
    def __init__(self, stats: Sequence[float], ring: int, fill: float) -> None:
        """`ring` windows of a group may be open at once, and empty ones are written for `fill` seconds."""
        super().__init__(stats, ring)
        self._fill = fill
        self._listening_since: dict[str, float] = {}
        self.sources = Slots()

    def make(self, batch: Batch, report: Report) -> Made | None:
        made, fates, dropped = self._gather(batch)
        if fates.any():
            for fate, (reason, problem) in _FATES.items():
                if (lost := np.flatnonzero(fates == fate)).size:
                    size = len(lost) + dropped * (fate == kernel.AFTER_AHEAD)
                    report.rejections.append(self._rejection(reason, problem, batch.take(lost), size))
        return made

    def tick(self, source: str, now: float) -> Batch | None:
        self._listening_since.setdefault(source, now)
        if (number := self.sources.find(source.encode())) is None:
            return None
        lines = self.timelines["timelines"]
        reached = (lines["clock"] - lines["lateness"]) / SECOND + (now - lines["heard_at"]) - lines["patience"]
        due = (reached * SECOND >= (lines["open"] + 1) * lines["every"]) | (self._runs()["lead"] > 0)
        return self._close(due & (lines["source"] == number + 1), reached, Arrival(source, now))

    def finish(self) -> Batch | None:
        lines = self.timelines["timelines"]
        ends = np.where(lines["holding"], lines["held_time"] + self._runs()["reach"] / SECOND, lines["clock"] / SECOND)
        return self._close(lines["seen"], ends, Arrival())

    def resume(self, resumption: Resumption, report: Report) -> None:
        """Where samples were missed, a timeline starts anew and its open windows are dropped."""
        lines = self.timelines["timelines"]
        for heard in lines["heard_at"], lines["held_at"]:
            heard[heard > 0] = resumption.now
        missed = [number + 1 for number, name in enumerate(self.sources.keys) if name.decode() in resumption.missed]
        rows = np.flatnonzero(np.isin(lines["source"], missed)).astype(np.int32)
        groups = self._groups_of(rows)
        sketches = self.groups["groups"]["sketch"][groups]
        self._end_runs(rows)
        lines["seen"][rows], lines["source"][rows] = False, 0
        self.groups["cells"][groups], self.sketches["sketches"][sketches[sketches > 0] - 1] = 0, 0

    def _room_for_followers(self) -> bool:
        """Grows the pool if it is used up, and says whether it could grow further."""
        size = len(self.followers["nodes"])
        if not size or (size < MOST_FOLLOWERS and not self.followers["nodes"][0]["next"]):
            self.followers.reserve(min(max(4 * size, 64), MOST_FOLLOWERS))
            links = self.followers["nodes"]["next"]
            links[size:-1] = np.arange(size + 1, len(links))
            links[0] = max(size, 1)
        return len(self.followers["nodes"]) < MOST_FOLLOWERS

    def _close(self, chosen: Records, times: Records, arrival: Arrival) -> Batch | None:
        rows = np.flatnonzero(chosen).astype(np.int32)
        if not len(rows):
            return None
        return self._gather(Batch(rows, times[rows], np.full(len(rows), math.nan), arrival))[0].batch

    def _gather(self, batch: Batch) -> tuple[Made, Records, int]:
        """Also returns each sample's fate, and how many followers were dropped with held samples."""
        source, now = batch.arrival.source, batch.arrival.now
        since = self._listening_since.setdefault(source, now) if now else 0.0
        number = self.sources.add(source.encode()) + 1 if now else 0
        call = np.array([(now or 0.0, since * SECOND, self._fill * SECOND, 0, _CHUNK, number, 0, 0)], kernel.CALL)
        groups = self.groups
        tables = kernel.Tables(
            groups["groups"],
            groups["cells"],
            self.sketches["sketches"],
            groups["outputs"],
            self._stats,
            np.empty(1, SKETCH),
        )
        state = self.state["members"], self.timelines["timelines"], self._runs()
        fates, done, chunks = np.zeros(len(batch.ids), np.int8), 0, list[Records]()
        while not chunks or done < len(fates):
            out = np.empty(_CHUNK + 5 * len(self._stats) + 1, kernel.OUTPUT)  # a window's worth past the room
            call["may_grow"] = self._room_for_followers()
            done = kernel.gather(*batch[:3], *state, self.followers["nodes"], tables, call, out, done, fates)
            chunks.append(out[: call["written"][0]])
            call["written"] = 0
            if len(chunks) * _CHUNK > MOST_FILLED_AT_ONCE + len(fates) * len(self._stats):
                call["fill"] = 0
        ids, times, values, positions = (
            np.concatenate([chunk[name] for chunk in chunks]) for name in ("id", "time", "value", "position")
        )
        return Made(Batch(ids, times, values, batch.arrival), positions), fates, int(call["dropped"][0])

    def _rejection(self, reason: str, problem: str, lost: Batch, size: int) -> Rejection:
        name = self.outlet.namer()

        def describe(n: int) -> str:
            n = min(n, len(lost.ids) - 1)
            moment = datetime.fromtimestamp(lost.times[n], UTC)
            return f"{name(int(lost.ids[n]))} at {moment:%Y-%m-%dT%H:%M:%SZ} {problem}"

        return Rejection(reason, size, describe)


_FATES = {
    kernel.LATE: ("late", "came after its window had closed; an aggregate's 'lateness' says how long to wait"),
    kernel.AHEAD: ("ahead", "is far ahead of the other samples of its group; is its sender's clock right?"),
    kernel.AFTER_AHEAD: ("ahead", "follows samples that were dated well ahead of it, which are dropped"),
    kernel.NO_ROOM: (
        "series_limit",
        "is in a new group, and the 1 GiB for quantiles is used up; group by fewer labels",
    ),
}
