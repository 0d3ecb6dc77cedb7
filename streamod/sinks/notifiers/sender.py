"""Posts the contents of an outbox to one HTTP server, on threads of its own, and retries with backoff."""

import logging
import math
import random
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from streamod.core.status import SinkHealth
from streamod.core.text import printable
from streamod.net.client import HttpClient, HttpError, SafeUrl

FIRST_PAUSE = 0.5  # seconds after a failure; it doubles with each further one
LONGEST_PAUSE = 30.0
LONGEST_RETRY_AFTER = 600.0
REFUSALS = (400, 409, 413, 422)  # the fault is in the body, so the same body is not sent again
_LOG_SECONDS = 60.0
_JSON = {"Content-Type": "application/json"}
log = logging.getLogger(__name__)

Item = TypeVar("Item")


class Backoff:
    """When to try again after failures in a row."""

    def __init__(self) -> None:
        self.failures = 0
        self._paused_until = self._asked_to_wait_until = -math.inf
        self._longest_pause = LONGEST_PAUSE

    @property
    def until(self) -> float:
        return max(self._paused_until, self._asked_to_wait_until)

    def note_failure(self, now: float, error: HttpError) -> None:
        pause = min(FIRST_PAUSE * 2 ** min(self.failures, 20), self._longest_pause)
        self._paused_until = now + pause * random.uniform(0.5, 1)
        self._asked_to_wait_until = now + min(error.retry_after, LONGEST_RETRY_AFTER)
        self.failures += 1

    def reset(self) -> None:
        self.failures = 0

    def hurry(self) -> None:
        """Keeps pauses short from now on. A server's `Retry-After` still holds."""
        self._longest_pause, self._paused_until = FIRST_PAUSE, -math.inf


class Outbox(ABC, Generic[Item]):
    """Decides what to post, and when. It has no lock and no clock: `now` is `time.monotonic()`.

    A request's alerts stay in the outbox until its result is recorded.
    """

    most_requests = 1  # in flight at a time
    lost = 0  # alerts that did not fit or were refused

    @abstractmethod
    def __len__(self) -> int:
        """How many changes have yet to be delivered."""

    @abstractmethod
    def add(self, items: Sequence[Item], now: float) -> None: ...

    @abstractmethod
    def due_at(self, now: float) -> float:
        """When there is next something to post; infinite if never."""

    @abstractmethod
    def next_request(self, now: float) -> bytes:
        """The body of a request. Called only when one is due."""

    @abstractmethod
    def record_result(self, now: float, error: HttpError | None, body: bytes | None = None) -> bool:
        """Takes the outcome of the request with this body, or of the oldest. Returns whether to back off."""

    def begin_shutdown(self) -> None:
        """Called before the exit, so that the outbox stops delaying anything."""

    @abstractmethod
    def save(self) -> Any: ...

    @abstractmethod
    def restore(self, saved: Any, now: float) -> None: ...


class Sender(Generic[Item]):
    """Its methods never wait for the network. `on_loss` is called when the outbox may have lost something."""

    def __init__(
        self,
        sink: str,
        url: SafeUrl,
        outbox: Outbox[Item],
        client: HttpClient,
        health: SinkHealth,
        on_loss: Callable[[], None],
    ) -> None:
        self.name = str(url)
        self.outbox = outbox
        self.progress_at = -math.inf  # when the server last took or refused something
        self._sink, self._url, self._client, self._health, self._on_loss = sink, url, client, health, on_loss
        self._changed = threading.Condition()
        self._backoff = Backoff()
        self._logged_at: dict[str, float] = {}
        self._stopped = False
        health.waiting[self.name] = 0
        self._threads = [
            threading.Thread(target=self._work, name=f"sink {sink} to {url}", daemon=True)
            for _ in range(outbox.most_requests)
        ]
        for thread in self._threads:
            thread.start()

    def add(self, items: Sequence[Item]) -> None:
        with self._changed:
            lost = self.outbox.lost
            self.outbox.add(items, time.monotonic())
            if self.outbox.lost > lost:
                self._warn("full", f"{self.name}: the outbox is full, so alerts are dropped; see 'max_alerts'")
            self._publish_state()

    def save(self) -> Any:
        with self._changed:
            return self.outbox.save()

    def restore(self, saved: Any) -> None:
        with self._changed:
            self.outbox.restore(saved, time.monotonic())
            self._publish_state()

    def begin_shutdown(self) -> None:
        with self._changed:
            self.outbox.begin_shutdown()
            self._backoff.hurry()
            self._publish_state()

    def wait_until_done(self, seconds: float) -> bool:
        """Waits until every change is delivered. It waits for renewals too, unless the server is failing."""

        def done() -> bool:
            now = time.monotonic()
            return not self.outbox and (self._backoff.failures > 0 or self.outbox.due_at(now) > now)

        with self._changed:
            return self._changed.wait_for(done, seconds)

    def stop(self) -> None:
        """Closes the client, which ends the requests that are under way."""
        with self._changed:
            self._stopped = True
            self._changed.notify_all()
        self._client.close()
        for thread in self._threads:
            thread.join()

    def _work(self) -> None:
        while body := self._next_body():
            try:
                self._client.post(self._url, body, _JSON)
            except HttpError as error:
                self._record_result(body, error)
            else:
                self._record_result(body, None)

    def _next_body(self) -> bytes | None:
        with self._changed:
            while not self._stopped:
                now = time.monotonic()
                due_at = max(self.outbox.due_at(now), self._backoff.until)
                if due_at <= now:
                    return self.outbox.next_request(now)
                self._changed.wait(min(due_at - now, threading.TIMEOUT_MAX))
            return None

    def _record_result(self, body: bytes, error: HttpError | None) -> None:
        with self._changed:
            if error and self._stopped:
                return
            now, lost = time.monotonic(), self.outbox.lost
            again = self.outbox.record_result(now, error, body)
            if error:
                self._health.note_failure(str(error), self.name)
                outcome = "dropped" if self.outbox.lost > lost else "trying again"
                self._warn(outcome, f"{error}; {outcome}")
            else:
                self._health.note_success(self.name)
                if self._backoff.failures > 1:
                    log.info("sink %s: %s answers again", self._sink, self.name)
            if error and again:
                self._backoff.note_failure(now, error)
            elif not error or error.status in REFUSALS or self.outbox.lost > lost:
                self._backoff.reset()
                self.progress_at = now
            self._publish_state()

    def _publish_state(self) -> None:
        self._health.waiting[self.name] = len(self.outbox)
        self._on_loss()
        self._changed.notify_all()

    def _warn(self, kind: str, message: str) -> None:
        if (now := time.monotonic()) - self._logged_at.get(kind, -math.inf) > _LOG_SECONDS:
            self._logged_at[kind] = now
            log.warning("sink %s: %s", self._sink, printable(message))
