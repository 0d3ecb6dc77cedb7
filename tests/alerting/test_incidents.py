import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.replay import START, Replay

CALM, ODD, WILD = 0.0, 1.5, 5.0


@pytest.fixture(scope="module")
def unit(tmp_path_factory):
    """A frozen detector whose score is the size of the value."""
    path = tmp_path_factory.mktemp("train") / "unit.csv"
    path.write_text("host,value\n" + "".join(f"{host},{value}\n" for host in ("", "web-1") for value in (-1, 1)))
    return {"type": "zscore", "k": 1, "train": str(path), "learn": False, "resolve_after": 3}


def story(replay):
    return [(line["status"], line["severity"], int(line["time"][-3:-1])) for line in replay.alerts]


def test_a_flapping_fault_is_one_incident(unit):
    replay = Replay(unit).values([CALM, ODD, CALM, CALM, ODD, CALM, CALM, CALM, CALM])
    assert story(replay) == [("firing", "warning", 1), ("resolved", "warning", 7)]
    assert len({line["id"] for line in replay.alerts}) == 1


def test_severity_rises_once_and_never_falls(unit):
    replay = Replay(unit).values([ODD, WILD, ODD, WILD, CALM, CALM, CALM])
    assert story(replay) == [("firing", "warning", 0), ("firing", "critical", 1), ("resolved", "critical", 6)]


def test_an_incident_that_starts_critical_writes_one_line_and_stays_open_at_the_end(unit):
    assert story(Replay(unit).values([WILD, WILD, CALM]).finish()) == [("firing", "critical", 0)]


def test_critical_at_never_keeps_a_warning(unit):
    assert story(Replay(unit | {"critical_at": "never"}).values([1e9])) == [("firing", "warning", 0)]


@pytest.mark.parametrize("wait", ["2s", 3])
def test_for_needs_an_unbroken_run_and_dates_the_incident_from_its_start(unit, wait):
    replay = Replay(unit | {"for": wait}).values([ODD, ODD, CALM, ODD, ODD, ODD])
    assert story(replay) == [("firing", "warning", 5)]
    assert replay.alerts[0]["starts_at"] == "1970-01-01T00:00:03Z"


def test_resolve_after_may_be_a_duration(unit):
    replay = Replay(unit | {"resolve_after": "20s"}).values([ODD, CALM, CALM, CALM, CALM], step=10)
    assert story(replay)[-1] == ("resolved", "warning", 30)


def test_a_late_sample_is_scored_without_turning_the_clock_back(unit):
    assert story(Replay(unit).send([("value", 9, CALM), ("value", 2, ODD)])) == [("firing", "warning", 9)]


def test_every_line_has_every_field(unit):
    added = {"name": "load", "labels": {"team": "web", "host": "other"}, "annotations": {"runbook": "wiki/load"}}
    rows = [("value", {"host": "web-1"}, START + time, value) for time, value in enumerate([ODD, CALM, CALM, CALM])]
    firing, resolved = Replay(unit | added).send(rows).alerts
    assert firing == {
        "id": resolved["id"],
        "status": "firing",
        "severity": "warning",
        "detector": "load",
        "name": "value",
        "labels": {"team": "web", "host": "web-1"},
        "time": "2026-03-01T00:00:00Z",
        "starts_at": "2026-03-01T00:00:00Z",
        "value": 1.5,
        "expected": 0,
        "lower": -1,
        "upper": 1,
        "score": 1.5,
        "summary": "value on web-1 is 1.50, above the expected -1.00 to 1.00",
        "annotations": {"runbook": "wiki/load"},
    }
    assert resolved.keys() == firing.keys() | {"resolution"}


def test_a_summary_keeps_the_digits_that_matter():
    noise = np.random.default_rng(0).normal(1e9, 0.01, 100)
    (alert,) = Replay({"type": "zscore", "k": 5}).values([*noise, 1e9 + 1]).alerts
    assert alert["summary"].startswith("value is 1000000001.000, above the expected 999999999.95")


@given(st.lists(st.tuples(st.sampled_from(["", "web-1"]), st.sampled_from([CALM, ODD, WILD])), min_size=1), st.data())
def test_batches_change_neither_the_alerts_of_several_detectors_nor_their_order(unit, samples, data):
    rows = [("value", {"host": host} if host else {}, time, value) for time, (host, value) in enumerate(samples)]
    detectors = unit | {"name": "quick", "resolve_after": 1}, unit | {"name": "slow", "for": 2}
    cut = data.draw(st.integers(0, len(rows)))
    whole = Replay(*detectors).send(rows).alerts
    assert Replay(*detectors).send(rows[:cut]).send(rows[cut:]).alerts == whole
    assert [line["time"] for line in whole] == sorted(line["time"] for line in whole)
