"""The `prometheus` source against a real VictoriaMetrics."""

import time

import numpy as np
import pytest

from streamod.config.load import parse_config
from tests.support.collector import running
from tests.support.programs import Process, eventually, fetch, free_port, program, streamod
from tests.support.replay import Read


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    """Its series `clock` has a sample each second, whose value is its time."""
    address, folder = f"127.0.0.1:{free_port()}", tmp_path_factory.mktemp("victoria")
    command = [
        program("victoria-metrics", "victoria-metrics"),
        f"-httpListenAddr={address}",
        f"-storageDataPath={folder}",
    ]
    with Process(command):
        url, now = f"http://{address}", int(time.time())
        eventually(lambda: fetch(f"{url}/health")[0] == 200)
        lines = "".join(f"clock {at} {at}000\n" for at in range(now - 300, now + 300))
        assert fetch(f"{url}/api/v1/import/prometheus", lines.encode())[0] == 204
        eventually(
            lambda: fetch(f"{url}/internal/force_flush") and "clock" in fetch(f"{url}/api/v1/query?query=clock")[1]
        )
        yield url


def test_a_short_interval_gives_live_samples_and_none_is_a_repeat(url):
    with running(type="prometheus", url=url, query="clock", interval="1s", history="1m") as feed:
        eventually(lambda: len(Read(each for each in feed.batches if not each.export.history).samples) >= 3)
    _, times, values = zip(*feed.read.samples, strict=True)
    assert (values, set(np.diff(times))) == (times, {1})


def test_a_backtest_up_to_now_leaves_out_what_the_server_only_repeats(url):
    source = {"type": "prometheus", "url": url, "query": "clock", "interval": "1s"}
    batches = parse_config({"sources": [source]}).sources[0].between(time.time() - 60, time.time())
    _, times, values = zip(*Read(batches).samples, strict=True)
    assert values == times


def test_a_typo_ends_the_run_with_the_servers_words(url, write_config):
    result = streamod(
        "run", "--config", write_config({"sources": [{"type": "prometheus", "url": url, "query": "rat(a)"}]})
    )
    assert (result.returncode, 'unknown func "rat"' in result.stderr) == (1, True)
