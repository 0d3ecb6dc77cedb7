"""Framing: where the bytes are cut makes no difference, and a bad line spoils no other."""

import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamod.formats.clocks import RowClock
from streamod.formats.options import FieldOptions
from streamod.formats.reader import MAX_LINE_BYTES, LineReader, Stream
from tests.support.replay import START, Read, decode, read

HEADERS = {"csv": b"time,host,cpu\n", "jsonl": b"", "graphite": b""}
LINES = {
    "csv": '{0},"é{1}",{1}.5\n',
    "jsonl": '{{"time":{0},"host":"é{1}","cpu":{1}.5}}\n',
    "graphite": "cpu;host=é{1} {1}.5 {0}\n",
}
PIECES = [*(bytes([byte]) for byte in b'",; \t\r\0\xff\xc3{}[]:\\1.-x'), b'"cpu"', b"nil", b"2026-03-01", b"%d" % START]
JUNK = st.binary(max_size=30) | st.lists(st.sampled_from(PIECES), max_size=12).map(b"".join)
formats = pytest.mark.parametrize("format", LINES)


def line(format, number):
    return LINES[format].format(START + number, number).encode()


def sample(number):
    return f'cpu{{host="é{number}"}}', START + number, number + 0.5


@formats
@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_byte_at_a_time(format, line_end):
    data = (b"\xef\xbb\xbf" + HEADERS[format] + line(format, 0) + b"bad\n" + line(format, 1)).replace(b"\n", line_end)
    found = read(data, cuts=range(len(data)))
    assert found.samples == [sample(0), sample(1)]
    assert [message.split(":")[0] for message in found.messages] == [f"input line {3 if HEADERS[format] else 2}"]


@formats
@given(data=st.data())
def test_any_cut_gives_the_same_and_junk_costs_only_itself(format, data):
    lines = [HEADERS[format], line(format, 0)]
    for number in range(1, 6):
        whole = line(format, 9)
        cut_short = st.integers(0, len(whole) - 1).map(lambda size, whole=whole: whole[:size])
        lines += [data.draw(JUNK | cut_short), b"\n", line(format, number)]
    text = b"".join(lines)
    whole, cut = read(text, format), read(text, format, data.draw(st.lists(st.integers(0, len(text)), max_size=6)))
    assert (cut.samples, cut.rejected, sorted(cut.messages)) == (whole.samples, whole.rejected, sorted(whole.messages))
    assert set(whole.samples) >= {sample(number) for number in range(6)}


@given(st.lists(JUNK, max_size=8).map(b"\n".join), st.sampled_from([None, *LINES]), st.integers(0, 100))
def test_junk_alone_is_read_the_same_however_it_is_cut(data, format, cut):
    assert read(data, format, [cut]).samples == read(data, format).samples


@formats
@pytest.mark.parametrize("piece", [300_000, 10_000_000])
def test_a_line_that_is_too_long(format, piece):
    data = HEADERS[format] + line(format, 0) + b"x" * (2 * MAX_LINE_BYTES) + b"\n" + line(format, 1) + b"bad"
    found, first = read(data, format, range(0, len(data), piece)), 3 if HEADERS[format] else 2
    assert found.samples == [sample(0), sample(1)]
    assert f"input line {first}: longer than 1,048,576 bytes" in found.messages
    assert sorted(message.split(":")[0] for message in found.messages) == [f"input line {first + n}" for n in (0, 2)]


@pytest.mark.parametrize(("extra", "rejected"), [(0, {}), (1, {"line_too_long": 1})])
def test_the_limit_on_a_line_is_exact(extra, rejected):
    assert read(b"a 1 5\n" + b"a 1 5".ljust(MAX_LINE_BYTES + extra) + b"\n").rejected == rejected


@formats
def test_bad_lines_are_handled_in_bulk(format):
    batches = list(decode(HEADERS[format] + (line(format, 0) + b'"junk\n' + b"a b c\n") * 20_000, format))
    assert sum(each.size for samples in batches for each in samples.rejections) == 40_000
    assert len(batches) + sum(len(samples.rejections) for samples in batches) < 15


def test_streams_that_are_decoded_together_keep_their_own_places():
    reader, streams = LineReader("graphite", FieldOptions(), RowClock()), [Stream("one"), Stream("two")]
    for stream, data in zip(streams * 2, [b"a 1 5\na ", b"bad\nb 3", b"2 6\nbad\n", b" 7\n"], strict=True):
        reader.feed(stream, data)
    found = Read(reader.flush())
    assert found.samples == [("a", 5, 1), ("a", 6, 2), ("b", 7, 3)]
    assert [message.split(":")[0] for message in found.messages] == ["one line 3", "two line 1"]


@pytest.mark.parametrize(
    ("data", "advice"),
    [("cpu\n1\n".encode("utf-16"), "--encoding utf-16"), (gzip.compress(b"1\n", mtime=0), "zcat")],
    ids=["16", "gz"],
)
def test_a_stream_that_is_not_utf8_text_says_what_to_do(data, advice):
    found = read(data)
    assert not found.samples
    assert advice in found.messages[0]
