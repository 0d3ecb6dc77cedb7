"""A second thread, which reads the next block and files the last one's scores while the engine works."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

T = TypeVar("T")
_WORTHWHILE_CELLS = 200_000


class Sideline:
    """Does its jobs in the order given. Without a thread, it does each at once."""

    def __init__(self, thread: ThreadPoolExecutor | None) -> None:
        self._thread = thread
        self._jobs = deque[Future[Any]]()

    def do(self, job: Callable[..., object], *arguments: object) -> None:
        if self._thread:
            self._jobs.append(self._thread.submit(job, *arguments))
        else:
            job(*arguments)

    def ahead(self, items: Iterator[T]) -> Iterator[T]:
        """Fetches each item while the one before is in use."""
        if not self._thread:
            yield from items
            return
        coming = self._thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = self._thread.submit(next, items, None)
            yield item

    def wait(self) -> None:
        while self._jobs:
            self._jobs.popleft().result()


@contextmanager
def sideline(cells: int) -> Iterator[Sideline]:
    """For a table of so many cells. Its jobs are done when the block ends."""
    if cells < _WORTHWHILE_CELLS:
        yield Sideline(None)
        return
    with ThreadPoolExecutor(1, "streamod") as thread:
        yield (aside := Sideline(thread))
        aside.wait()
