"""Looks at a file's rows before it is read: all of a small file, and the head and samples of a large one."""

from collections.abc import Iterator
from copy import deepcopy
from itertools import chain, islice
from pathlib import Path

from streamod.formats.clocks import RowClock
from streamod.formats.reader import Stream
from streamod.formats.table.preview import Preview
from streamod.sources.text import TextSourceSettings

_WHOLE_BLOCKS = 2  # a file of more is sampled
_FIRST_BYTES = 1 << 16  # which show whether the format has fields at all
_HEAD_BYTES = 1 << 19
_SAMPLES, _SAMPLE_BYTES = 32, 1 << 15
BRIEF_BYTES = _HEAD_BYTES + _SAMPLES * _SAMPLE_BYTES  # a brief preview samples any larger file


def preview_text(
    path: Path, stream: Stream, blocks: Iterator[bytes], settings: TextSourceSettings, is_brief: bool = False
) -> tuple[Preview, Iterator[bytes]]:
    """The preview, and all the blocks once more."""
    head: list[bytes] = []
    try:
        head.extend(islice(blocks, 2 if is_brief else _WHOLE_BLOCKS + 1))
    except Exception as error:  # the lines before the damage are read first
        blocks = _raising(error)
    is_whole = len(head) <= 1 and sum(map(len, head)) <= BRIEF_BYTES if is_brief else len(head) <= _WHOLE_BLOCKS
    preview = Preview(is_complete=is_whole)
    reader, stream = settings.with_preview(preview).reader(RowClock()), deepcopy(stream)
    text = b"".join(head) if preview.is_complete else _sampled(path, head[0]) or head[0]
    reader.feed(stream, text[:_FIRST_BYTES])
    list(reader.flush())
    if not stream.failure and (preview.tables or stream.decoder is None or stream.decoder.has_header):
        reader.feed(stream, text[_FIRST_BYTES:])
        if preview.is_complete:
            reader.end(stream)
        list(reader.flush())
    preview.is_open = False
    return preview, chain((head.pop(0) for _ in range(len(head))), blocks)


def _raising(error: Exception) -> Iterator[bytes]:
    yield from ()
    raise error


def _sampled(path: Path, first: bytes) -> bytes:
    """Whole lines from all through the file, if its bytes are the text itself and can be read twice."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        head, size = first[: first.rfind(b"\n", 0, _HEAD_BYTES) + 1], path.stat().st_size
        if not head or (at := file.read(len(head) + 3).find(head)) < 0:
            return b""
        parts, start = [head], at + len(head)
        stride = (size - start) / _SAMPLES
        length = int(min(_SAMPLE_BYTES, stride))
        for number in range(1, _SAMPLES + 1):
            file.seek(start + int(number * stride) - length)
            data = file.read(length)
            parts.append(data[data.find(b"\n") + 1 : data.rfind(b"\n") + 1])
    return b"".join(parts)
