"""Which stages take a series."""

import pytest

from streamod.core.metadata import Event, SeriesMetadata
from streamod.engine.routing import StageRole, route

STAGES = {
    "defaults": StageRole(takes_only_events=True, gives_heartbeats=True),
    "rate": StageRole(),
    "aggregate": StageRole(gives_heartbeats=True),
    "matched": StageRole(takes_consumed=True, gives_heartbeats=True),
    "derive": StageRole(),
    "model": StageRole(is_detector=True),
    "silence": StageRole(is_detector=True, takes_heartbeats=True),
}
NAMES = list(STAGES)


@pytest.mark.parametrize(
    ("metadata", "consumers", "expected"),
    [
        ({}, [], "rate aggregate matched derive model silence"),
        ({"traits": 17}, [], "rate aggregate matched derive model silence"),
        ({}, ["aggregate"], "rate aggregate matched"),
        ({}, ["derive"], "rate aggregate matched derive"),
        ({"event": Event.TIMER}, ["defaults"], "defaults matched"),
        ({"event": Event.TIMER}, ["aggregate"], "defaults rate aggregate matched"),
        ({"origin": 1}, [], "rate aggregate matched derive model"),
        ({"origin": 3}, ["aggregate"], "matched derive model"),
        ({"origin": 3, "heartbeat": True}, [], "silence"),
        ({"origin": 5}, [], "model silence"),
        ({"consumed_as": (None, None, "", "25", None)}, [], "aggregate matched"),
    ],
)
def test_the_stages_that_take_a_series(metadata, consumers, expected):
    taken = route(list(STAGES.values()), SeriesMetadata(**metadata), list(map(NAMES.index, consumers)))
    assert [NAMES[position] for position in taken] == expected.split()
