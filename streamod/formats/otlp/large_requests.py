"""Keeps the memory that a large OTLP request takes within a few times its size.

Parsed whole, JSON takes 25 times its size, and a protobuf message takes about 80 bytes even if it was sent in two.
"""

import re
from collections.abc import Iterator
from functools import cache

import numpy as np
from google.protobuf.descriptor import Descriptor
from google.protobuf.wrappers_pb2 import BytesValue
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest

from streamod.core.arrays import Indices
from streamod.core.errors import InputError, TooLargeError
from streamod.formats.otlp.decoder import MAX_REQUEST_BYTES, parse_request
from streamod.formats.otlp.nesting_kernel import DEEPEST, count_messages, end_of_run
from streamod.formats.points.protobuf_kernel import NESTED

PIECE_BYTES = 1 << 19  # so much is parsed at once
LEAST_MESSAGE_BYTES = 6  # on average; exporters' messages take 10 to 30
_KEY = re.compile(rb'\s*"(\w+)"\s*:\s*(?=[\[{])')
_OBJECT, _LIST = re.compile(rb"\s*\{(.*)\}\s*", re.DOTALL), re.compile(rb"\s*\[(.*)\]\s*", re.DOTALL)
_Path = tuple[tuple[str, bool], ...]  # the fields that lead to a message, and whether each is a list


def parse_within_memory(body: bytes, is_json: bool) -> ExportMetricsServiceRequest:
    if not PIECE_BYTES < len(body) <= MAX_REQUEST_BYTES:
        return parse_request(body, is_json)
    most = (len(body) + PIECE_BYTES) // LEAST_MESSAGE_BYTES
    if is_json:
        body = _as_protobuf(memoryview(body), ExportMetricsServiceRequest.DESCRIPTOR, ())
    if count_messages(np.frombuffer(body, np.uint8), _schema()) > most:
        raise TooLargeError(f"the request holds over {most:,} messages, most of them empty; send smaller batches")
    return parse_request(body, is_json=False)


def _as_protobuf(text: memoryview, kind: Descriptor, path: _Path) -> bytes:
    """Converts a JSON object a few members at a time. Protobuf merges messages that are written one after another."""
    if len(path) > DEEPEST:
        raise InputError("the body is not an OTLP metrics request: it is nested too deep")
    parts = []
    for members in _runs(text, _OBJECT):
        if len(members) <= PIECE_BYTES or not (key := _KEY.match(members)):
            parts.append(_convert(bytes(members), path))
            continue
        name, value = key[1].decode(), members[key.end() :]
        if field := kind.fields_by_camelcase_name.get(name) or kind.fields_by_name.get(name):  # others are ignored
            is_list = value[0] == ord("[")
            for items in _runs(value, _LIST) if is_list else [value]:
                if len(items) > PIECE_BYTES and field.message_type:
                    inner = _as_protobuf(items, field.message_type, (*path, (field.name, is_list)))
                    sized = BytesValue(value=inner).SerializeToString()[1:] or b"\0"  # less its own key
                    parts += [bytes([field.number << 3 | NESTED]), sized]
                else:
                    parts.append(_convert(_member(name, is_list, bytes(items)), path))
    return b"".join(parts)


def _runs(text: memoryview, brackets: re.Pattern[bytes]) -> Iterator[memoryview]:
    """What stands between the brackets, cut at commas. A run that is longer than a piece is one value."""
    if not (found := brackets.fullmatch(text)):
        raise InputError("the body is not an OTLP metrics request: an object or a list is broken")
    inside, start = text[slice(*found.span(1))], 0
    while start < len(inside):
        end = end_of_run(np.frombuffer(inside, np.uint8), start, PIECE_BYTES)
        yield inside[start:end]
        start = end + 1


def _convert(members: bytes, path: _Path) -> bytes:
    """Reads members as the only content of a request, so that they are checked as in a small one."""
    for name, is_list in reversed(path):
        members = _member(name, is_list, b"{%b}" % members)
    message = parse_request(b"{%b}" % members, is_json=True)
    for name, is_list in path:
        message = getattr(message, name)[0] if is_list else getattr(message, name)
    return message.SerializeToString()


def _member(name: str, is_list: bool, value: bytes) -> bytes:
    return (b'"%b":[%b]' if is_list else b'"%b":%b') % (name.encode(), value)


@cache
def _schema() -> Indices:
    kinds, nested = [ExportMetricsServiceRequest.DESCRIPTOR], []
    for row, kind in enumerate(kinds):  # which grows meanwhile
        for field in kind.fields:
            if inner := field.message_type:
                kinds += [] if inner in kinds else [inner]
                nested.append((row, field.number, kinds.index(inner)))
    rows, numbers, types = np.array(nested).T
    schema = np.zeros((len(kinds), numbers.max() + 1), np.int64)
    schema[rows, numbers] = types
    return schema
