"""How a stage declares what a checkpoint holds of it."""

from abc import ABC, abstractmethod

from streamod.core.arrays import State
from streamod.core.series import Slots

Stored = dict[str, "State | Slots | Stateful"]


class Stateful(ABC):
    @abstractmethod
    def stored(self) -> Stored:
        """Its tables and parts, under the names that checkpoints give them.

        These names, those of the arrays in each table, and their dtypes are the format: a change needs a migration.
        """
