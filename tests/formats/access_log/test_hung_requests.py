"""Apache and Traefik date a line by the start of its request, so one that hung is logged among much later ones."""

from datetime import UTC, datetime

import pytest

from tests.support.replay import START, Replay, decode

LAYOUTS = {"Apache": "", "Apache with %D": " {microseconds}", "Traefik": ' {number} "app@file" "-" {milliseconds}ms'}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_outage_of_timeouts_alerts(layout):
    requests = [(second, 0.02, 200) for second in range(0, 3 * 3600, 2)]
    requests += [(second, 300, 504) for second in range(9000, 9900)]
    text = ""
    for number, (began, took, status) in enumerate(sorted(requests, key=lambda each: each[0] + each[1])):
        rest = LAYOUTS[layout].format(number=number, milliseconds=round(took * 1e3), microseconds=round(took * 1e6))
        time = datetime.fromtimestamp(START + began, UTC)
        text += f'10.0.0.1 - - [{time:%d/%b/%Y:%H:%M:%S %z}] "GET / HTTP/1.1" {status} 5 "-" "-"{rest}\n'
    replay = Replay().feed(decode(text)).finish()
    fired = {alert["labels"].get("status_class", alert["name"]) for alert in replay.alerts}
    assert (fired, replay.rejected) == ({"5xx", "request_time_p95"} if LAYOUTS[layout] else {"5xx"}, {})
