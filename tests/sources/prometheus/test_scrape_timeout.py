from tests.sources.prometheus.test_scrape import answering
from tests.support.collector import running


def test_an_exporter_is_told_how_long_it_may_take():
    with answering("a 1\n") as exporter, running(type="scrape", url=exporter.url, timeout="7500ms") as feed:
        feed.wait_for(1)
    assert exporter.requests[0].headers["X-Prometheus-Scrape-Timeout-Seconds"] == "7.5"
