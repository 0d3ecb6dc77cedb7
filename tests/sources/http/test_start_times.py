"""OTLP's start times, which show that a counter restarted even when its total did not fall."""

import pytest

from tests.sources.http.test_otlp import CUMULATIVE, DELTA, document, samples_of
from tests.support.replay import START, Replay


def scored(kind, field, points, together=False, temporality=CUMULATIVE):
    """Takes (start, time, total), in seconds from START."""
    written = [
        {"startTimeUnixNano": 0 if start is None else (START + start) * 10**9, "timeUnixNano": (START + time) * 10**9}
        | {field: total}
        for start, time, total in points
    ]
    data = {"aggregationTemporality": temporality} | ({"isMonotonic": True} if kind == "sum" else {})
    requests = [written] if together else [[each] for each in written]
    replay = Replay().feed(samples_of(document({"name": "m", kind: data | {"dataPoints": each}})) for each in requests)
    assert not replay.finish().rejected
    return [value for each in replay.scored for value in each.values.ravel().tolist()]


@pytest.mark.parametrize("together", [False, True])
@pytest.mark.parametrize(("kind", "field"), [("sum", "asInt"), ("histogram", "count")])
def test_a_restart_shows_even_if_the_new_total_is_higher(kind, field, together):
    points = [(0, 10, 100), (0, 20, 200), (25, 55, 300), (25, 65, 400)]
    assert scored(kind, field, points, together) == [10, 10, 10]


@pytest.mark.parametrize("starts", [(None, None, None), (10, 10, 10), (10, 20, 30)])
def test_a_start_that_is_not_known_changes_nothing(starts):
    assert scored("sum", "asInt", zip(starts, (10, 20, 30), (100, 200, 300), strict=True)) == [10, 10]


def test_a_delta_is_scored_as_it_is():
    assert scored("sum", "asInt", [(0, 10, 5), (11, 20, 7)], temporality=DELTA) == [5, 7]
