import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamod.formats.table.cells import Spans, fingerprints, plain_numbers
from tests.support.replay import read


def converted(cells):
    return plain_numbers(Spans.of(pl.Series(cells, dtype=pl.String)))


def values(*cells, separator=";", **options):
    rows = "".join(f'{row}{separator}"{cell}"\n' for row, cell in enumerate(cells))
    found = read(f"ts{separator}v\n{rows}", **options)
    return [value for _, _, value in found.samples], found


@pytest.mark.parametrize("style", ["{!r}", "{:.3f}", "{:.17e}", "{:.19g}", "{:+.16f}", "{:.25f}"])
def test_numbers_equal_pythons_to_the_last_bit(style):
    random = np.random.default_rng(0)
    numbers = random.normal(size=20_000) * 10.0 ** random.integers(-25, 25, 20_000)
    cells = [style.format(number) for number in numbers.tolist()]
    assert converted(cells).tolist() == list(map(float, cells))


def test_numbers_halfway_between_two_floats():
    cells = ["9007199254740993", "9007199254740995", "4503599627370497.5", "9999999999999999999", "1e23", "5e-324"]
    assert converted(cells).tolist() == list(map(float, cells))


@given(st.lists(st.text("0123456789.eE+-x", max_size=8) | st.text("001.9/:", max_size=30), min_size=20))
def test_a_cell_is_a_number_exactly_if_python_says_so(cells):
    def number(cell):
        try:
            return float(cell)
        except ValueError:
            return np.nan

    np.testing.assert_array_equal(converted(cells), list(map(number, cells)))


def test_fingerprints_depend_on_the_text_alone():
    cells = [f"{'x' * padding}{number}" for padding in range(20) for number in range(3000)] + ["", "\0", "\0\0"]
    cells += [f"{one:>8}{other:>8}" for one in range(500) for other in range(500)]  # whose differences might cancel
    prints = fingerprints(Spans.of(pl.Series(cells)))
    assert len(set(prints)) == len(cells)
    assert [fingerprints(Spans.of(pl.Series([cell])))[0] for cell in cells[::997]] == list(prints[::997])


@pytest.mark.parametrize(
    ("cell", "number"),
    {
        "12,5": 12.5,
        "1.234,5": 1234.5,
        "1,234.5": 1234.5,
        "1.234.567": 1234567,
        "1,234,567": 1234567,
        "12,34,567.5": 1234567.5,
        "1\u00a0234,5": 1234.5,
        "1\u202f234": 1234,
        "1'234.5": 1234.5,
        "0,125": 0.125,
        "1,5E+03": 1500,
        "−3.5": -3.5,
        "(3.5)": -3.5,
        "3,5-": -3.5,
        "\uff11\uff12": 12,
        "45%": 45,
        "45,5 %": 45.5,
        "$1,200.50": 1200.5,
        "-$5": -5,
        "12,50 €": 12.5,
        "980 MiB": 980 * 2**20,
        "1.5 GB": 1.5e9,
        "12 ms": 0.012,
        "12ms": 0.012,
        "250 µs": 0.00025,
        "1.2 s": 1.2,
        "1.2s": 1.2,
        "1.5 mins": 90,
        "1.5K req/s": 1500,
        "2.5 Mil": 2.5e6,
        "8 Mb/s": 8e6,
        "21.5 °C": 21.5,
    }.items(),
)
def test_spellings(cell, number):
    assert values(cell)[0] == [number]


@pytest.mark.parametrize("cell", ["1.2.3", "12,34,5", "12 apples", "(5", "1 2", "0x1F", "inf", "1e999", "--5", "3 m"])
def test_what_is_no_number_is_rejected(cell):
    numbers, found = values("1", cell, "2")
    assert (numbers, found.rejected) == ([1, 2], {"bad_value": 1})
    assert found.messages == [f"input line 3: v {cell!r} is not a finite number"]


@pytest.mark.parametrize("cell", ["10.100.200.250", "5s", "2xx", "1.2.3", "1a"])
def test_labels_that_start_like_numbers(cell):
    assert read(f"ts,kind,v\n1,{cell},2\n").samples == [(f'v{{kind="{cell}"}}', 1, 2)]


@pytest.mark.parametrize(
    ("cells", "separator", "numbers"),
    [
        (["1.234", "12,5"], ";", [1234, 12.5]),
        (["1.234", "12.5"], ";", [1.234, 12.5]),
        (["1,234", "12,5"], ";", [1.234, 12.5]),
        (["1,234", "12.5"], ",", [1234, 12.5]),
        (["1,234", "1,234,567"], ",", [1234, 1234567]),
        (["1.234", "12,5"], "\t", [1234, 12.5]),
        (["1.234", "2.345"], ",", [1.234, 2.345]),
        (["1.234 s"], ",", [1.234]),
    ],
)
def test_other_cells_show_the_decimal_mark(cells, separator, numbers):
    assert values(*cells, separator=separator)[0] == numbers


def test_an_exponent_shows_no_decimal_mark():
    assert read("ts;v\n1;1E-03\n2;1.234\n3;0,5\n", cuts=[13]).samples == [
        ("v", 1, 0.001),
        ("v", 2, 1234),
        ("v", 3, 0.5),
    ]


def test_another_column_shows_the_decimal_mark():
    assert read("ts;a;b\n1;1.234;0,5\n").samples == [("a", 1, 1234), ("b", 1, 0.5)]


@pytest.mark.parametrize(("cell", "separator"), [("1.234", ";"), ("1,234", ";"), ("1,234", "\t")])
def test_an_unclear_mark_is_not_guessed(cell, separator):
    numbers, found = values("7", cell, separator=separator)
    assert (numbers, found.rejected) == ([7], {"ambiguous": 1})
    assert f"line 3: v '{cell}'" in found.messages[0]
    assert "'decimal_mark'" in found.messages[0]


@pytest.mark.parametrize(("mark", "numbers"), [("point", [1.234, 1234]), ("comma", [1234, 1.234])])
def test_the_mark_can_be_given(mark, numbers):
    assert values("1.234", "1,234", decimal_mark=mark)[0] == numbers
