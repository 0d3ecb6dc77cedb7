import pytest

from streamod.formats.clocks import RowClock
from streamod.formats.options import FieldOptions
from streamod.formats.reader import LineReader, Stream
from tests.support.replay import Read, read


@pytest.mark.parametrize(
    ("format", "header", "line"),
    [
        ("csv", "host,v\n", '"{}",1'),
        ("jsonl", "", '{{"host":"{}","v":1}}'),
        ("jsonl", "", '{{"{}":1}}'),
        ("logfmt", "", 'host="{}" v=1'),
        ("graphite", "", "cpu;host={} 1 1772323200"),
        ("influx", "", "cpu,host={} v=1"),
        ("prometheus", "", 'cpu{{host="{}"}} 1'),
        ("statsd", "", "cpu:1|g|#host:{}"),
    ],
)
def test_names_that_differ_only_in_bytes_that_are_not_utf8_stay_apart(format, header, line):
    text = header + "".join(line.format(name) + "\n" for name in ("Müller", "Möller"))
    samples = read(text.encode("cp1252"), format, labels=["host"]).samples
    first, second = (name for name, _, _ in samples if name.startswith(("v", "cpu", "M")))
    assert ("xfcller" in first, "xf6ller" in second) == (True, True)


def test_a_stray_byte_in_a_stream_costs_no_other_name():
    found = read(b"host,v\n\xff,1\n" + "Köln,2\n".encode(), cuts=range(20))
    assert found.samples[1][0] == 'v{host="Köln"}'


def test_utf16_that_does_not_say_its_byte_order_fails_only_its_stream():
    reader = LineReader("graphite", FieldOptions(), RowClock(), "utf-16")
    reader.feed(Stream("bad"), "a 1 5\n".encode("utf-16-le"))
    reader.feed(Stream("good"), "ü 2 5\n".encode("utf-16"))
    found = Read(reader.flush())
    assert (found.samples, found.rejected) == ([("ü", 5, 2)], {"unreadable": 1})


@pytest.mark.parametrize(
    ("data", "values", "cut"), [(b"a 1 5\na 2 12", [1], 1), (b"a 2 12", [2], 0), (b"a 1 5\n ", [1], 0)]
)
def test_a_last_line_may_be_cut_unless_it_is_the_only_one(data, values, cut):
    reader, stream = LineReader("graphite", FieldOptions(), RowClock()), Stream("sender")
    reader.feed(stream, data)
    reader.end(stream, may_be_cut=True)
    found = Read(reader.flush())
    assert ([value for _, _, value in found.samples], found.rejected["cut_short"]) == (values, cut)
