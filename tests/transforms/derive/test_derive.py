import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamod.transforms.derive.expression import Expression
from tests.support.replay import Replay
from tests.support.windows import outputs, values


def derived(expression, *before, limits=None, **keys):
    transform = {"type": "derive", "name": "d", "expression": expression} | keys
    return Replay({"type": "zscore", "match": "d"}, transforms=[*before, transform], limits=limits or {})


def test_metrics_are_joined_on_labels_and_time():
    rows = [("cpu", {"host": host}, time, 10 * time) for host in "ab" for time in (1, 2)]
    rows += [("requests", {"host": host}, time, size) for host, size in (("a", 2), ("b", 5)) for time in (1, 2)]
    replay = derived("cpu / requests").send(rows)
    assert outputs(replay) == {'d{host="a"}': [(1, 5), (2, 10)], 'd{host="b"}': [(1, 2), (2, 4)]}


def test_a_missing_metric_or_a_division_by_zero_gives_no_sample():
    rows = [("a", 1, 1), ("b", 1, 0), ("a", 2, 1), ("a", 3, 1), ("b", 3, 4), ("a", 4, 1)]
    assert outputs(derived("a / b").send(rows).finish()) == {"d": [(3, 0.25)]}


def test_selectors_pick_series_of_one_metric_after_an_aggregate():
    count = {"type": "aggregate", "every": "10s", "stats": ["count"]}
    rows = [("x", {"ok": "no" if time % 5 == 0 else "yes"}, time, 1) for time in range(32)]
    replay = derived('x_count{ok="no"} / x_count{ok="yes"}', count).send(rows, now=1000).tick(1012)
    assert outputs(replay) == {"d": [(20, 0.25), (30, 0.25)]}


def test_inputs_are_still_scored_unless_the_new_metric_takes_their_name():
    transforms = [{"type": "derive", "name": name, "expression": f"{name[0]} * 8"} for name in ("a", "bits")]
    replay = Replay("zscore", transforms=transforms).send([("a", 1, 1), ("b", 1, 2)])
    assert values(replay) == {"a": [8], "b": [2], "bits": [16]}


def test_its_output_leaves_with_its_inputs():
    replay = derived("a + b", limits={"idle": "1h"}).send([("a", 1, 1), ("b", 1, 2)], now=1000)
    assert len(replay.engine.table.ids) == 3
    assert len(replay.tick(9000).engine.table.ids) == 0


def test_a_metric_that_never_came_is_named_at_the_end():
    assert "derive d never saw the features 'b'" in derived("a + b").send([("a", 1, 1)]).engine.diagnostics()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-a ^ 2", -9),
        ("2 ** a ** 2", 512),
        ("a - 1 - 1", 1),
        ("12 / a * 2", 8),
        ("2 ^ -a", 0.125),
        ("max(abs(-a), sqrt(16)) % 3", 1),
        ("web.cpu:p95 * 1e2", 300),
        ("`disk-free /` + .5", 3.5),
    ],
)
def test_arithmetic(text, expected):
    assert Expression(text).evaluate(np.array([[3.0]])).tolist() == [expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os')", "unknown function"),
        ("a[0]", "expected a metric"),
        ("a b", "at 'b': expected an operator"),
        ("(a", "at its end: expected '\\)'"),
        ("min(a)", "expected ','"),
        ("1 + 2", "names no metric"),
        ('a{x="1"} / a', "with and without labels"),
        ("(" * 40 + "a" + ")" * 40, "nested more than 32"),
        ("-" * 1000 + "a", "nested more than 32"),
        ("a+" * 1001 + "a", "longer than 2,000"),
    ],
)
def test_mistakes_are_explained(text, message):
    with pytest.raises(ValueError, match=message):
        Expression(text)


sums = st.recursive(
    st.sampled_from(["a", "2", "7"]),
    lambda inner: st.builds("{}{}{}".format, inner, st.sampled_from("+-*"), inner) | inner.map("-({})".format),
    max_leaves=12,
)


@given(sums)
def test_it_agrees_with_python(text):
    assert Expression(f"a+{text}").evaluate(np.array([[3.0]]))[0] == eval(f"a+{text}", {"a": 3})


@given(st.text('ab1.e+-*/^(), `{}"=', max_size=12))
def test_any_text_is_evaluated_or_refused(text):
    try:
        expression = Expression(text)
    except ValueError:
        return
    assert expression.evaluate(np.ones((2, len(expression.operands)))).shape == (2,)
