"""Prometheus scrapes streamod, with the rules loaded, and answers the dashboard's queries."""

import json
import re
import time
from pathlib import Path
from urllib.parse import urlencode

from tests.support.alerts import CALM, CRITICAL, NORMAL, WARNING, config, lines
from tests.support.programs import fetch, free_port, program
from tests.support.receiver import Receiver

DEPLOY = Path(__file__).parents[2] / "deploy"
HOSTILE = 'a "b"\\\n\r<script>\x1b\x00é'
VARIABLES = {"$detector": ".*", "$metric": ".*", "$__rate_interval": "1m", "$__range": "6h"}


def filled(query):
    for name, value in VARIABLES.items():
        query = query.replace(name, value)
    return query


class Prometheus:
    def __init__(self, spawn, write_config, folder, url):
        addresses = [{"targets": [url.removeprefix("http://")]}]
        settings = {
            "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
            "rule_files": [str(DEPLOY / "prometheus-rules.yaml")],
            "scrape_configs": [{"job_name": "streamod", "honor_labels": True, "static_configs": addresses}],
        }
        self.address = f"127.0.0.1:{free_port()}"
        self.process = spawn(
            program("prometheus", "prometheus"),
            f"--config.file={write_config(settings, 'prometheus.yaml')}",
            f"--storage.tsdb.path={folder / 'tsdb'}",
            f"--web.listen-address={self.address}",
        )

    def ask(self, path, **params):
        status, body = fetch(f"http://{self.address}/api/v1/{path}?{urlencode(params)}")
        assert status in (None, 200, 503), body
        return json.loads(body)["data"] if status == 200 else None

    def wait_for(self, query, over_time=False):
        def result():
            span = {"start": time.time() - 10, "end": time.time(), "step": 1} if over_time else {}
            return (self.ask("query_range" if over_time else "query", query=query, **span) or {}).get("result")

        return self.process.wait_until(result)


def test_alerts_reach_the_rules_and_every_query_of_the_dashboard_gets_data(serve, spawn, write_config, tmp_path):
    with Receiver() as hook:
        sinks = {"type": "prometheus", "listen": 0}, {"type": "webhook", "url": hook.url}
        process = serve(config(*sinks) | {"state": {"path": "state", "interval": "1s"}})
        prometheus = Prometheus(spawn, write_config, tmp_path, process.url)
        process.write(lines([*NORMAL, CRITICAL], instance="web-1:9100", note=HOSTILE) + "not JSON\n")
        process.write(lines([*NORMAL, WARNING, CALM], 2000, name="brief"))

        [firing] = prometheus.wait_for('ALERTS{alertname="MetricProblem", alertstate="firing", instance="web-1:9100"}')
        wanted = {"severity": "critical", "instance": "web-1:9100", "note": HOSTILE}
        assert wanted.items() <= firing["metric"].items()
        prometheus.wait_for('streamod_alert_firing{metric="brief"} == 1')  # it ended before the first scrape
        prometheus.wait_for('streamod_anomaly_score{metric="brief"} > 1')

        prometheus.process.wait_until(lambda: "is 500" in str(prometheus.ask("alerts")))  # the rule's summary

        dashboard = json.loads((DEPLOY / "grafana-dashboard.json").read_text())
        targets = [target for panel in dashboard["panels"] for target in panel["targets"]]
        assert len(targets) >= len(dashboard["panels"]) > 0
        for target in targets:
            prometheus.wait_for(filled(target["expr"]).removesuffix(" or vector(0)"), not target.get("instant"))
        for variable in dashboard["templating"]["list"][1:]:
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"])).groups()
            assert prometheus.ask(f"label/{label}/values", **{"match[]": selector})

        groups = prometheus.ask("rules")["groups"]
        assert {rule["health"] for group in groups for rule in group["rules"]} == {"ok"}
        used = set(re.findall(r"streamod_\w+", (DEPLOY / "prometheus-rules.yaml").read_text()))
        assert used <= set(prometheus.ask("label/__name__/values"))
