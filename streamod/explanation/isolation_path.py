"""The isolation path score of Vinh et al., "Discovering outlying aspects in large datasets" (2016)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from streamod.core.arrays import Floats
from streamod.core.errors import ConfigError
from streamod.explanation.isolation_path_kernel import mean_path_lengths

Scorer = Callable[[Sequence[Sequence[int]]], Floats]  # a score for each set of column numbers

MAX_PATHS = 10_000
_MAX_CUTS = 48
_SCALE_ROWS = 255
_FARTHEST = 1e100  # in typical distances, so that squares stay finite


@dataclass(frozen=True)
class IsolationPath:
    """The mean number of random cuts that set the row apart from a subsample. The fewer, the more it stands out.

    An ordinary row among 256 takes about 10, however many columns there are, so sets of any size compare fairly.
    """

    subsample: int = 256
    paths: int = 50
    seed: int = 0

    def __post_init__(self) -> None:
        if self.subsample < 2 or not 1 <= self.paths <= MAX_PATHS or self.seed < 0:
            raise ConfigError(f"needs a subsample of at least 2, 1 to {MAX_PATHS:,} paths and a seed of at least 0")

    def ordinary(self, rows: int) -> float:
        """The score of a row that does not stand out among so many."""
        return 2 * sum(1 / n for n in range(2, min(rows, self.subsample) + 1))

    def scorer(self, values: Floats, row: int, weights: Floats) -> Scorer:
        """A cut along a column with half the highest weight counts as two."""
        count = len(values) - 1
        others = np.random.default_rng(self.seed).choice(count, min(count, self.paths * self.subsample), replace=False)
        return self.among(values[np.append(others + (others >= row), row)], weights)

    def among(self, shuffled: Floats, weights: Floats) -> Scorer:
        """For rows that are in random order already, with the one to explain last."""
        return partial(self._score, standardised(shuffled), weights.max(initial=0) / weights)

    def _score(self, table: Floats, costs: Floats, subspaces: Sequence[Sequence[int]]) -> Floats:
        most = max(map(len, subspaces), default=1)
        padded = np.array([(*each, *(-1,) * (most - len(each))) for each in subspaces], np.int64).reshape(-1, most)
        lengths = np.empty(len(subspaces))
        mean_path_lengths(table, padded, costs, self.subsample, _draws(self.paths, self.seed), lengths)
        return lengths


def standardised(rows: Floats) -> Floats:
    """Columns × rows, each column in typical distances from its middle."""
    with np.errstate(over="ignore"):
        offsets = rows / 2 - _median(rows[:-1][:_SCALE_ROWS]) / 2
        distances = np.abs(offsets[:_SCALE_ROWS])
        scales = _median(np.where(distances > 0, distances, np.nan))
        return np.ascontiguousarray((offsets / np.where(scales > 0, scales, 1)).clip(-_FARTHEST, _FARTHEST).T)


def _median(rows: Floats) -> Floats:
    """The lower median of each column's values, or 0 if it has none. Far quicker than `nanmedian`."""
    present = np.count_nonzero(~np.isnan(rows), axis=0)
    return np.where(present, np.sort(rows, axis=0)[(present - 1) // 2, np.arange(rows.shape[1])], 0.0)


@lru_cache(maxsize=8)
def _draws(paths: int, seed: int) -> Floats:
    """Spread evenly over the paths, and the same for every subspace, so that luck does not decide a ranking."""
    generator, shape = np.random.default_rng(seed), (paths, _MAX_CUTS, 2)
    return (generator.random(shape).argsort(axis=0) + generator.uniform(1e-6, 1 - 1e-6, shape)) / paths
