"""The queue of a webhook's notifications, oldest first."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from streamod.net.client import HttpError
from streamod.sinks.notifiers.sender import REFUSALS, Outbox

# These statuses never depend on the alert. Any other may, as when a firewall or a handler rejects one alert's text.
_SERVER_FAILURES = (0, 401, 408, 425, 429, 503, 504)
FAILURES_BEFORE_DEFERRING = 3


class Notification(NamedTuple):
    """Every `style` uses this form, so saved notifications stay readable when the style changes."""

    incident: str
    line: str  # the alert line
    chart_url: str


class WebhookOutbox(Outbox[Notification]):
    """Posts each alert line by itself."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._queue = deque[Notification]()
        self._in_flight = 0  # how many notifications at the front of the queue are being posted
        self._suspect_failures = 0  # since the last success, those that a notification may have caused
        self._deferred: set[Notification] = set()

    def __len__(self) -> int:
        return len(self._queue)

    def add(self, items: Sequence[Notification], now: float) -> None:
        self._queue += items
        while len(self._queue) > self._limit:
            self._deferred.discard(self._queue.popleft())
            self._in_flight = max(0, self._in_flight - 1)
            self.lost += 1

    def due_at(self, now: float) -> float:
        return now if self._queue else math.inf

    def next_request(self, now: float) -> bytes:
        self._in_flight = 1
        return self._queue[0].line.encode()

    def record_result(self, now: float, error: HttpError | None) -> bool:
        in_flight, self._in_flight = self._in_flight, 0
        if error is None:
            self._suspect_failures = 0
            if in_flight and self._queue[0] in self._deferred:  # so it was the server that failed
                self._deferred.clear()
        elif error.status in REFUSALS or (in_flight and self._is_poison_message(error, in_flight)):
            self.lost += in_flight
        else:
            return True
        for _ in range(in_flight):
            self._deferred.discard(self._queue.popleft())
        return False

    def save(self) -> list[list[str]]:
        return [list(notification) for notification in self._queue]

    def restore(self, saved: Any, now: float) -> None:
        self.add([Notification(*fields) for fields in saved], now)

    def _is_poison_message(self, error: HttpError, in_flight: int) -> bool:
        """Counts a failure. After several, other incidents go first, to show whether this alert is the cause."""
        if error.status in _SERVER_FAILURES:
            return False
        suspect, self._suspect_failures = self._queue[0], self._suspect_failures + 1
        if self._suspect_failures < FAILURES_BEFORE_DEFERRING:
            return False
        fails_again = self._suspect_failures == FAILURES_BEFORE_DEFERRING and suspect in self._deferred
        if fails_again and in_flight == 1 and error.status < 500:
            return True
        self._deferred.add(suspect)
        ranks = {notification.incident: 1 for notification in self._deferred} | {suspect.incident: 2}
        self._queue = deque(sorted(self._queue, key=lambda notification: ranks.get(notification.incident, 0)))
        return False
