import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from streamod import Beam, Case, Exhaustive, IsolationPath


def case_of(values, row=0, score=None, **weights):
    return Case(values, [f"c{i}" for i in range(values.shape[1])], row, score or IsolationPath(), weights)


def best(values, search=Exhaustive()):  # noqa: B008
    case = case_of(values)
    return case.ranked(search(case))[0][0]


def broken_pair(seed, noise=0.1, columns=8, rows=2000):
    values = np.random.default_rng(seed).normal(size=(rows, columns))
    values[:, 5] = values[:, 2] + noise * values[:, 5]
    values[0, [2, 5]] = 1, -1
    return values


def plain_path_length(others, own, generator):
    """The published method, on one column."""
    others, length = generator.choice(others, 255, replace=False), 0
    while len(others):
        cut = generator.uniform(min(others.min(), own), max(others.max(), own))
        others, length = others[(others < cut) == (own < cut)], length + 1
    return length


@pytest.mark.parametrize("own", [0.0, 2.5, 6.0])
def test_agrees_with_the_plain_method(own):
    generator = np.random.default_rng(1)
    values = np.append(own, generator.normal(size=3000))
    wanted = np.mean([plain_path_length(values[1:], own, generator) for _ in range(1000)])
    assert case_of(values[:, None], score=IsolationPath(paths=1000)).score(["c0"]) == [pytest.approx(wanted, abs=0.25)]


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_an_ordinary_row_scores_alike_in_sets_of_any_size(size):
    tables = np.random.default_rng(size).random((60, 300, size))
    mean = np.mean([case.score([case.columns]) for case in map(case_of, tables)])
    assert mean == pytest.approx(IsolationPath().ordinary(300), abs=0.4)


@pytest.mark.parametrize("noise", [0.0, 0.05, 0.25])
def test_a_broken_correlation_ranks_exactly_its_pair_first(noise):
    assert {best(broken_pair(seed, noise)) for seed in range(20)} == {("c2", "c5")}


def test_the_pair_is_found_among_units_gaps_constants_and_other_outliers():
    values = broken_pair(0) * 10.0 ** np.arange(-12, 12, 3) + 1e3 * 10.0 ** np.arange(-12, 12, 3)
    values[:, 7] = 5
    values[1::3, 2] = values[1::7, 5] = values[0, 1] = np.nan
    values[5:15, 5] = 1e300
    assert best(values) == ("c2", "c5")


def test_finds_a_single_column_a_broken_sum_and_the_hole_in_a_ring():
    spike, total, ring = np.random.default_rng(2).normal(size=(3, 1000, 6))
    spike[0, 4] = 7
    total[:, 3] = total[:, 0] + total[:, 1] + 0.02 * total[:, 3]
    total[0, [0, 1, 3]] = 0.3, 0.3, -0.3
    ring[:, 1:3] /= np.hypot(*ring[:, 1:3].T)[:, None]
    ring[0, 1:3] = 0
    assert [best(spike), best(total), best(ring)] == [("c4",), ("c0", "c1", "c3"), ("c1", "c2")]


def test_gaps_alone_make_no_row_stand_out():
    values = np.random.default_rng(3).random((300, 2))
    values[0], values[10:, 1] = 0.5, np.nan
    assert min(case_of(values).score(["c1", ("c0", "c1")])) > 9


@pytest.mark.parametrize("columns", [8, 150])
def test_the_beam_finds_the_pair_in_wide_rows(columns):
    assert best(broken_pair(4, columns=columns), Beam(max_size=3, width=2)) == ("c2", "c5")


def test_searches_keep_to_their_sizes():
    case = case_of(broken_pair(5))
    assert len(case.ranked(Exhaustive(2, 3)(case))) == 28 + 56
    assert {len(each) for each in Beam(3, 4)(case)} == {3, 4}


@given(arrays(float, (12, 3), elements=st.floats(allow_infinity=False) | st.sampled_from([0.0, 1.0, np.nan])))
@pytest.mark.filterwarnings("error")
def test_any_numbers_give_a_finite_score(values):
    values[0, 0] = 1
    case = case_of(values)
    assert all(1 <= score < 200 for _, score in case.ranked(Beam()(case)))
