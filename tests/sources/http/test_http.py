"""The `http` source, and through it what all HTTP listeners share."""

import gzip
import json
import socket
import ssl
import urllib.request
import zlib
from base64 import b64encode

import cramjam
import pytest
import trustme

from streamod.config.load import parse_config
from streamod.core.errors import ConfigError
from streamod.net import bodies, server
from streamod.sources.http import queue, receiver
from tests.support.collector import running
from tests.support.programs import eventually, fetch
from tests.support.replay import START

LINE = f"cpu 1.5 {START}\n".encode()
SAMPLE = ("cpu", START, 1.5)


@pytest.fixture
def http():
    with running(type="http", listen=0) as feed:
        yield feed


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [
        ("identity", bytes),
        ("gzip", gzip.compress),
        ("GZIP", lambda data: gzip.compress(data[:5]) + gzip.compress(data[5:])),
        ("deflate", zlib.compress),
        ("zstd", cramjam.zstd.compress),
        ("snappy", cramjam.snappy.compress_raw),
    ],
)
def test_packed_bodies(http, encoding, pack):
    assert fetch(f"{http.url}telegraf", bytes(pack(LINE)), {"Content-Encoding": encoding})[0] == 204
    assert http.wait_for(1).samples == [SAMPLE]


def test_each_request_has_its_own_format_and_header(http):
    assert fetch(http.url, f"time,cpu\n{START},1.5".encode())[0] == 204
    assert fetch(http.url, f"mem,time\n7,{START}\n".encode())[0] == 204
    records = json.dumps([{"ts": START, "a": 1}, {"ts": START, "b": 2}], indent=1).encode()
    assert fetch(http.url, records, {"Content-Type": "application/json"})[0] == 204
    assert http.wait_for(4).samples == [SAMPLE, ("mem", START, 7), ("a", START, 1), ("b", START, 2)]


def test_it_answers_as_influxdb_does(http):
    assert fetch(f"{http.url}query", b"q=CREATE+DATABASE+telegraf") == (200, '{"results": [{"statement_id": 0}]}')
    assert fetch(f"{http.url}ping")[0] == 204
    stamps = {"write?db=telegraf": START * 10**9, "write?precision=m": START // 60, "api/v2/write?precision=s": START}
    for path, stamp in stamps.items():
        body = gzip.compress(f"cpu value=1.5 {stamp}".encode())
        assert fetch(http.url + path, body, {"Content-Encoding": "gzip"})[0] == 204
    assert fetch(f"{http.url}write?precision=weeks", b"cpu value=1 1")[0] == 400
    assert http.wait_for(3).samples == [SAMPLE] * 3


def test_a_bad_line_gets_400_and_the_good_ones_are_kept(http):
    status, reply = fetch(http.url, LINE + b"one two three four\n")
    assert (status, "line 2" in json.loads(reply)["error"]) == (400, True)
    assert fetch(http.url, f"cpu nan {START}".encode())[0] == 204
    assert http.wait_for(1, malformed=1, missing_value=1).samples == [SAMPLE]


def test_a_list_in_a_record_is_no_fault_of_the_sender(http):
    assert fetch(http.url, json.dumps({"ts": START, "cpu": 1.5, "cores": [1, 2]}).encode())[0] == 204
    assert http.wait_for(1, list=1).samples == [SAMPLE]


def test_unreadable_bodies_are_refused_and_counted(http, monkeypatch):
    monkeypatch.setattr(bodies, "MAX_BODY_BYTES", 1 << 20)
    zeros = bytes(bodies.MAX_UNPACKED_BYTES + 1)
    for encoding, body, status in [
        ("gzip", gzip.compress(zeros, 1), 413),
        ("zstd", bytes(cramjam.zstd.compress(zeros)), 413),
        ("snappy", b"\xff\xff\xff\xff\x07", 413),
        ("identity", zeros[: 1 + (1 << 20)], 413),
        ("identity", iter([zeros[: 1 << 20], b"chunked, with no length"]), 413),
        ("gzip", gzip.compress(LINE)[:-5], 400),
        ("snappy", LINE, 400),
        ("br", LINE, 415),
    ]:
        assert fetch(http.url, body, {"Content-Encoding": encoding})[0] == status
    assert fetch(http.url, LINE)[0] == 204
    assert http.wait_for(1, too_large=5, malformed=2, unsupported=1).samples == [SAMPLE]


def test_broken_http_leaves_it_serving_and_logs_no_traceback(http, caplog):
    address = "127.0.0.1", int(http.url.split(":")[2].strip("/"))
    for request in (b"\x16\x03\x01 not http\r\n\r\n", b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 99\r\n\r\ncpu 1"):
        with socket.create_connection(address) as connection:
            connection.sendall(request)
            connection.shutdown(socket.SHUT_WR)
            connection.recv(1000)
    assert fetch(http.url, LINE)[0] == 204
    assert http.wait_for(1).samples == [SAMPLE]
    assert not caplog.records


def test_overload_is_503_and_nothing_that_was_acknowledged_is_lost(monkeypatch):
    monkeypatch.setattr(queue, "QUEUE_BYTES", 10_000)
    monkeypatch.setattr(receiver, "QUEUE_TIMEOUT_SECONDS", 0.05)
    with running(type="http", listen=0) as feed:
        feed.flowing.clear()
        statuses = [fetch(feed.url, f"cpu {n} {START}".encode())[0] for n in range(12)]
    assert set(statuses) == {204, 503}
    assert [value for _, _, value in feed.read.samples] == [n for n, status in enumerate(statuses) if status == 204]
    assert feed.read.rejected == {"overload": statuses.count(503)}


def test_connections_past_the_limit_are_closed(http, monkeypatch):
    monkeypatch.setattr(server, "MAX_CONNECTIONS", 1)
    with socket.create_connection(("127.0.0.1", int(http.url.split(":")[2].strip("/")))) as first:
        first.sendall(b"GET /ping HTTP/1.1\r\nHost: x\r\n\r\n")
        assert b"204" in first.recv(1000)
        assert fetch(http.url, LINE)[0] is None
    eventually(lambda: fetch(http.url, LINE)[0] == 204)


def test_a_token_is_demanded():
    with running(type="http", listen=0, token="s3cret") as feed:
        for wrong in ("", "Bearer", "Bearer s3cre", "Basic !", "Basic é", "Bearer é", "s3cret"):
            assert fetch(feed.url, b"intruder 1 1", {"Authorization": wrong})[0] == 401
        for right in ("Bearer s3cret", "Token s3cret", f"Basic {b64encode(b'anyone:s3cret').decode()}"):
            assert fetch(feed.url, LINE, {"Authorization": right})[0] == 204
        assert feed.wait_for(3, unauthorized=7).samples == [SAMPLE] * 3


def test_tls_and_token_on_a_source_and_on_the_metrics(serve, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    authority.configure_trust(context)
    guarded = {"listen": 0, "tls_cert": "server.pem", "token": "s3cret"}
    process = serve({"sources": [{"type": "http", **guarded}], "sinks": [{"type": "prometheus", **guarded}]})
    source, sink = ("https://{}:{}".format(*process.address(f"{what} at https://")) for what in ("lines", "metrics"))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))
    with pytest.raises(urllib.error.HTTPError, match="401"):
        opener.open(f"{sink}/metrics")
    assert opener.open(f"{sink}/-/healthy").status == 200
    opener.addheaders = [("Authorization", "Bearer s3cret")]
    assert fetch(source.replace("https", "http"), LINE)[0] is None
    assert opener.open(source, LINE).status == 204
    process.wait_until(lambda: b'samples_total{source="http"} 1' in opener.open(f"{sink}/metrics").read())
    assert process.stop() == 0
    assert "s3cret" not in process.log


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"token": " "}, "is empty"),
        ({"tls_key": "key.pem"}, "needs 'tls_cert'"),
        ({"tls_cert": "absent.pem"}, "absent.pem: No such file"),
        ({"tls_cert": __file__}, "not a PEM certificate"),
    ],
)
def test_mistakes_in_the_settings(keys, message):
    with pytest.raises(ConfigError, match=message):
        parse_config({"sources": [{"type": "http", "listen": 0, **keys}]})
