import json

import pytest
import yaml

from streamod.cli.init import starters
from streamod.formats.otlp.decoder import parse_request, to_samples
from tests.sources.http.test_otlp import CUMULATIVE, attributes, document
from tests.support.replay import START, Replay


@pytest.mark.parametrize(
    ("name", "unit", "status", "second"),
    [
        ("http.server.request.duration", "s", "http.response.status_code", 1),
        ("http.server.duration", "ms", "http.status_code", 1000),
    ],
)
def test_either_convention_gives_the_same_signals(name, unit, status, second):
    starter = yaml.safe_load(starters()["otlp"].read_text())
    replay = Replay(*starter["detectors"], transforms=starter["transforms"])
    for minute in range(8):
        points = [
            {"timeUnixNano": (START + 60 * minute) * 10**9, "attributes": attributes(**{status: code})}
            | {"count": count * minute, "sum": count * minute * 0.25 * second}
            for code, count in {"200": 480, "503": 120}.items()
        ]
        metric = {"name": name, "unit": unit, "histogram": {"dataPoints": points, "aggregationTemporality": CUMULATIVE}}
        request = json.dumps(document(metric, **{"service.name": "shop"})).encode()
        replay.feed([to_samples(parse_request(request, is_json=True))[0]])
    signals = {json.loads(scored.keys[scored.slots[-1]])[0]: scored.values[-1] for scored in replay.scored}
    assert signals == pytest.approx({"errors_per_second": 2, "latency_seconds": 0.25, "requests_per_minute": 600})
