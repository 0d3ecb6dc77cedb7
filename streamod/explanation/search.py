"""Which sets of columns to try."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import chain, combinations
from math import comb

from streamod.core.errors import ConfigError
from streamod.explanation.case import Case, Subspace

Search = Callable[[Case], Iterable[Iterable[str]]]  # gives the sets to rank, and may score some on the way

MAX_SUBSPACES = 200_000
MAX_SUBSPACE_SIZE = 32
QUICK_SUBSPACES = 2000  # scored in a fraction of a second


@dataclass(frozen=True)
class _Sizes:
    min_size: int = 1
    max_size: int = 4

    def __post_init__(self) -> None:
        if not 1 <= self.min_size <= self.max_size <= MAX_SUBSPACE_SIZE:
            raise ConfigError(
                f"the sizes must rise from at least 1 to at most {MAX_SUBSPACE_SIZE}, "
                f"not from {self.min_size} to {self.max_size}"
            )

    def sizes(self, case: Case) -> range:
        if self.min_size > len(case.columns):
            raise ConfigError(f"sets of {self.min_size} need as many columns, and the row has {len(case.columns)}")
        return range(self.min_size, min(self.max_size, len(case.columns)) + 1)

    def count(self, case: Case) -> int:
        """How many sets of these sizes there are."""
        return sum(comb(len(case.columns), size) for size in self.sizes(case))


@dataclass(frozen=True)
class Exhaustive(_Sizes):
    """Every set of `min_size` to `max_size` columns."""

    def __call__(self, case: Case) -> Iterable[Subspace]:
        if (count := self.count(case)) > MAX_SUBSPACES:
            raise ConfigError(
                f"{count:,} sets are too many to try them all (the limit is {MAX_SUBSPACES:,}); "
                "use the beam search, fewer columns or a smaller largest size"
            )
        return chain.from_iterable(combinations(case.columns, size) for size in self.sizes(case))


@dataclass(frozen=True)
class Beam(_Sizes):
    """Tries each column and each pair, then adds one column at a time to the `width` best sets.

    Of more than 2,000 pairs, it tries those in which the row seems to break a correlation.
    """

    width: int = 10

    def __call__(self, case: Case) -> Iterable[Subspace]:
        sizes = self.sizes(case)
        if not 1 <= self.width <= (widest := MAX_SUBSPACES // (len(case.columns) * sizes[-1])):
            raise ConfigError(f"for these columns and sizes, the width of the beam must be from 1 to {widest:,}")
        found: list[Subspace] = []
        best: list[Subspace] = [()]
        for size in range(1, sizes.stop):
            tried = [(*known, name) for known in best for name in case.columns if name not in known]
            if size == 2:  # the two columns of a broken correlation look ordinary alone
                tried += case.suspect_pairs(QUICK_SUBSPACES)
            ranked = [subspace for subspace, _ in case.ranked(tried)]
            best = ranked[: self.width]
            if size in sizes:
                found += ranked
        return found


def choose_search(name: str, case: Case, min_size: int, max_size: int) -> Search:
    """`auto` is exhaustive while that is quick."""
    exhaustive = Exhaustive(min_size, max_size)
    if name not in ("auto", "exhaustive", "beam"):
        raise ConfigError(f"unknown search {name!r}; choose from auto, beam, exhaustive")
    if name == "exhaustive" or (name == "auto" and exhaustive.count(case) <= QUICK_SUBSPACES):
        return exhaustive
    return Beam(min_size, max_size)
