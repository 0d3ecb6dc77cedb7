"""The starters for Prometheus and OpenTelemetry, fed by the real programs."""

import json
import os
import time
from dataclasses import replace

import numpy as np
import pytest
import yaml
from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.metrics import Observation
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource

from benchmarks import fleet
from streamod.cli.init import starters
from streamod.config.load import parse_config
from streamod.core.batch import Export, Samples
from streamod.core.metadata import traits_for
from streamod.core.series import exported_series
from tests.support.programs import fetch, free_port, program
from tests.support.replay import START, Replay

# Disks and network cards are left to the simulated fleet, since a container may show none.
HOST_SIGNALS = {"cpu_busy_percent", "cpu_iowait_percent", "memory_used_percent", "tcp_connections", "tcp_retransmits"}


class Starter:
    """A starter, sped up, with the given keys in its sources, and a sink that shows what its detectors see."""

    def __init__(self, serve, folder, name, *more_detectors, **source):
        config, self._scores = yaml.safe_load(starters()[name].read_text()), folder / f"{name}.jsonl"
        for each in config["sources"]:
            each |= source
        for transform in config.get("transforms", ()):
            transform |= {"every": "500ms"} if transform["type"] == "aggregate" else {}
        config["detectors"] += more_detectors
        config["sinks"] = ["stdout", {"type": "scores", "path": str(self._scores)}]
        config.pop("state", None)
        self.process = serve(config)

    def latest(self):
        lines = self._scores.read_text().split("\n")[:-1] if self._scores.exists() else []
        return {row["name"]: row for row in map(json.loads, lines)}

    def wait_for(self, names):
        return self.process.wait_until(lambda: (rows := self.latest()).keys() >= names and rows)


@pytest.fixture
def exporter(spawn, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    collectors = [f"--collector.{name}" for name in ("cpu", "meminfo", "netstat", "vmstat", "time", "textfile")]
    process = spawn(
        program("prometheus-node-exporter", "prometheus-node-exporter"),
        *(f"--web.listen-address={address}", "--collector.disable-defaults", *collectors),
        f"--collector.textfile.directory={tmp_path}",
    )
    process.wait_until(lambda: fetch(f"http://{address}/")[0] == 200)
    return address


@pytest.fixture
def start_prometheus(spawn, write_config, tmp_path, exporter):
    def start(**sections):
        address, job = f"127.0.0.1:{free_port()}", {"job_name": "node", "static_configs": [{"targets": [exporter]}]}
        config = {"global": {"scrape_interval": "250ms"}, "scrape_configs": [job], **sections}
        process = spawn(
            os.environ.get("PROMETHEUS") or program("prometheus", "prometheus"),
            f"--config.file={write_config(config, 'prometheus.yaml')}",
            f"--storage.tsdb.path={tmp_path / 'tsdb'}",
            f"--web.listen-address={address}",
            *["--enable-feature=metadata-wal-records"] * ("PROMETHEUS" in os.environ),  # or 2.0 carries no types
        )
        process.wait_until(lambda: fetch(f"http://{address}/-/ready")[0] == 200)
        return process, f"http://{address}"

    return start


def assert_host_is_watched(starter, instance):
    rows = starter.wait_for(HOST_SIGNALS)
    assert {rows[name]["instance"] for name in HOST_SIGNALS} == {instance}
    assert 0 < rows["memory_used_percent"]["value"] < 100
    assert -100 < rows["cpu_busy_percent"]["value"] <= 100  # the kernel counts in ticks, which is coarse at this speed
    assert not any(name.startswith(("node_", "go_")) for name in rows)


def test_node_exporter_scraped_directly(serve, tmp_path, exporter):
    starter = Starter(serve, tmp_path, "node_exporter", url=f"http://{exporter}", interval="250ms")
    assert_host_is_watched(starter, exporter)
    assert starter.process.stop() == 0
    assert "malformed" not in starter.process.log


def test_node_exporter_through_prometheus_by_remote_write_and_promql(serve, tmp_path, exporter, start_prometheus):
    """For remote write 2.0, set PROMETHEUS to the path of a Prometheus 3."""

    def publish(text):
        (tmp_path / "next").write_text(f"# TYPE demo_jobs counter\ndemo_jobs 1000\n{text}")
        (tmp_path / "next").replace(tmp_path / "demo.prom")

    publish("demo_queue 5\n")
    demo = {"type": "zscore", "name": "demo", "match": "demo_.*", "warm_up": 3, "resolve_after": "1h"}
    pushed = Starter(serve, tmp_path, "remote_write", demo, listen=0, token="s3cret")
    target = {
        "url": "http://{}:{}/api/v1/write".format(*pushed.process.address("remote write at http://")),
        "authorization": {"credentials": "s3cret"},
        "queue_config": {"batch_send_deadline": "100ms"},
        "metadata_config": {"send_interval": "2s"},
    } | ({"protobuf_message": "io.prometheus.write.v2.Request"} if "PROMETHEUS" in os.environ else {})
    prometheus, url = start_prometheus(remote_write=[target])
    queried = Starter(serve, tmp_path, "prometheus", url=url, interval="500ms", history="10s")
    assert_host_is_watched(queried, exporter)
    assert queried.process.stop() == 0
    assert_host_is_watched(pushed, exporter)

    pushed.process.wait_until(lambda: pushed.latest()["demo_jobs"]["value"] == 0)  # its rate, once its type has come
    pushed.process.wait_until(lambda: pushed.latest()["demo_queue"]["score"] is not None)
    publish("demo_queue 500\n")
    pushed.process.wait_until(lambda: pushed.process.alerts)
    publish("")
    pushed.process.wait_until(lambda: len(pushed.process.alerts) > 1)
    changes = [(alert["name"], "stopped reporting" in alert["summary"]) for alert in pushed.process.alerts]
    assert changes == [("demo_queue", False), ("demo_queue", True)]
    assert "recoverable" not in prometheus.log

    end = time.time() // 60 * 60
    source = parse_config({"sources": [{"type": "prometheus", "url": url, "query": "vector(time())"}]}).sources[0]
    values = np.concatenate([samples.values[:, 0] for samples in source.between(end - 14 * 86400, end)])
    assert values.tolist() == np.arange(end - 14 * 86400, end + 1, 60).tolist()


def test_the_otlp_starter_with_the_makers_sdk(serve, tmp_path):
    starter = Starter(serve, tmp_path, "otlp", listen=0)
    exporter = OTLPMetricExporter("http://{}:{}/v1/metrics".format(*starter.process.address("OTLP at http://")))
    resource = Resource({"service.name": "shop", "host.name": "web-1"})
    provider = MeterProvider([PeriodicExportingMetricReader(exporter, 100)], resource)
    meter = provider.get_meter("test")
    durations = meter.create_histogram("http.server.request.duration", unit="s")

    def by_state(shares, **more):
        return [lambda _: [Observation(share, {"state": state, **more}) for state, share in shares.items()]]

    def growing(rate, **attributes):
        return [lambda _: [Observation(rate * time.monotonic(), attributes)]]

    meter.create_observable_counter("system.cpu.time", growing(0.75, state="idle", cpu="cpu0"))
    meter.create_observable_counter("system.network.io", growing(1e6, device="eth0", direction="receive"))
    meter.create_observable_up_down_counter(
        "system.memory.usage", by_state({"used": 4, "free": 3, "cached": 2, "buffered": 1})
    )
    meter.create_observable_up_down_counter(
        "system.filesystem.usage", by_state({"used": 3, "free": 1}, mountpoint="/", type="xfs")
    )
    expected = {"latency_seconds": 0.25, "memory_used_percent": 40, "disk_used_percent": 75}
    others = {"errors_per_second", "requests_per_minute", "cpu_busy_percent", "network_bytes_per_second"}

    def all_signals():
        for status in (200, 200, 503):
            durations.record(0.25, {"http.response.status_code": status})
        return (rows := starter.latest()).keys() == expected.keys() | others and rows

    rows = starter.process.wait_until(all_signals)
    provider.shutdown()
    assert {name: rows[name]["value"] for name in expected} == pytest.approx(expected)
    assert rows["errors_per_second"]["service.name"] == "shop"


def test_the_otlp_starter_alerts_on_the_first_errors_that_a_service_ever_has():
    starter = yaml.safe_load(starters()["otlp"].read_text())
    replay, name = Replay(*starter["detectors"], transforms=starter["transforms"]), "http.server.request.duration_count"
    for minute in range(130):
        totals = {"200": 6000 * minute} | ({"503": 120 * (minute - 119)} if minute >= 120 else {})
        labels = [{"service.name": "shop", "http.response.status_code": status} for status in totals]
        series = [exported_series(name, each, traits_for(name)) for each in labels]
        samples = Samples.of(series, np.full(len(series), START + 60.0 * minute), np.array([*totals.values()], float))
        replay.feed([replace(samples, export=Export())])
    assert [(alert["detector"], alert["value"]) for alert in replay.alerts] == [("errors", 2)]


def test_a_small_fleet_stays_quiet_and_its_faults_are_caught():
    false, delays = fleet.trial(hosts=8)
    assert len(false) <= 1, false
    assert all(each and None not in each for each in delays.values()), delays


def test_the_starters_for_scraping_and_remote_write_watch_alike():
    scraped, pushed = (yaml.safe_load(starters()[name].read_text()) for name in ("node_exporter", "remote_write"))
    assert (scraped["transforms"], scraped["detectors"]) == (pushed["transforms"], pushed["detectors"])
