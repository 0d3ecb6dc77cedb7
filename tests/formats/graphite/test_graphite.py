import pytest

from tests.support.replay import START, read


@pytest.mark.parametrize(
    ("line", "sample"),
    [
        (f"a.b 1.5 {START}", ("a.b", START, 1.5)),
        (f"  a.b\t-2e3   {START}.25 \r", ("a.b", START + 0.25, -2000)),
        (f"a.b 1 {START}500", ("a.b", START + 0.5, 1)),
        (f"cpu;host=a;query=x=1 1 {START}", ('cpu{host="a",query="x=1"}', START, 1)),
        (f'"a 1 {START}', ('"a', START, 1)),
        ("a.b 1 -1", ("a.b", 0, 1)),
    ],
)
def test_lines(line, sample):
    assert read(f"\n{line}\n\n", "graphite").samples == [sample]


def test_a_tag_can_be_ignored():
    assert read("cpu;id=7;host=a 1 5", ignore=["id"]).samples == [('cpu{host="a"}', 5, 1)]


@pytest.mark.parametrize(
    ("line", "reason", "cause"),
    [
        ("a", "malformed", "expected 'path value timestamp', not 'a'"),
        ("a 1", "malformed", "expected 'path value timestamp', not 'a 1'"),
        ("a b 1 5", "malformed", "expected 'path value timestamp', not 'a b 1 5'"),
        ("a nan 5", "missing_value", "the metric has no value"),
        ("a nil 5", "missing_value", "the metric has no value"),
        ("a one 5", "bad_value", "the metric 'one' is not a finite number"),
        ("a 1 today", "bad_time", "'today' is not a Unix time"),
    ],
)
def test_a_bad_line_costs_only_itself(line, reason, cause):
    found = read(f"a 1 5\n\n{line}\na 2 6\n")
    assert found.samples == [("a", 5, 1), ("a", 6, 2)]
    assert (found.rejected, found.messages) == ({reason: 1}, [f"input line 3: {cause}"])
