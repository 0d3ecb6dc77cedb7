"""Large and stalled requests take bounded memory, and hold up no other sender."""

import gzip
import json
import socket
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest

from streamod.core.errors import InputError, TooLargeError
from streamod.formats.otlp import large_requests as otlp_large
from streamod.formats.otlp.decoder import parse_request
from streamod.net import bodies
from streamod.sources.http import lines as http
from streamod.sources.http import queue, receiver
from tests.support.collector import running
from tests.support.programs import eventually, fetch
from tests.support.replay import START

LINE = f"cpu 1.5 {START}\n".encode()
JSON = {"Content-Type": "application/json"}
DENSE = {
    "list": (b"[", b'{"v":1},', b'{"v":1}]'),
    "telegraf": (b'{"metrics":[', b'{"name":"a","fields":{"v":1}},', b'{"name":"a","fields":{"v":1}}]}'),
    "jsonl": (b"", b'{"v":1}\n', b'{"v":1}'),
    "csv": (b"v\n", b"1\n", b"1"),
    "graphite": (b"", b"a 1 -1\n", b"a 1 -1"),
    "influx": (b"", b"a v=1\n", b"a v=1"),
    "logfmt": (b"", b"a=1 b=x\n", b"a=1 b=x"),
}


def count(feed):
    return sum(len(samples.times) for samples in feed.batches)


@pytest.mark.parametrize("format", DENSE)
def test_a_dense_body_is_decoded_no_faster_than_it_is_scored_and_others_are_served(monkeypatch, format):
    monkeypatch.setattr(http, "PIECE_BYTES", 1 << 13)
    monkeypatch.setattr(bodies, "LARGE_BYTES", 1 << 15)
    monkeypatch.setattr(bodies, "MAX_UNPACKED_BYTES", 1 << 20)
    for module in (queue, receiver):
        monkeypatch.setattr(module, "BATCH_BYTES", 1 << 15)
    head, record, tail = DENSE[format]
    repeats, packed = 1_000_000 // len(record), JSON | {"Content-Encoding": "gzip"}
    with running(type="http", listen=0) as feed, ThreadPoolExecutor() as pool, ExitStack() as last:
        for body in (LINE, head + record + tail):  # compiles
            assert fetch(feed.url, body, JSON)[0] == 204
        eventually(lambda: count(feed) == 3)
        feed.flowing.clear()
        last.callback(feed.flowing.set)
        last.callback(tracemalloc.stop)
        body = gzip.compress(head + record * repeats + tail, 1)
        tracemalloc.start()
        large = pool.submit(fetch, feed.url, body, packed)
        eventually(lambda: feed.held)
        assert [fetch(feed.url, LINE)[0] for _ in range(20)] == [204] * 20
        assert (tracemalloc.get_traced_memory()[1] < 5_000_000, large.done()) == (True, False)
        last.close()
        assert large.result()[0] == 204
        eventually(lambda: count(feed) == 3 + 20 + repeats + 1)


@pytest.mark.parametrize(("uploads", "size"), [(8, 1 << 17), (80, 1 << 14)])
def test_stalled_uploads_give_way_to_requests_that_move(monkeypatch, uploads, size):
    monkeypatch.setattr(bodies, "MAX_ARRIVING_BYTES", 1 << 20)
    with running(type="http", listen=0) as feed, ExitStack() as stalled:
        for _ in range(uploads):
            connection = stalled.enter_context(socket.create_connection(feed.source._server.address))
            with suppress(ConnectionError):
                connection.sendall(b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 999999\r\n\r\n" + b"x" * size)
        eventually(lambda: feed.source._bodies._arriving == 1 << 20)
        assert [fetch(feed.url, LINE * lines)[0] for lines in (1, 20_000)] == [204, 204]
        feed.wait_for(20_001, overload=1)


def otlp_json(points, indent=None):
    attributes = [{"key": 'a,"]}\\', "value": {"arrayValue": {"values": [{"intValue": str(n)} for n in range(40)]}}}]
    metrics = [
        {"gauge": {"dataPoints": points}, "name": "late name", "future": [{"x": [n]} for n in range(99)]},
        {"name": "h", "histogram": {"data_points": [{"explicitBounds": list(range(200)), "count": "3"}]}},
    ]
    resource = {"resource": {"attributes": attributes}, "scopeMetrics": [{"metrics": metrics}]}
    return json.dumps({"resourceMetrics": [resource, resource]}, indent=indent).encode()


POINTS = [{"timeUnixNano": str(n * 10**9), "asDouble": n / 3} for n in range(1, 50)]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("piece", [40, 300, 2000])
def test_otlp_json_in_pieces_is_the_same_request(monkeypatch, piece, indent):
    monkeypatch.setattr(otlp_large, "PIECE_BYTES", piece)
    body = otlp_json(POINTS, indent)
    assert otlp_large.parse_within_memory(body, True) == parse_request(body, True)
    for broken in (body[:-2], body[: len(body) // 2], body.replace(b'"asDouble": 1.0', b'"asDouble": 1.0.')):
        with pytest.raises(InputError):
            otlp_large.parse_within_memory(broken, True)


@pytest.mark.parametrize("is_json", [False, True])
def test_a_flood_of_empty_otlp_messages_is_refused_before_it_is_built(monkeypatch, is_json):
    monkeypatch.setattr(otlp_large, "PIECE_BYTES", 1000)
    usual, flood = (
        body if is_json else parse_request(body, True).SerializeToString()
        for body in (otlp_json(POINTS), otlp_json([{}] * 9999))
    )
    assert otlp_large.parse_within_memory(usual, is_json) == parse_request(usual, is_json)
    with pytest.raises(TooLargeError, match="most of them empty"):
        otlp_large.parse_within_memory(flood, is_json)
