import gzip
import ssl
import subprocess
import traceback
from contextlib import ExitStack, closing

import pytest
from pydantic import ValidationError

from streamod.net.client import ClientSettings, HttpClient, HttpError
from streamod.net.url import parse_secret_url, parse_url
from tests.support.programs import eventually, free_port, program
from tests.support.receiver import Receiver


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def client(opened):
    return lambda limit=1 << 20, **keys: opened(closing(HttpClient(ClientSettings(**keys), limit)))


@pytest.mark.parametrize(
    ("keys", "user", "header", "value"),
    [
        ({"bearer_token": "abc\n"}, "", "Authorization", "Bearer abc"),
        ({"basic_auth": {"username": "me", "password": 1234}}, "", "Authorization", "Basic bWU6MTIzNA=="),
        ({}, "me:1234@", "Authorization", "Basic bWU6MTIzNA=="),
        ({"bearer_token": "abc"}, "me:1234@", "Authorization", "Bearer abc"),
        ({"headers": {"x-scope-orgid": "team"}}, "", "X-Scope-OrgID", "team"),
    ],
)
def test_credentials_are_sent(opened, client, keys, user, header, value):
    server = opened(Receiver(lambda request: (200, {}, b"hello")))
    url = parse_url(server.url.replace("//", f"//{user}") + "/base/?a=1") / "query"
    assert client(**keys).get(url, {"b": "x y"}).body == b"hello"
    assert server.requests[0].headers.get_all(header) == [value]
    assert server.requests[0].path == "/base/query?a=1&b=x+y"


def test_a_redirect_is_followed_only_within_the_server(opened, client):
    other = opened(Receiver())
    moves = {"/old": "/new", "/away": other.url, "/loop": "/loop"}
    server = opened(Receiver(lambda request: (302, {"Location": to}, b"") if (to := moves.get(request.path)) else 200))
    http, url = client(bearer_token="abc"), parse_url(server.url)
    http.post(url / "old", b"data")
    assert (server.requests[-1].body, server.requests[-1].headers["Authorization"]) == (b"data", "Bearer abc")
    with pytest.raises(HttpError, match=f"redirects to {other.url};"):
        http.post(url / "away", b"data")
    with pytest.raises(HttpError, match="more than 5 redirects"):
        http.get(url / "loop")
    assert not other.requests


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda request: (404, {}, f"{request.path} {request.headers['X-Key']} SECRET5".encode()), "HTTP 404"),
        (lambda request: (302, {"Location": f"http://127.0.0.1:1{request.path}"}, b""), "redirects"),
        (lambda request: (200, {"Content-Length": 9}, b""), "cut short"),
        (lambda request: (200, {"Content-Length": "SECRET"}, b""), "not valid HTTP"),
        (lambda request: (200, {"Content-Encoding": "gzip"}, gzip.compress(bytes(8 << 20))), "larger than 1,048,576"),
        (lambda request: None, "no answer within 50ms"),
        (None, "connection refused"),
    ],
)
def test_an_error_names_its_cause_and_no_secret(opened, client, answer, cause):
    origin = opened(Receiver(answer)).url if answer else f"http://127.0.0.1:{free_port()}"
    url = parse_secret_url(origin.replace("//", "//me:SECRET1@") + "/SECRET2?key=SECRET3")
    keys = {"headers": {"X-Key": "SECRET4"}, "bearer_token": "SECRET5", "timeout": "50ms" if "50ms" in cause else "1m"}
    with pytest.raises(HttpError, match=cause) as raised:
        client(**keys).get(url)
    settings = ClientSettings(**keys, proxy_url="http://me:SECRET6@127.0.0.1:1")
    shown = traceback.format_exception(raised.value), raised.value.body, url, settings, settings.model_dump_json()
    assert "SECRET" not in repr(shown)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"proxy_url": "hooks.example/SECRET"}, "starts with http"),
        ({"proxy_url": "http://host:SECRET/"}, "starts with http"),
        ({"headers": {"X-Key": "SECRET\r\nX-Other: 1"}}, "one line"),
        ({"headers": {"X Key": "SECRET"}}, "header name"),
        ({"bearer_token": 1e5}, "in quotes"),
        ({"bearer_token": "SECRET", "basic_auth": {"username": "me"}}, "only one of"),
        ({"ca_file": "missing.pem"}, "No such file"),
        ({"ca_file": __file__}, "no PEM certificate"),
    ],
)
def test_bad_settings_are_refused_without_being_quoted(keys, message):
    with pytest.raises(ValidationError, match=message) as raised:
        ClientSettings(**keys)
    assert "SECRET" not in str(raised.value)


def test_a_private_certificate_needs_its_ca_file(opened, client, tmp_path):
    make = (
        "req -x509 -newkey ed25519 -nodes -keyout key.pem -out ca.pem -subj /CN=a -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([program("openssl", "openssl"), *make.split()], cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    url = parse_url(opened(Receiver(tls=tls)).url)
    assert client(ca_file=tmp_path / "ca.pem").get(url).status == 200
    with pytest.raises(HttpError, match="not trusted"):
        client().get(url)


def test_requests_go_through_the_proxy(opened, client):
    proxy, url = opened(Receiver()), f"http://127.0.0.1:{free_port()}/hook"
    client(proxy_url=proxy.url).post(parse_url(url), {"a": "b"})
    assert (proxy.requests[0].path, proxy.requests[0].body) == (url, b"a=b")


def test_closing_ends_a_request_that_hangs(opened, client):
    server, http = opened(Receiver(lambda request: None)), client(timeout="1h")
    pending = http.submit("GET", parse_url(server.url))
    eventually(lambda: server.requests)
    http.close()
    with pytest.raises(HttpError, match="stopped"):
        pending.result()
    with pytest.raises(HttpError, match="stopped"):
        http.get(parse_url(server.url))
