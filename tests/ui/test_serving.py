import json
from contextlib import ExitStack, closing
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pytest

from streamod.core.report import Report, Scored
from streamod.core.scores import VERDICT
from streamod.core.series import Series
from streamod.core.status import Status
from streamod.sinks.prometheus.sink import PrometheusSettings
from streamod.ui.incident_log import MOST_RECENT, IncidentLog
from tests.support.alerts import alert
from tests.support.programs import eventually, fetch, free_port

BROWSER = {"Accept-Language": "en"}


@pytest.fixture
def open_page():
    def open_(**keys):
        status = Status()
        sink = running.enter_context(closing(PrometheusSettings(listen=0, **keys).open(status)))
        return sink, sink.description.split()[-1]

    with ExitStack() as running:
        yield open_


def ask(url, path, **query):
    return json.loads(fetch(f"{url}api/{path}?{urlencode(query)}")[1])


def test_a_strange_host_name_is_refused_except_for_scrapes_and_probes(open_page):
    _, url = open_page(external_url="https://watch.example/streamod")
    for path in ("", "api/overview", "metrics"):
        for name in ("rebound.example:19464", "localhost.rebound.example", "127.0.0.1.rebound.example"):
            assert fetch(url + path, headers=BROWSER | {"Host": name})[0] == 421
        for name in ("localhost:8080", "[::1]:80", "127.0.0.1", "watch.example"):
            assert fetch(url + path, headers=BROWSER | {"Host": name})[0] == 200
    assert fetch(url + "metrics", headers={"Host": "alias", "User-Agent": "Prometheus/3.5"})[0] == 200
    assert fetch(url + "-/healthy", headers=BROWSER | {"Host": "alias"})[0] == 200


def test_the_page_needs_the_token_and_only_reads(open_page):
    _, url = open_page(token="sesame")
    token = {"Authorization": "Bearer sesame"}
    for path in ("", "api/overview", "api/chart", "static/live.js"):
        assert (fetch(url + path)[0], fetch(url + path, headers=token)[0]) == (401, 200)
        assert fetch(url + path, b"x", token)[0] == 405
    assert fetch(url + "static/..%2Flive.py", headers=token)[0] == 404


def test_the_policy_allows_nothing_inline_or_foreign(open_page):
    with build_opener(ProxyHandler({})).open(open_page()[1]) as response:
        policy = dict(each.split(" ", 1) for each in response.headers["Content-Security-Policy"].split("; "))
    assert (policy["default-src"], policy["script-src"], policy["frame-ancestors"]) == ("'none'", "'self'", "'none'")
    assert "unsafe" not in str(policy)


def test_any_of_100_000_series_can_be_found_and_charted(open_page):
    sink, url = open_page()
    keys = [Series("cpu", {"host": f"web-{n}"}).key() for n in range(100_000)]
    slots, verdicts = np.arange(len(keys), dtype=np.int32), np.zeros(len(keys), VERDICT)
    verdicts["score"][77_777] = 9
    sink.send(
        [Report(scored=[Scored("z", keys, slots, slots * 0.0 + n, slots * 1.0, verdicts, slots)]) for n in (0, 1)]
    )
    overview = ask(url, "overview")
    assert (overview["matching"], len(overview["ranked"]), overview["ranked"][0]["value"]) == (100_000, 100, 77_777)
    (found,) = ask(url, "overview", search="web-99999")["ranked"]
    assert ask(url, "chart", series=found["series"], detector="z")["subplots"][0]["points"]["high"] == [99_999] * 2


def test_the_log_keeps_every_open_incident_and_the_latest_that_ended():
    log, restored = IncidentLog(), IncidentLog()
    log.follow([alert(), alert("escalated", "critical")])
    for n in range(MOST_RECENT + 5):
        log.follow([alert(host="db", starts_at=n), alert("resolved", host="db", starts_at=n)])
    restored.restore(json.loads(json.dumps(log.save())))
    assert [each.alert.severity for each in restored.open()] == ["critical"]
    assert [each.ends_at for each in restored.recent()] == list(range(MOST_RECENT + 4, 4, -1))


def test_health_tells_of_a_failing_scrape_and_of_a_source_that_ended(serve):
    scrape = {"type": "scrape", "url": f"http://me:secret@127.0.0.1:{free_port()}/metrics"}
    process = serve({"sources": [scrape, "stdin"], "sinks": [{"type": "prometheus", "listen": 0}]})
    process.write("1\n2\n")
    process.popen.stdin.close()

    def health():
        return {part["name"]: part for part in ask(process.url + "/", "overview")["health"]}

    eventually(lambda: health()["stdin"]["workedAt"] and health()["scrape"]["problem"])
    eventually(lambda: [part["state"] for part in health().values()] == ["failing", "ended", "ok"], health)
    assert "secret" not in str(health())
