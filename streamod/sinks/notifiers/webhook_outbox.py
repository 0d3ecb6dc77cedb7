"""Changes that wait their turn to be posted, oldest first."""

import math
from collections import deque
from collections.abc import Sequence
from typing import Any, NamedTuple

from streamod.net.client import HttpError
from streamod.sinks.notifiers.sender import REFUSALS, Outbox

# Other errors are the server's too as a rule, but a firewall or a handler may trip on one alert.
_BLAMELESS = (0, 401, 408, 425, 429, 503, 504)
FAULTS_BEFORE_YIELDING = 3


class Notification(NamedTuple):
    """It suits every style, so that a change of style leaves saved ones readable."""

    incident: str
    line: str  # the alert line
    chart_url: str


class WebhookOutbox(Outbox[Notification]):
    """Posts each alert line by itself."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._letters = deque[Notification]()
        self._packed = 0  # how many from the front are under way
        self._faults = 0  # that a letter may have caused, since the server last took something
        self._passed_over: set[Notification] = set()

    def __len__(self) -> int:
        return len(self._letters)

    def add(self, items: Sequence[Notification], now: float) -> None:
        self._letters += items
        while len(self._letters) > self._limit:
            self._passed_over.discard(self._letters.popleft())
            self._packed = max(0, self._packed - 1)
            self.lost += 1

    def due_at(self, now: float) -> float:
        return now if self._letters else math.inf

    def pack(self, now: float) -> bytes:
        self._packed = 1
        return self._letters[0].line.encode()

    def settle(self, now: float, error: HttpError | None) -> bool:
        packed, self._packed = self._packed, 0
        if error is None:
            self._faults = 0
            if packed and self._letters[0] in self._passed_over:  # so it was the server that failed
                self._passed_over.clear()
        elif error.status in REFUSALS or (packed and self._is_singled_out(error, packed)):
            self.lost += packed
        else:
            return True
        for _ in range(packed):
            self._passed_over.discard(self._letters.popleft())
        return False

    def wind_down(self) -> None:
        """Nothing waits here anyway."""

    def save(self) -> list[list[str]]:
        return [list(letter) for letter in self._letters]

    def restore(self, saved: Any, now: float) -> None:
        self.add([Notification(*fields) for fields in saved], now)

    def _is_singled_out(self, error: HttpError, packed: int) -> bool:
        """Notes a fault. If they keep coming, other incidents go first, which shows whether the letter is to blame."""
        if error.status in _BLAMELESS:
            return False
        suspect, self._faults = self._letters[0], self._faults + 1
        if self._faults < FAULTS_BEFORE_YIELDING:
            return False
        fails_again = self._faults == FAULTS_BEFORE_YIELDING and suspect in self._passed_over
        if fails_again and packed == 1 and error.status < 500:
            return True
        self._passed_over.add(suspect)
        ranks = {letter.incident: 1 for letter in self._passed_over} | {suspect.incident: 2}
        self._letters = deque(sorted(self._letters, key=lambda letter: ranks.get(letter.incident, 0)))
        return False
