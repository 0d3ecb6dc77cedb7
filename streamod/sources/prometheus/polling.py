"""The base class of the sources that poll an HTTP server."""

import math
import threading
import time
from abc import abstractmethod

from streamod.net.client import HttpClient, HttpError
from streamod.sources.base import POLL_SECONDS, Feed, Source


class Poller(Source):
    def __init__(self, client: HttpClient) -> None:
        self.client = client
        self.behind_until = -math.inf  # until this monotonic time, missing data counts as late, not as silence

    @abstractmethod
    def poll(self, feed: Feed) -> float:
        """Asks once. Returns the seconds until it should ask again."""

    def run(self, feed: Feed) -> None:
        threading.Thread(target=self._interrupt, args=(feed.stopping,), daemon=True).start()
        while not feed.stopping.is_set():
            try:
                due = self.poll(feed) + time.monotonic()
            except HttpError:
                if feed.stopping.is_set():  # which closed the client
                    return
                raise
            self._tick(feed)
            while (left := due - time.monotonic()) > 0 and not feed.stopping.wait(min(left, POLL_SECONDS)):
                self._tick(feed)

    def close(self) -> None:
        self.client.close()

    def _tick(self, feed: Feed) -> None:
        if time.monotonic() >= self.behind_until:
            feed.caught_up()

    def _interrupt(self, stopping: threading.Event) -> None:
        """A server that hangs must not hold up the exit."""
        stopping.wait()
        self.client.close()
