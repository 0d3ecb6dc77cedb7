"""One row to explain, as a search sees it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

import numpy as np

from streamod.core.arrays import Floats
from streamod.core.errors import ConfigError, InputError, suggest
from streamod.explanation.isolation_path import IsolationPath, standardised

Subspace = tuple[str, ...]
CustomScore = Callable[[Floats, int], float]  # given a subspace's rows × columns and the row; lower stands out more

MAX_COLUMNS = 1000
MIN_ROWS = 3
_CORRELATED_ROWS = 2000
_CLIPPED_AT = 8.0  # typical distances


class Case:
    """Scores sets of columns, each once. `columns` leaves out those that the row lacks and those of weight 0."""

    def __init__(
        self,
        values: Floats,
        names: Sequence[str],
        row: int,
        score: IsolationPath | CustomScore,
        weights: Mapping[str, float],
    ) -> None:
        if len(names) > MAX_COLUMNS:
            raise InputError(f"{len(names):,} columns are too many to explain; choose at most {MAX_COLUMNS:,}")
        if len(values) < MIN_ROWS:
            raise InputError(f"a row can stand out only among at least {MIN_ROWS} rows, and there are {len(values)}")
        all_weights = _weight_of_each(names, weights)
        used = np.flatnonzero(~np.isnan(values[row]) & (all_weights > 0))
        if not len(used):
            raise InputError("the row to explain has no value in any column that counts")
        self.columns = [names[column] for column in used.tolist()]
        self._numbers = {name: number for number, name in enumerate(self.columns)}
        self._values, self._row = values if len(used) == len(names) else values[:, used], row
        self._known: dict[tuple[int, ...], float] = {}
        if isinstance(score, IsolationPath):
            self._scorer = score.scorer(self._values, row, all_weights[used])
        else:
            self._scorer = partial(_score_each, score, _normalised(self._values) * all_weights[used], row)

    def score(self, subspaces: Iterable[Iterable[str]]) -> list[float]:
        """The lower, the more the row stands out in that set of columns."""
        wanted = list(map(self._numbered, subspaces))
        if new := [each for each in dict.fromkeys(wanted) if each not in self._known]:
            self._known.update(zip(new, self._scorer(new).tolist(), strict=True))
        return [self._known[each] for each in wanted]

    def ranked(self, subspaces: Iterable[Iterable[str]]) -> list[tuple[Subspace, float]]:
        """Most outlying first, and of equals the smallest."""
        named = [tuple(self.columns[i] for i in each) for each in dict.fromkeys(map(self._numbered, subspaces))]
        scored = zip(named, self.score(named), strict=True)
        return sorted(scored, key=lambda pair: (np.inf if pair[1] != pair[1] else pair[1], len(pair[0])))

    def suspect_pairs(self, count: int) -> list[Subspace]:
        """The pairs in which the row lies farthest off the line through the others: a quick guess."""
        rows = np.append(np.linspace(0, len(self._values) - 1, _CORRELATED_ROWS).astype(int), self._row)
        rows = np.append(np.setdiff1d(rows, self._row), self._row)
        table = np.nan_to_num(standardised(self._values[rows]))
        others = table[:, :-1].clip(-_CLIPPED_AT, _CLIPPED_AT)
        middle, spread = others.mean(axis=1, keepdims=True), others.std(axis=1, keepdims=True) + 1e-9
        others, own = (others - middle) / spread, (table[:, -1:] - middle) / spread
        correlation = others @ others.T / others.shape[1]
        off_line = (own - correlation * own.T) ** 2 / (1 + 1e-9 - correlation**2)
        first, second = np.triu_indices(len(self.columns), 1)
        best = np.argsort(-np.minimum(off_line, off_line.T)[first, second], kind="stable")[:count]
        return [(self.columns[a], self.columns[b]) for a, b in zip(first[best], second[best], strict=True)]

    def _numbered(self, subspace: Iterable[str]) -> tuple[int, ...]:
        try:
            numbers = {self._numbers[name] for name in ([subspace] if isinstance(subspace, str) else subspace)}
        except KeyError as error:
            name = str(error.args[0])
            raise ConfigError(f"the row has no column {name!r} to search; {suggest(name, self.columns)}") from None
        if not numbers:
            raise ConfigError("a search gave a set with no columns")
        return tuple(sorted(numbers))


def _weight_of_each(names: Sequence[str], weights: Mapping[str, float]) -> Floats:
    for name, weight in weights.items():
        if name not in names:
            raise ConfigError(f"there is a weight for {name!r}, but no such column; {suggest(name, names)}")
        if not 0 <= weight < np.inf:
            raise ConfigError(f"the weight of {name!r} must be a number of at least 0, not {weight}")
    return np.array([weights.get(name, 1.0) for name in names], np.float64)


def _normalised(values: Floats) -> Floats:
    """Each column from 0 to 1."""
    low, high = np.nanmin(values, axis=0) / 2, np.nanmax(values, axis=0) / 2
    return np.asarray((values / 2 - low) / np.where(high > low, high - low, 1))


def _score_each(score: CustomScore, values: Floats, row: int, subspaces: Sequence[Sequence[int]]) -> Floats:
    scores = []
    for subspace in subspaces:
        part = values[:, subspace]
        whole = ~np.isnan(part.sum(axis=1))
        scores.append(score(part[whole], int(np.count_nonzero(whole[:row]))))
    return np.array(scores, np.float64)
