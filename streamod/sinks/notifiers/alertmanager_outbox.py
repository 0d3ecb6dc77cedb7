"""What one Alertmanager has been told, and what it must be told next.

Alertmanager keeps a state for each set of labels, not a log of changes. So this keeps one notice for each set,
and an outage of any length costs no more memory than the alerts that it touched.
"""

import math
import time
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, islice, takewhile
from typing import Any, NamedTuple

import orjson

from streamod.core.alert import format_time
from streamod.net.client import HttpError
from streamod.sinks.notifiers.sender import REFUSALS, Outbox

RENEW_SECONDS = 60.0
LIFETIME_SECONDS = 240.0  # of an open alert that is not renewed
RESOLUTION_REPEATS = 5
BATCH_ALERTS = 256
_SKEW_SECONDS = 1.0  # an end must have passed by Alertmanager's clock too


class Update(NamedTuple):
    subject: str  # the detector and the series
    identity: str  # the labels, as one text
    content: dict[str, Any]  # the labels, annotations and generatorURL
    starts_at: float  # never ahead of the wall clock
    firing: bool


@dataclass(slots=True)
class _Notice:
    content: dict[str, Any]
    starts_at: float
    subjects: set[str] = field(default_factory=set)  # that are open; series can differ and yet share their labels
    announced: bool = False  # Alertmanager has had it as firing, or need not
    ended_at: float | None = None
    repeats: int = 0
    revision: int = 0


class AlertmanagerOutbox(Outbox[Update]):
    """A notice fires while its incident is open, and at least until `hold` after Alertmanager first had it."""

    def __init__(self, limit: int, hold: float) -> None:
        self._limit = limit
        self._hold = hold
        self._notices: dict[str, _Notice] = {}
        self._open: dict[str, str] = {}  # the identity that each subject fires under
        # Each of these is by identity, oldest first.
        self._news = OrderedDict[str, None]()
        self._closed = OrderedDict[str, None]()
        self._renew_at = OrderedDict[str, float]()
        self._held_until = OrderedDict[str, float]()
        self._packed: list[tuple[str, _Notice, int]] = []
        self._packed_at = 0.0
        self._batch_alerts = BATCH_ALERTS
        self._last_round = False

    def __len__(self) -> int:
        return len(self._news)

    def add(self, items: Sequence[Update], now: float) -> None:
        for update in items:
            identity = self._open.pop(update.subject, None)
            if identity and not update.firing:
                self._close(identity, update.subject, now, update.content["annotations"].get("resolution", ""))
                continue
            if identity and identity != update.identity:  # its successor will notify, so it needs no hold
                self._close(identity, update.subject, now, held=False)
            if update.firing or update.identity not in self._notices:
                self._enter(update, now)

    def due_at(self, now: float) -> float:
        for identity in list(takewhile(lambda identity: self._held_until[identity] <= now, self._held_until)):
            del self._held_until[identity]
            self._end_if_free(identity, now)
        if self._news:
            return now
        return min(next(iter(times.values()), math.inf) for times in (self._renew_at, self._held_until))

    def pack(self, now: float) -> bytes:
        soon = now + RENEW_SECONDS / 10  # so that renewals travel together
        renewals = takewhile(lambda identity: self._renew_at[identity] <= soon, self._renew_at)
        identities = dict.fromkeys(islice(chain(self._news, renewals), self._batch_alerts))
        self._packed = [(each, self._notices[each], self._notices[each].revision) for each in identities]
        self._packed_at = now
        wall = time.time() - time.monotonic()
        return orjson.dumps([self._posted(identity, now, wall) for identity in identities])

    def settle(self, now: float, error: HttpError | None) -> bool:
        """A refusal may have cost any part of the batch, so batches are halved until the faulty alert is alone."""
        if error and error.status not in REFUSALS:
            return True
        self._batch_alerts = max(len(self._packed) // 2, 1) if error else min(2 * self._batch_alerts, BATCH_ALERTS)
        if error and len(self._packed) > 1:
            return False
        for identity, notice, revision in self._packed:
            if self._notices.get(identity) is not notice:
                continue
            self._renew_at[identity] = self._packed_at + RENEW_SECONDS
            self._renew_at.move_to_end(identity)
            if not notice.announced:
                notice.announced, self._held_until[identity] = True, self._packed_at + self._hold
            if notice.revision == revision:
                self.lost += bool(error) and identity in self._news
                self._news.pop(identity, None)
                notice.repeats += notice.ended_at is not None
                if notice.repeats > RESOLUTION_REPEATS:
                    self._forget(identity)
        return False

    def wind_down(self) -> None:
        """Renews what is open once more, which gives a restart the whole lifetime to come back."""
        self._last_round = True
        for identity in self._open.values():
            self._notices[identity].revision += 1
            self._renew_at[identity] = -math.inf
            self._renew_at.move_to_end(identity, last=False)

    def save(self) -> list[dict[str, Any]]:
        wall = time.time() - time.monotonic()
        return [
            {
                "identity": identity,
                "content": notice.content,
                "starts_at": notice.starts_at,
                "subjects": sorted(notice.subjects),
                "announced": notice.announced,
                "held_until": wall + self._held_until[identity] if identity in self._held_until else 0.0,
            }
            for identity, notice in self._notices.items()
            if notice.ended_at is None or identity in self._news
        ]

    def restore(self, saved: list[dict[str, Any]], now: float) -> None:
        wall = time.time() - time.monotonic()
        for entry in sorted(saved, key=lambda entry: entry["held_until"]):
            identity, subjects = entry["identity"], set(entry["subjects"])
            self._notices[identity] = _Notice(entry["content"], entry["starts_at"], subjects, entry["announced"])
            self._open |= dict.fromkeys(subjects, identity)
            self._news[identity] = None
            if (held_until := entry["held_until"] - wall) > now:
                self._held_until[identity] = min(held_until, now + self._hold)
            if not subjects:
                self._closed[identity] = None
                self._end_if_free(identity, now)

    def _enter(self, update: Update, now: float) -> None:
        identity = update.identity
        notice = self._notices.get(identity)
        if notice is None and len(self._notices) >= self._limit and not self._make_room():
            self.lost += 1
            return
        if notice is None or notice.ended_at is not None:
            notice = self._notices[identity] = _Notice(update.content, update.starts_at)
        notice.content = update.content
        if update.firing:
            notice.subjects.add(update.subject)
            self._open[update.subject] = identity
            self._closed.pop(identity, None)
            self._changed(identity)
        else:  # it began before a restart, so Alertmanager may still have it
            self._close(identity, update.subject, now, held=False)

    def _close(self, identity: str, subject: str, now: float, resolution: str = "", held: bool = True) -> None:
        notice = self._notices[identity]
        notice.subjects.discard(subject)
        if notice.subjects:
            return
        if resolution:
            annotations = notice.content["annotations"] | {"resolution": resolution}
            notice.content = notice.content | {"annotations": annotations}
        if not held:
            notice.announced = True
            self._held_until.pop(identity, None)
        self._closed[identity] = None
        self._changed(identity)
        self._end_if_free(identity, now)

    def _end_if_free(self, identity: str, now: float) -> None:
        notice = self._notices[identity]
        if notice.announced and not notice.subjects and identity not in self._held_until:
            notice.ended_at = now
            self._changed(identity)

    def _changed(self, identity: str) -> None:
        self._notices[identity].revision += 1
        self._news[identity] = None

    def _make_room(self) -> bool:
        """An incident that is over gives way to one that is open."""
        if (oldest := next(iter(self._closed), None)) is None:
            return False
        self.lost += oldest in self._news
        self._forget(oldest)
        return True

    def _forget(self, identity: str) -> None:
        for table in (self._notices, self._news, self._closed, self._renew_at, self._held_until):
            table.pop(identity, None)

    def _posted(self, identity: str, now: float, wall: float) -> dict[str, Any]:
        notice = self._notices[identity]
        held_until = self._held_until.get(identity, now if notice.announced else now + self._hold)
        if notice.ended_at is not None:
            ends_at = notice.ended_at - _SKEW_SECONDS
        elif not notice.subjects:
            ends_at = held_until  # it ends on time even if streamod has exited by then
        else:
            ends_at = max(now + LIFETIME_SECONDS, held_until if self._last_round else now)
        times = {"startsAt": notice.starts_at, "endsAt": max(notice.starts_at, wall + ends_at)}
        return notice.content | {name: format_time(round(seconds, 3)) for name, seconds in times.items()}
