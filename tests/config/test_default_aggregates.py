"""The aggregates that logs and StatsD get without asking."""

from click.testing import CliRunner

from streamod.cli.check import check


def test_check_prints_the_default_aggregates_of_each_source_of_events(tmp_path):
    (path := tmp_path / "config.yaml").write_text(
        """
sources:
  - {type: udp, listen: 8125, format: statsd, flush_interval: 5s}
  - {type: tail, path: access.log, format: access_log}
  - {type: tcp, listen: 2003, format: graphite}
  - stdin
transforms: [rate]
"""
    )
    statsd = "counter (sum), gauge (last), timer (count, mean, p95), set (distinct)"
    assert CliRunner().invoke(check, ["--config", str(path)]).output.splitlines() == [
        f"{path} is valid: udp, tail, tcp, stdin -> rate -> auto -> stdout",
        f"default aggregates of udp, every 5s: {statsd}",
        "default aggregates of tail, every 1m: line (count), field (p95)",
        "default aggregates of stdin, if it is a log, every 1m: line (count), field (p95)",
        f"default aggregates of stdin, if it is StatsD, every 10s: {statsd}",
    ]
