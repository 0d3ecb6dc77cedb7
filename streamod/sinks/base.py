"""What every sink provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO, ClassVar

from streamod.core.errors import StreamodError
from streamod.core.report import Report
from streamod.core.settings import Component
from streamod.core.status import Status


class Sink(ABC):
    """Its constructor opens what it needs. After that it is called from one thread of its own."""

    wants_scores: ClassVar[bool] = False
    delivers_later: ClassVar[bool] = False  # `send` only queues, so the sink notes its own successes in Status
    mirrors_incidents: ClassVar[bool] = False  # it shows what is open, so must hear of what began before it came
    saves_while_sending: ClassVar[bool] = False  # `save` never waits, and may be called while a send is stuck
    ends_with_reader: ClassVar[bool] = False  # a broken pipe ends the run quietly, as in `streamod run | head -1`
    description: str = ""  # logged at start-up

    @abstractmethod
    def send(self, reports: Sequence[Report]) -> None:
        """Takes everything that has been waiting. If it raises, those reports count as dropped."""

    def save(self) -> Any:
        """What a restart must not lose, as values that JSON can hold. Called between sends, or after `close`."""
        return None

    def restore(self, saved: Any) -> None:  # noqa: B027
        """Takes what `save` gave in a sink of the same type, before the first send."""

    def hurry(self) -> None:  # noqa: B027
        """A signal has arrived, so `close` must end within seconds. This alone is called from another thread."""

    def close(self) -> None:  # noqa: B027
        """Delivers what it still holds, and gives back what the constructor took. It raises if results were lost."""


class SinkSettings(Component):
    name: str = ""
    """What logs and metrics call this sink. The default is its type."""

    @property
    def state_key(self) -> str:
        """What its saved state is filed under."""
        return self.name

    @abstractmethod
    def open(self, status: Status) -> Sink: ...


def open_to_append(path: Path) -> BinaryIO:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("ab")
    except OSError as error:
        raise StreamodError(f"cannot write {path}: {error.strerror}") from None
