import gzip

from streamod.core.batch import GONE
from tests.support.collector import running
from tests.support.programs import eventually
from tests.support.receiver import Receiver
from tests.support.replay import Replay


def answering(*pages):
    """One after another, and then it hangs. A number is a status."""
    waiting = iter(pages)
    return Receiver(lambda _: (200, {}, page.encode()) if isinstance(page := next(waiting, None), str) else page)


def test_each_exporter_gets_its_instance_and_a_scrape_has_one_time():
    packed = 200, {"Content-Encoding": "gzip"}, gzip.compress(b"a 3")
    with (
        answering('a 1\nb{instance="x"} 2\n') as one,
        answering(packed) as other,
        running(type="scrape", url=[one.url, f"{other.url}/probe?target=db"], bearer_token="s3cret") as feed,
    ):
        samples = sorted(feed.wait_for(3).samples)
    instance = one.url.removeprefix("http://")
    assert [(name, value) for name, _, value in samples] == [
        (f'a{{instance="{instance}"}}', 1),
        ('a{instance="db"}', 3),
        (f'b{{exported_instance="x",instance="{instance}"}}', 2),
    ]
    assert len({time for _, time, _ in samples}) == 1
    assert (one.requests[0].path, one.requests[0].headers["Authorization"]) == ("/metrics", "Bearer s3cret")


def test_a_series_that_leaves_the_page_is_stale_but_a_failed_scrape_marks_nothing():
    with (
        answering("a 1\nb 2\n", 503, "a 3\nb 4\n", "a 5\n") as exporter,
        running(type="scrape", url=exporter.url, interval="10ms", ignore=["instance"]) as feed,
    ):
        result = feed.wait_for(6)
    assert [(name, value) for name, _, value in result.samples] == list(
        zip("ababba", [1, 2, 3, 4, GONE, 5], strict=True)
    )
    assert result.rejected == {"scrape_failed": 1}
    assert "HTTP 503" in result.messages[0]


def test_a_repeated_timestamp_is_a_resend():
    with answering(*["a 1 1000\n"] * 2) as exporter, running(type="scrape", url=exporter.url, interval="10ms") as feed:
        feed.wait_for(2)
    assert Replay().feed(feed.batches).rejected == {"resend": 1}


def test_an_exporter_that_hangs_does_not_hold_up_the_exit():
    with answering() as exporter, running(type="scrape", url=exporter.url, timeout="1h") as feed:
        eventually(lambda: exporter.requests)
    assert feed.batches == []
