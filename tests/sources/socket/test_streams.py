import json
import signal
import socket
import struct
from itertools import pairwise

import numpy as np
import pytest
from datadog import DogStatsd

from streamod.core.errors import StreamodError
from streamod.core.settings import parse_address
from streamod.sources.socket import tcp as connections
from streamod.sources.socket import udp
from tests.support.collector import running
from tests.support.programs import eventually, streamod
from tests.support.replay import START

DETECTORS = [{"type": "zscore"}]
SINKS = [{"type": "stdout"}, {"type": "prometheus", "listen": 0}]
LINES = {
    "csv": "{time},cpu,{host},{value}\n",
    "jsonl": '{{"time": {time}, "name": "cpu", "host": "{host}", "value": {value}}}\n',
    "graphite": "cpu;host={host} {value} {time}\n",
}


def text_of(format, turns=300):
    values = np.random.default_rng(3).standard_t(3, (turns, 2)).round(3)
    lines = [
        LINES[format].format(time=START + turn, host=host, value=value)
        for turn, row in enumerate(values)
        for host, value in zip(("zürich", "東京"), row, strict=True)
    ]
    lines.insert(100, "{oops\n")
    return (("time,name,host,value\n" if format == "csv" else "") + "".join(lines)).encode()


def pieces(data):
    cuts = np.sort(np.random.default_rng(4).integers(0, len(data), 400))
    return [data[start:end] for start, end in pairwise([0, *cuts, len(data)])]


def listening(serve, **source):
    return serve({"sources": [source], "detectors": DETECTORS, "sinks": SINKS})


def wait_for_samples(run, count):
    run.wait_until(lambda: run.metric("streamod_samples_total") == count)


@pytest.mark.parametrize("format", LINES)
def test_a_file_stdin_and_tcp_give_the_same_alerts_wherever_the_bytes_are_cut(serve, tmp_path, format):
    data = text_of(format)
    (tmp_path / "input").write_bytes(data)
    expected = streamod("run", "--detector", "zscore", tmp_path / "input").alerts
    assert len(expected) > 4

    piped, served = listening(serve, type="stdin"), listening(serve, type="tcp", listen=0)
    with socket.create_connection(served.address("tcp ")) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for piece in pieces(data):
            piped.write(piece)
            connection.sendall(piece)
    piped.popen.stdin.close()
    wait_for_samples(served, 600)
    assert (piped.wait(), served.stop()) == (0, 0)
    assert piped.alerts == served.alerts == expected
    assert f"stdin line {101 + (format == 'csv')}: " in piped.log


def test_the_half_lines_of_many_senders_do_not_mix(serve):
    run = listening(serve, type="tcp", listen=0)
    senders = [socket.create_connection(run.address("tcp ")) for _ in range(100)]
    for half in ("sender_{} 1", "2 {}\n"):
        for index, sender in enumerate(senders):
            sender.sendall(half.format(index).encode())
    wait_for_samples(run, 100)
    assert (run.metric("streamod_series"), run.metric("streamod_rejected_total")) == (100, None)
    for sender in senders:
        sender.close()


def test_a_line_cut_off_by_a_reset_is_no_sample(serve):
    run = listening(serve, type="tcp", listen=0, format="graphite")
    with socket.create_connection(run.address("tcp ")) as sender:
        sender.sendall(b"cpu 100 1\ncpu 10")
        wait_for_samples(run, 1)
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    run.wait_until(lambda: run.metric("streamod_rejected_total", reason="cut_short") == 1)
    assert run.metric("streamod_samples_total") == 1


def test_each_connection_may_have_its_own_format_and_header(serve):
    run = listening(serve, type="tcp", listen=0)
    for text in (b"a,b\n1,2\n", b"c;d\n1,5;2\n", b'{"e": 1}', b"f 1 1\n"):
        with socket.create_connection(run.address("tcp ")) as sender:
            sender.sendall(text)
    wait_for_samples(run, 6)
    assert run.metric("streamod_series") == 6


def test_udp_datagrams_need_no_line_end(serve):
    run = listening(serve, type="udp", listen=0)
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for datagram in (b"a 1 1", b"b 1 1\nc 1 1\n", b"", b"\xff\xfe", b"d 1 1"):
            sender.sendto(datagram, run.address("udp "))
    wait_for_samples(run, 4)
    assert run.metric("streamod_rejected_total") == 1


def test_what_udp_loses_is_counted(serve):
    run, sent = listening(serve, type="udp", listen=0), 5000
    run.popen.send_signal(signal.SIGSTOP)
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for time in range(sent):
            sender.sendto(b"cpu 1 %d" % time + b" " * 8000, run.address("udp "))
    run.popen.send_signal(signal.SIGCONT)
    lost = run.wait_until(lambda: run.metric("streamod_rejected_total", reason="overload"))
    wait_for_samples(run, sent - lost)


def test_an_endless_line_and_deep_nesting_are_refused_while_the_connection_goes_on(serve):
    run = listening(serve, type="tcp", listen=0, format="jsonl")
    with socket.create_connection(run.address("tcp ")) as sender:
        sender.sendall(b"x" * 20_000_000 + b"\n" + b'{"a":' * 100_000 + b'\n{"cpu": 1}\n')
        sender.sendall(json.dumps({"cpu": 1} | {f"label{index}": "x" for index in range(101)}).encode() + b"\n")
    wait_for_samples(run, 1)
    reasons = ("line_too_long", "too_deep", "label_limit")
    run.wait_until(lambda: [run.metric("streamod_rejected_total", reason=each) for each in reasons] == [1, 1, 1])


def test_a_unix_socket_replaces_an_abandoned_one_but_not_one_in_use(serve, write_config, tmp_path):
    path = tmp_path / "s"
    with socket.socket(socket.AF_UNIX) as abandoned:
        abandoned.bind(str(path))
    run = listening(serve, type="unix", path="s")
    second = streamod("run", "--config", tmp_path / "config.yaml")
    assert (second.returncode, "already in use" in second.stderr) == (1, True)
    with socket.socket(socket.AF_UNIX) as sender:
        sender.connect(str(path))
        sender.sendall(text_of("graphite"))
    wait_for_samples(run, 600)
    assert (run.stop(), path.exists()) == (0, False)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_drains_what_has_arrived(serve, tmp_path, number):
    sinks = [{"type": "scores", "path": "scores.csv"}]
    run = serve({"sources": [{"type": "tcp", "listen": 0}], "detectors": DETECTORS, "sinks": sinks})
    with socket.create_connection(run.address("tcp ")) as sender:
        sender.sendall(text_of("graphite"))
        assert run.stop(number) == 0
    assert len((tmp_path / "scores.csv").read_text().splitlines()) == 601


def test_unfinished_lines_of_all_senders_together_are_bounded(monkeypatch):
    monkeypatch.setattr(connections, "MAX_UNFINISHED_BYTES", 30_000)
    with running(type="tcp", listen=0) as feed:
        address = parse_address(feed.url)
        with socket.create_connection(address) as one, socket.create_connection(address) as other:
            for sender in (one, other):
                sender.sendall(b"cpu 1 1\n" + b"x" * 20_000)
            feed.wait_for(2, line_too_long=1)
            for sender in (one, other):
                sender.sendall(b" 2 2\ncpu 3 3\n")
            assert sorted(value for _, _, value in feed.wait_for(5).samples) == [1, 1, 2, 3, 3]


BACKLOG = [b"cpu 1 1" + b" " * 1000 + b"\n"] * 40


@pytest.mark.parametrize("kind", ["tcp", "udp"])
def test_no_time_passes_while_a_backlog_is_read(monkeypatch, kind):
    monkeypatch.setattr(udp, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(connections, "_READ_BYTES", 8000)
    monkeypatch.setattr(connections, "_BACKLOG_BYTES", 4000)

    def send(feed):
        with socket.socket(type=socket.SOCK_STREAM if kind == "tcp" else socket.SOCK_DGRAM) as sender:
            sender.connect(parse_address(feed.url))
            for line in BACKLOG:
                sender.sendall(line)

    with running(first=send, type=kind, listen=0, format="graphite") as feed:
        feed.wait_for(len(BACKLOG))
        assert eventually(lambda: feed.ticks)[0] == len(feed.batches) > 1


def test_a_backlog_that_never_ends_does_not_stop_time(monkeypatch):
    monkeypatch.setattr(connections, "_READ_BYTES", 8000)
    monkeypatch.setattr(connections, "_BACKLOG_BYTES", 4000)
    monkeypatch.setattr(connections, "LONGEST_BACKLOG", 0)

    def send(feed):
        with socket.create_connection(parse_address(feed.url)) as sender:
            sender.sendall(b"".join(BACKLOG))

    with running(first=send, type="tcp", listen=0, format="graphite") as feed:
        feed.wait_for(len(BACKLOG))
        assert feed.ticks[0] < len(feed.batches)


@pytest.mark.parametrize(
    ("scheme", "keys"), [("", {}), ("", {"datagrams": True}), ("unixgram://", {"datagrams": True})]
)
def test_a_dogstatsd_client_on_a_unix_socket(tmp_path, monkeypatch, scheme, keys):
    monkeypatch.setattr(connections, "_READ_BYTES", 7)
    path, names = tmp_path / "s", ["a", "b" * 40, "c" * 300, "d" * 2600]
    with running(type="unix", path=path, **keys) as feed:
        client = DogStatsd(socket_path=f"{scheme}{path}", disable_telemetry=True, origin_detection_enabled=False)
        for name in names:
            client.gauge(name, 2)
        assert [(name, value) for name, _, value in feed.wait_for(4).samples] == [(name, 2) for name in names]
        client.close_socket()
    assert (feed.read.rejected, path.exists()) == ({}, False)


def test_a_datagram_that_does_not_fit_is_rejected_whole(tmp_path):
    path = tmp_path / "s"
    with (
        running(type="unix", path=path, datagrams=True) as feed,
        socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as to,
    ):
        for datagram in (b"a 1 1234567\n" * 6000, b"b 1 1"):
            to.sendto(datagram, str(path))
        assert feed.wait_for(1, line_too_long=1).samples == [("b", 1, 1)]


def test_another_programs_datagram_socket_is_left_alone(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
        other.bind(str(tmp_path / "s"))
        with pytest.raises(StreamodError, match="already in use"), running(type="unix", path=tmp_path / "s"):
            pass
