"""A sender that closes in the middle of a line gives no sample from it."""

import socket

import pytest

from tests.support.collector import running


@pytest.fixture(params=["tcp", "unix"])
def source(request, tmp_path):
    is_tcp = request.param == "tcp"
    with running(type=request.param, **{"listen": 0} if is_tcp else {"path": tmp_path / "s"}) as feed:

        def send(data):
            with socket.socket(socket.AF_INET if is_tcp else socket.AF_UNIX) as connection:
                connection.connect(("127.0.0.1", int(feed.url.split(":")[1])) if is_tcp else feed.url)
                connection.sendall(data)

        feed.send = send
        yield feed


def values(read):
    return [value for _, _, value in read.samples]


@pytest.mark.parametrize("data", [b"cpu value=12345\ncpu value=12", b"cpu\n12345\n12", b"cpu 12345 -1\ncpu 12"])
def test_a_cut_line_is_counted(source, data):
    source.send(data)
    assert values(source.wait_for(1, cut_short=1)) == [12345]


def test_the_only_line_may_lack_its_end(source):
    source.send(b"cpu value=12")
    read = source.wait_for(1)
    assert (values(read), read.rejected) == ([12], {})


@pytest.mark.parametrize("source", ["unix"], indirect=True)
def test_a_packet_that_is_shorter_than_its_length_is_cut_even_if_it_is_the_only_one(source):
    source.send((15).to_bytes(4, "little") + b"cpu value=12")
    assert values(source.wait_for(cut_short=1)) == []
