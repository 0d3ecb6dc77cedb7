import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from prometheus_client import generate_latest
from prometheus_client.core import Metric
from prometheus_client.openmetrics import exposition as openmetrics

from streamod.core.series import Series
from tests.support.damage import damaged
from tests.support.replay import START, Replay, decode, read

PAGE = b"""# HELP up Whether it is "up" {really}.
# TYPE up gauge
up{job="a b",path="C:\\\\dir \\"x\\"\\n",} 1 1772323200500
{"http.requests", "status.code" = "200"}\t2e3  1772323200.25 # {trace_id="abc"} 1 2\r

  bare -0.5 1000
empty{gone=""} +7 1772323200000
# EOF
"""


def test_every_spelling():
    result = read(PAGE)
    assert result.samples == [
        (str(Series("up", {"job": "a b", "path": 'C:\\dir "x"\n'})), START + 0.5, 1),
        ('http.requests{status.code="200"}', START + 0.25, 2000),
        ("bare", 1, -0.5),
        ("empty", START, 7),
    ]
    assert not result.rejected


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        *[(line, "malformed") for line in ("a", 'a{b="c"}', 'a{b="c} 1', "a{b=c} 1", 'a{b="c" d="e"} 1', "a 1 2 3")],
        *[(line, "malformed") for line in ('{b="c"} 1', "a{ 1", 'a{b="\\', "<html>", f'a{{b="{"c" * 70_000}"}} 1')],
        ("a one", "bad_value"),
        ("a +Inf", "bad_value"),
        ("a NaN", "missing_value"),
        ("a 1 noon", "bad_time"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_line_costs_only_itself(line, reason):
    result = read(f"# note\nx 1\n{line}\ny 2\n", "prometheus")
    assert [(name, value) for name, _, value in result.samples] == [("x", 1), ("y", 2)]
    assert result.rejected == {reason: 1}
    assert "line 3" in result.messages[0]


def test_types_decide_what_is_a_counter():
    types = {"hits": "counter", "jobs_count": "gauge", "lag": "summary", "odd_total": "untyped"}
    names = ["hits", "jobs_count", "lag", "lag_sum", "odd_total", "plain"]
    text = "".join(f"# TYPE {name} {kind}\n" for name, kind in types.items())
    text += "".join(f"{name} {value} {time}000\n" for time, value in ((1, 10), (3, 50)) for name in names)
    (scored,) = Replay().feed(decode(text)).scored
    last = {
        Series.from_key(scored.keys[slot]).name: value for slot, value in zip(scored.slots, scored.values, strict=True)
    }
    assert last == {"hits": 20, "jobs_count": 50, "lag": 50, "lag_sum": 20, "odd_total": 20, "plain": 50}


@given(
    st.lists(
        st.tuples(
            st.dictionaries(st.sampled_from(["a", "b_1", "le"]), st.text(min_size=1)),
            st.floats(allow_nan=False, allow_infinity=False),
        )
    ),
    st.sampled_from([generate_latest, openmetrics.generate_latest]),
    st.lists(st.integers(0, 300), max_size=3),
)
def test_it_reads_what_the_makers_client_writes(rows, write, cuts):
    family = Metric("load", "help", "gauge")
    for labels, value in rows:
        family.add_sample("load", labels, value, START)
    page = write(type("Registry", (), {"collect": lambda: [family]}))
    result = read(page, cuts=[cut for cut in cuts if cut < len(page)])
    assert result.samples == [(str(Series("load", labels)), START, value) for labels, value in rows]
    assert not result.rejected


@settings(max_examples=200)
@given(damaged(PAGE))
def test_damage_never_reaches_other_lines(page):
    result = read(b"first 1 1000\n" + page + b"\nlast 2 2000\n", "prometheus")
    assert (result.samples[0], result.samples[-1]) == (("first", 1, 1), ("last", 2, 2))


@pytest.mark.parametrize(
    ("line", "name"),
    [("up 1", "up"), ('{"a.b"} 1', "a.b"), ('{"a.b",k="v"} 1', 'a.b{k="v"}'), ('up{"k.x"="v"} 1', 'up{k.x="v"}')],
)
@pytest.mark.parametrize("stamp", ["", f" {START}000"])
def test_a_page_needs_no_type_lines(line, name, stamp):
    result = read(f"{line}{stamp}\nload 2{stamp}\n")
    assert ([(name, value) for name, _, value in result.samples], result.rejected) == ([(name, 1), ("load", 2)], {})
    assert not stamp or {time for _, time, _ in result.samples} == {START}
