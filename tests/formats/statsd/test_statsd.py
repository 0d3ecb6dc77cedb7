import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamod.formats.options import FieldOptions
from streamod.formats.reader import LineReader, Stream
from tests.support.replay import START, read
from tests.support.windows import transformed, values


class Stopped:
    def __init__(self, time):
        self.time = time

    def take(self, count):
        return [self.time] * count


def flushed(*intervals, transforms=(), **options):
    """What comes of these lines, one text for each interval of ten seconds, sent to a server that was listening."""
    clock, replay = Stopped(START), transformed(*transforms).tick(START - 1)
    reader, stream = LineReader("statsd", FieldOptions(**options), clock), Stream("sender")
    for text in intervals:
        clock.time += 3
        reader.feed(stream, text.replace(" ", "\n").encode() + b"\n")
        replay.feed(reader.flush(), now=clock.time)
        clock.time += 7
    return values(replay.tick(clock.time + 1.5))


def test_a_counter_is_summed_scaled_by_its_rate_and_zero_when_idle():
    assert flushed("a:1|c a:2|c|@0.1 a:-1|c", "", "a:1:2|c") == {"a": [20, 0, 3]}


def test_a_gauge_keeps_its_last_value_and_a_sign_changes_it():
    assert flushed("a:1|g a:10|g", "", "a:+5|g a:-1|g", "a:0|g a:-3|g") == {"a": [10, 10, 14, -3]}


def test_a_signed_gauge_is_a_value_in_dogstatsd():
    assert flushed("a:-5|g|#k:v a:-5|g|#k:v") == {'a{k="v"}': [-5]}
    assert flushed("a:-5|g a:-5|g", signed_gauges="value") == {"a": [-5]}


def test_a_timer_gives_a_count_scaled_by_its_rate_a_mean_and_a_p95():
    assert flushed("a:10|ms a:20:30|h|@0.5 a:40|d", "") == {"a_count": [6, 0], "a_mean": [25], "a_p95": [38.5]}


def test_a_set_counts_distinct_members():
    many = " ".join(f"a:user:{n % 20_000}|s" for n in range(30_000))
    assert flushed("a:x|s a:y|s a:x|s", "", many) == {"a": [2, 0, pytest.approx(20_000, rel=0.1)]}


def test_tags_in_any_order_and_dialect_are_one_series():
    text = "a:1|c|#k:v:1,on a:1|c|c:83c0|#on,id:7,k:v:1|e:x a,k=v,on=true:1|c a;on=true;k=v:1|c"
    assert flushed(text, ignore=["id"]) == {'a{k="v:1",on="true"}': [2], 'a{k="v",on="true"}': [2]}


@pytest.mark.parametrize(
    "line",
    [
        *(f"{name}:1|c" for name in ("a.b,k=v,m=n", "a.b;k=v;m=n", "a.b#k=v,m=n")),
        *(f"{name}:1|c" for name in ("a.b[k=v,m=n]", "[k=v,m=n]a.b", "a.[k=v,m=n]b")),
        *("a.b:1|c|#k:v,#m:n", "a.b#k=v:1|c|#m:n"),
    ],
)
def test_each_dialect_of_tags(line):
    assert flushed(line) == {'a.b{k="v",m="n"}': [1]}


@pytest.mark.parametrize("name", ["C#.calls", "queue[0]", "a,b"])
def test_a_name_without_tags_stays_whole(name):
    assert list(flushed(f"{name}:1|c")) == [name]


def test_a_line_may_hold_values_of_several_types():
    assert flushed("a:1|c:200|ms") == {"a": [1], "a_count": [1], "a_mean": [200], "a_p95": [200]}
    assert flushed("a:1|c|@0.1:2|c:3|c|@0.5|#k:v|c:83c0") == {'a{k="v"}': [18]}
    assert flushed("a:0|g:-3|g:+1|g") == {"a": [-2]}


def test_the_flush_interval_can_be_set():
    assert flushed("a:1|c", "a:2|c", flush_interval="20s") == {"a": [3]}


def test_an_aggregate_takes_the_events_that_it_matches():
    rule = {"type": "aggregate", "match": "a", "every": "2s", "stats": ["count", "max"], "fill": "0s"}
    found = flushed("a:1|ms b:1|c", "a:5|ms|@0.25 a:7|ms", transforms=[rule])
    assert ([count for count in found["a_count"] if count], found["a_max"], found["b"]) == ([5], [7], [1, 0])


def test_the_interval_in_which_listening_began_gives_no_sample():
    reader, stream = LineReader("statsd", FieldOptions(), Stopped(START + 5)), Stream("sender")
    reader.feed(stream, b"a:1|c\n")
    assert values(transformed().tick(START + 2).feed(reader.flush(), now=START + 5).tick(START + 22)) == {"a": [0]}


def test_a_line_may_bring_its_time():
    assert read(f"a:1|c|T{START}\n").samples == [("a", START, 1)]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        *[(line, "malformed") for line in ("a", "a:1", ":1|c", "a|c", "a:1|x", "a:1|", "a:1|c:2", "a:1|c:2|x")],
        *[(line, "bad_value") for line in ("a:x|c", "a:1|c|@0", "a:1|c|@x", "a:1e308|c|@0.1")],
        *[(line, "not_a_metric") for line in ("_e{1,1}:a|b|#k:v", "_sc|db|0")],
        ("a:1|c|Tx", "bad_time"),
    ],
)
def test_a_bad_line_costs_only_itself(line, reason):
    result = read(f"a:1|c\n{line}\n\na:2|c\r\n")
    assert ([value for _, _, value in result.samples], result.rejected) == ([1, 2], {reason: 1})
    assert result.messages[0].startswith("input line 2: ")


@given(st.lists(st.sampled_from([*"a1:|@#,;=T+ ", "|c", "|g", "|ms", "|s", ":1"]), max_size=10), st.integers(0, 30))
def test_any_line_is_read_or_counted_and_keeps_its_neighbours(pieces, cut):
    result = read(f"x:1|c\n<{''.join(pieces)}\nx:2|c\n", "statsd", [cut])
    assert [value for name, _, value in result.samples if name == "x"] == [1, 2]
    assert len(result.samples) + result.rejected.total() >= 3
