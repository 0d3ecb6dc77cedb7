import pytest
from hypothesis import given
from hypothesis import strategies as st
from influxdb_client import Point

from streamod.core.series import Series
from streamod.formats.clocks import RowClock
from streamod.formats.options import FieldOptions
from streamod.formats.reader import LineReader, Stream
from tests.support.replay import START, Read, read

STAMP = START * 10**9


def test_each_field_is_a_metric():
    result = read(f'# a comment\ncpu,host=a idle=9.5,value=-1e3,n=3i,m=4u,up=t,down=FALSE,note="a, b=1 c" {STAMP}\r\n')
    values = {"cpu_idle": 9.5, "cpu": -1000, "cpu_n": 3, "cpu_m": 4, "cpu_up": 1, "cpu_down": 0}
    assert (result.samples, result.rejected) == ([(f'{name}{{host="a"}}', START, v) for name, v in values.items()], {})


def test_escapes():
    (sample,) = read(r"a\ b\,c\=d,k\=1=C:\dir\\,z=x\ y f\ g=1" + "\n", "influx").samples
    assert sample[0] == str(Series("a b,c\\=d_f g", {"k=1": "C:\\dir\\", "z": "x y"}))


@pytest.mark.parametrize(
    ("tags", "path"),
    [
        (r"path=\\server\share,z=1", r"\\server\share"),
        (r"z=1,path=a\\ b", r"a\ b"),
        (r"path=a\\,b,z=1", r"a\,b"),
        ("path=C:\\,z=1", "C:\\"),
        ("z=1,path=C:\\", "C:\\"),
    ],
)
def test_a_backslash_in_a_tag_escapes_only_a_separator(tags, path):
    assert read(f"a,{tags} value=1\n", "influx").samples == [(str(Series("a", {"path": path, "z": "1"})), 0, 1)]


@given(st.lists(st.integers(0, 90)))
def test_a_string_may_hold_line_ends_and_what_looks_like_a_point(cuts):
    text = 'a n=1\na s="x\n\na n=9\n# \\"\\\\",n=2,t="\n" 7\nbad\na n=3,s="never closed\na n=4\n'
    result = read(text, "influx", cuts)
    assert ([value for _, _, value in result.samples], result.rejected) == ([1, 2, 4], {"malformed": 2})
    assert [message[:13] for message in result.messages] == ["input line 7:", "input line 8:"]


def test_a_string_that_never_ends_holds_up_a_stream_only_so_far():
    reader, stream = LineReader("influx", FieldOptions(), RowClock()), Stream("input")
    reader.feed(stream, b'a s="x\n' + b"a n=1\n" * 11_000)
    result = Read(reader.flush())
    assert (len(result.samples), result.rejected) == (11_000, {"malformed": 1})


def test_fields_can_be_named_as_labels_or_metrics_or_ignored():
    text = 'job,id=1 state="a \\"b\\"",n=1,m=2,core=3i\njob,id=2 state="c",n=4,m=5,core=3i\n'
    result = read(text, labels=["state", "core"], values=["job_n"], ignore=["id"])
    assert result.samples == [('job_n{core="3",state="a \\"b\\""}', 0, 1), ('job_n{core="3",state="c"}', 1, 4)]


@pytest.mark.parametrize(("precision", "scale"), [("ns", 10**6), ("us", 1000), ("ms", 1)])
def test_precision(precision, scale):
    assert read(f"a value=1 {(START * 1000 + 123) * scale}\n", precision=precision).samples == [("a", START + 0.123, 1)]


@given(st.lists(st.sampled_from([0, 3, 6, 9]), min_size=1), st.integers(0, 999_999), st.lists(st.integers(0, 200)))
def test_without_a_precision_each_time_shows_its_unit_by_its_size(places, microseconds, cuts):
    stamps = [(STAMP + microseconds * 1000) // 10 ** (9 - each) for each in places]
    result = read("".join(f"a value=1 {stamp}\n" for stamp in stamps), "influx", cuts)
    assert [at for _, at, _ in result.samples] == [stamp / 10**each for stamp, each in zip(stamps, places, strict=True)]


def test_a_stated_precision_holds_whatever_the_size():
    assert read("a value=1 1500\n", precision="ms").samples == [("a", 1.5, 1)]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        *[(line, "malformed") for line in ("a", "a,b n=1", "a n=", "a n=1,", 'a n=1,s="x', "a n=1 x", ",a=b n=1")],
        ("a n=1x", "bad_value"),
        ("a n=NaN", "missing_value"),
        ("a n=1 " + "9" * 30, "bad_time"),
    ],
)
def test_a_bad_line_costs_only_itself(line, reason):
    result = read(f"a n=1\n{line}\na n=2\n", "influx")
    assert ([value for _, _, value in result.samples], result.rejected) == ([1, 2], {reason: 1})
    assert result.messages[0].startswith("input line 2: ")


names = st.text('ab ,"é', min_size=1, max_size=5)
keys = st.text('ab ,="é\\', min_size=1, max_size=5).filter(lambda key: not key.endswith("\\"))
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-(2**53), 2**53) | st.booleans()


@given(names, st.dictionaries(keys, keys, max_size=3), st.dictionaries(keys, numbers, min_size=1), st.integers(0, 40))
def test_it_reads_what_the_makers_client_writes(name, tags, fields, cut):
    point = Point.from_dict(
        {"measurement": name, "tags": tags, "fields": fields | {"s": 'x\\" ,y=1\nz'}, "time": STAMP}
    )
    expected = [(str(Series(f"{name}_{key}", tags)), START, float(value)) for key, value in sorted(fields.items())]
    assert read(point.to_line_protocol() + "\n", "influx", [cut]).samples == expected


@given(st.text('a1 ,="\\it\r', max_size=14))
def test_any_line_keeps_its_neighbours(junk):
    result = read(f"x n=1\n<{junk}\nx n=2\n", "influx", labels=["a"])
    assert [value for name, _, value in result.samples if name == "x_n"] == [1, 2]


@pytest.mark.parametrize("format", ["influx", None])
def test_a_string_does_not_run_on_into_another_senders_lines(format):
    reader, one, other = LineReader(format, FieldOptions(), RowClock()), Stream("one"), Stream("other")
    reader.feed(one, b'a,k=v n=1\na,k=v n=2,s="x\n')
    reader.feed(other, b"a,k=v n=3\n")
    batches = list(reader.flush())
    reader.feed(one, b'y"\n')
    result = Read([*batches, *reader.flush()])
    assert ([value for _, _, value in result.samples], result.rejected) == ([1, 3, 2], {})
