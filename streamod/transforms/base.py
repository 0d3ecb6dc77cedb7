"""What every transform's settings provide."""

from abc import abstractmethod

from streamod.core.selector import Selector
from streamod.core.settings import Component, Match
from streamod.core.stage import Transform


class TransformSettings(Component):
    match: Match = Selector()
    """Which series to transform. The default is all."""

    def asked_labels(self) -> list[str]:
        """The labels that it names, which makes them labels of a log."""
        return self.match.labels

    @abstractmethod
    def build(self) -> Transform: ...
