import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from streamod.formats.base import count_lines
from streamod.jit.compile import scanning_kernel
from streamod.jit.words_kernel import digits, next_of

TEXTS = st.lists(st.sampled_from(list(b'\0\t\n !"#,/0159:a\x7f\x80\xa2\xb0\xff')) | st.just(ord("7")), max_size=40)


@scanning_kernel
def scans(text, at, end):
    return next_of(text, at, ord(" "), ord('"'), ord(",")), digits(text, at, end, 0)


@given(TEXTS.map(bytes), st.data())
def test_a_scan_by_words_stops_where_one_by_bytes_does(text, data):
    at = data.draw(st.integers(0, len(text)))
    end = data.draw(st.integers(at, min(at + 18, len(text))))
    stop = next((place for place in range(at, len(text)) if text[place] < 32 or text[place] in b'",'), len(text))
    after = end - len(text[at:end].lstrip(b"0123456789"))
    assert scans(np.frombuffer(text, np.uint8), at, end) == (stop, (after, int(text[at:after] or 0)))


@given(st.binary(), st.integers(0, 600))
def test_lines_are_counted(text, empty_lines):
    text += b"\n" * empty_lines + text
    assert count_lines(text) == text.count(b"\n")
