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
    needs_open_incidents: ClassVar[bool] = False  # it shows what is open, so must hear of what began before it came
    saves_while_sending: ClassVar[bool] = False  # `save` never waits, and may be called while a send is stuck
    ends_with_reader: ClassVar[bool] = False  # a broken pipe ends the run quietly, as in `streamod run | head -1`
    description: str = ""  # logged at start-up
    alerts_written = 0  # of the current send, if the sink counts them; it is set to 0 before each

    @abstractmethod
    def send(self, reports: Sequence[Report]) -> None:
        """Takes everything that has been waiting. If it raises, all but `alerts_written` count as dropped."""

    def save(self) -> Any:
        """What a restart must not lose, as values that JSON can hold. Called between sends, or after `close`."""
        return None

    def restore(self, saved: Any) -> None:  # noqa: B027
        """Takes what `save` gave in a sink of the same type, before the first send."""

    @property
    def waiting(self) -> int:
        """How many undelivered alerts `save` would hold."""
        return 0

    def begin_reload(self) -> None:  # noqa: B027
        """A reload is about to close it. What it still holds then is saved, and is not for it to count as lost."""

    def shorten_close(self) -> None:  # noqa: B027
        """A signal has arrived, so `close` must end within seconds. This alone is called from another thread."""

    def close(self) -> None:  # noqa: B027
        """Delivers what it still holds, and gives back what the constructor took. It raises if results were lost."""


class SinkSettings(Component):
    notifies: ClassVar[bool] = False  # it calls on a person, so is spared the old incidents of a backlog

    name: str = ""
    """What logs and metrics call this sink. The default is its type."""

    @property
    def state_key(self) -> str:
        """What its saved state is filed under."""
        return self.name

    def destinations(self) -> list[str]:
        """Where its results go, free of secrets. Its saved state follows these when the config changes."""
        return []

    def credentials(self) -> str:
        """A digest that tells apart sinks with the same destinations, such as two tenants of one server."""
        return ""

    def shown_destinations(self) -> list[str]:
        """As logs name them, which is all that early checkpoints know of them."""
        return []

    @abstractmethod
    def open(self, status: Status) -> Sink: ...


def open_to_append(path: Path) -> BinaryIO:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        return path.open("ab", buffering=0)
    except OSError as error:
        raise StreamodError(f"cannot write {path}: {error.strerror}") from None
