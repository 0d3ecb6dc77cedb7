"""Annotations take Prometheus' template notation, as text."""

import subprocess

import pytest

from streamod.core.templates import expand
from tests.support.alerts import alert
from tests.support.programs import program

ACTIONS = [
    '{{ $labels.host }} {{$labels.missing}} {{ .Labels.host }} {{ index $labels "host" }} {{ $labels }}',
    "a {{- $labels.host -}} b",
    '{{ $value | printf "%.2f" }} {{ printf "%.0f%%" $value }} {{ humanize $value }}',
    *(f"{{{{ $value | humanize{name} }}}}" for name in ("", "1024", "Percentage", "Duration")),
]


def test_prometheus_fills_them_in_the_same_way(write_config):
    annotations = {f"a{number}": text for number, text in enumerate(ACTIONS)}
    rule = {"alert": "A", "expr": "x + 0", "annotations": annotations}
    rules = write_config({"groups": [{"name": "g", "rules": [rule]}]}, "rules.yaml")
    tests = []
    for value in (0, 0.0123, 1.5, -97.25, 3700, 1234567):
        filled = {name: expand(text, {"host": "a"}, value) for name, text in annotations.items()}
        expected = {
            "eval_time": "0m",
            "alertname": "A",
            "exp_alerts": [{"exp_labels": {"host": "a"}, "exp_annotations": filled}],
        }
        series = [{"series": 'x{host="a"}', "values": str(value)}]
        tests.append({"interval": "1m", "input_series": series, "alert_rule_test": [expected]})
    command = [
        program("promtool", "prometheus"),
        "test",
        "rules",
        write_config({"rule_files": [str(rules)], "tests": tests}),
    ]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    "text", ["{{ 7 * 7 }}", "{{ $value.__class__ }}", "{0} %s {{", '{{ printf "%999999f" $value }}']
)
def test_anything_else_stays_as_it_is(text):
    assert expand(text, {}, 1.0) == text


def test_an_incident_line_has_them_filled_in_and_a_label_stays_text():
    annotations = {"note": "{{ $labels.k8s_pod }}: {{ $labels.metric }} is {{ $value }}"}
    line = alert(labels={"k8s.pod": r"{{ $value }}\1"}, value=97.5, annotations=annotations).line()
    assert line["annotations"] == {"note": r"{{ $value }}\1: cpu is 97.5"}
