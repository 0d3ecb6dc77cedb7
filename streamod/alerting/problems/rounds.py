"""Holds evidence until its order is certain, and hands it over one second at a time."""

import logging
import math
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np

from streamod.core.alert import Alert
from streamod.core.arrays import Floats
from streamod.core.evidence import Evidence, Excursion, SeriesCount

MOST_HELD = 500_000  # pieces of evidence; at this many, the older half is handed over
_LIVE_WAIT = 1.0  # seconds by the wall clock for which live evidence waits, unless a later sample comes
_BUSY_WAIT = 10.0  # and while samples keep coming, but behind one that was dated ahead
log = logging.getLogger(__name__)

Subject = tuple[str, bytes]  # a detector, and the key of a series
Round = list[tuple[Subject, Evidence]]
_FLEET: Subject = ("", b"")


class _Held(NamedTuple):
    second: float
    subject: Subject
    time: float
    is_excursion: bool  # which comes after the alert of the same sample
    evidence: Evidence


class Rounds:
    """A live stream's second is over when a later sample comes. A replay may go back in time until it ends."""

    def __init__(self) -> None:
        self._held: list[_Held] = []
        self._latest: dict[Subject, float] = {}  # so that sorting never swaps two alerts of one series
        self._watermark = -math.inf  # the latest second of any live sample
        self._held_since: float | None = None
        self._handed_until = -math.inf  # in a replay that had too much to hold
        self._warned = False

    def add(self, evidence: Sequence[Evidence], now: float | None, times: Floats | None) -> Iterator[Round]:
        """`now` is None in a replay. `times` are those of the batch to which the positions refer."""
        if now is None or times is None or not len(times):
            for each in evidence:
                yield from self._hold(each)
        else:
            if evidence:
                evidence = sorted(evidence, key=attrgetter("position"))
                positions = [each.position for each in evidence]
                reached = np.maximum.accumulate(times).take(positions, mode="clip")
                for second, each in zip(np.floor(reached).tolist(), evidence, strict=True):
                    if second > self._watermark:
                        yield from self._advance(second)
                    yield from self._hold(each)
            yield from self._advance(float(np.floor(times.max())))
            if self._held_since is not None:
                yield from self.due(now, _BUSY_WAIT)
        if self._held and self._held_since is None:
            self._held_since = now

    def due(self, now: float, wait: float = _LIVE_WAIT) -> Iterator[Round]:
        if self._held and not 0 <= now - (self._held_since or -math.inf) < wait:
            yield from self.flush()

    def flush(self, keep: int = 0) -> Iterator[Round]:
        """It keeps up to so many pieces, in whole seconds."""
        self._held.sort(key=itemgetter(0, 1, 2, 3))
        count = bisect_right(self._held, self._held[-keep][0], key=itemgetter(0)) if keep else len(self._held)
        ready, self._held, self._held_since = self._held[:count], self._held[count:], None
        self._latest = {each.subject: each.time for each in self._held if not each.is_excursion}
        for _, held in groupby(ready, itemgetter(0)):
            yield [(each.subject, each.evidence) for each in held]

    def series_change(self) -> int:
        return sum(each.change for *_, each in self._held if isinstance(each, SeriesCount))

    def save(self) -> dict[str, Any]:
        return {"watermark": self._watermark, "held": [_save(each.evidence) for each in self._held]}

    def restore(self, saved: dict[str, Any]) -> None:
        self._watermark = saved["watermark"]
        for each in saved["held"]:
            self._append(_restore(each))

    def _advance(self, second: float) -> Iterator[Round]:
        if second > self._watermark:
            self._watermark = second
            yield from self.flush()

    def _hold(self, evidence: Evidence) -> Iterator[Round]:
        self._append(evidence)
        if evidence.time < self._handed_until and not (self._warned or isinstance(evidence, SeriesCount)):
            self._warned = True
            log.warning("the input has too many incidents to hold, so some are grouped apart; sort it by time")
        if len(self._held) >= MOST_HELD:
            for each in self.flush(keep=MOST_HELD // 2):
                self._handed_until = each[0][1].time - 1
                yield each

    def _append(self, evidence: Evidence) -> None:
        subject, time = _FLEET, evidence.time
        if isinstance(evidence, Excursion):
            subject = evidence.detector, evidence.key
        elif isinstance(evidence, Alert):
            subject = evidence.detector, evidence.series.key()
            if evidence.about_silence and evidence.change == "started":  # a replay finds a gap only at its end
                time = evidence.starts_at
            time = self._latest[subject] = max(time, self._latest.get(subject, time))
        self._held.append(_Held(time // 1, subject, time, isinstance(evidence, Excursion), evidence))


def _save(evidence: Evidence) -> Any:
    if isinstance(evidence, Excursion):
        return [*evidence[:2], evidence.key.decode(), *evidence[3:]]
    return evidence.save() if isinstance(evidence, Alert) else list(evidence)


def _restore(saved: Any) -> Evidence:
    if isinstance(saved, dict):
        return Alert.restore(saved)
    if len(saved) == len(SeriesCount._fields):
        return SeriesCount(*saved)
    return Excursion(saved[0], saved[1], saved[2].encode(), *saved[3:])
