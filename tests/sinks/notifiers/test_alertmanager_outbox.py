"""The timing of what Alertmanager is told, on a clock that the test moves."""

import json
import math
import time
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamod.net.client import HttpError
from streamod.sinks.notifiers.alertmanager_outbox import AlertmanagerOutbox, Update

HOLD = 330


class Member:
    """Takes posts as Alertmanager does. Times are seconds since the start."""

    def __init__(self, limit=100):
        self.outbox = AlertmanagerOutbox(limit, HOLD)
        self.start, self.wall, self.now = time.monotonic(), time.time(), 0
        self.posts, self.ends_at = [], {}

    def change(self, host, state, incident_key=None):
        labels = {"host": host, "severity": "warning" if state == "resolved" else state}
        content = {"labels": labels, "annotations": {"summary": state}}
        update = Update(incident_key or host, "/".join(labels.values()), content, 1000.0, state != "resolved")
        self.outbox.add([update], self.start + self.now)

    def run(self, seconds, status=200, meanwhile=lambda: None):
        end = self.now + seconds
        while (due := self.outbox.due_at(self.start + self.now) - self.start) <= end + 1e-6:
            self.now = max(self.now, due + 1e-6)
            if self.outbox.due_at(self.start + self.now) > self.start + self.now:
                continue
            posted = json.loads(self.outbox.next_request(self.start + self.now))
            meanwhile()
            if self.outbox.record_result(self.start + self.now, None if status == 200 else HttpError("", status)):
                break
            for alert in posted:
                assert alert["startsAt"] == "1970-01-01T00:16:40Z"
                name = "/".join(alert["labels"].values())
                self.ends_at[name] = round(datetime.fromisoformat(alert["endsAt"]).timestamp() - self.wall)
                self.posts.append((round(self.now), name, self.ends_at[name]))
        self.now = max(self.now, end)

    def restart(self):
        saved, self.outbox = json.dumps(self.outbox.save(), allow_nan=False), AlertmanagerOutbox(100, HOLD)
        self.outbox.restore(json.loads(saved), self.start + self.now)

    @property
    def firing(self):
        return {name for name, ends_at in self.ends_at.items() if ends_at > self.now + 1}


@pytest.fixture
def member():
    return Member()


def test_an_open_alert_is_renewed_each_minute_for_four(member):
    member.change("a", "warning")
    member.run(130)
    assert member.posts == [(0, "a/warning", 240), (60, "a/warning", 300), (120, "a/warning", 360)]


def test_a_resolution_is_repeated_and_then_forgotten(member):
    member.change("a", "warning")
    member.run(1000)
    member.posts.clear()
    member.change("a", "resolved")
    member.run(1000)
    assert member.posts == [(when, "a/warning", 999) for when in range(1000, 1301, 60)]
    assert member.outbox.due_at(math.inf) == math.inf


@pytest.mark.parametrize("outage", [0, 600])
def test_a_short_incident_is_held_from_when_it_arrives(member, outage):
    member.change("a", "warning")
    member.change("a", "resolved")
    if outage:
        member.run(outage, status=503)
    member.run(HOLD + 1)
    assert member.posts[0] == (outage, "a/warning", outage + HOLD)
    assert member.posts[-1] == (outage + HOLD, "a/warning", outage + HOLD - 1)


def test_escalation_ends_the_warning_at_once(member):
    member.change("a", "warning")
    member.run(10)
    member.change("a", "critical")
    member.run(0)
    assert member.firing == {"a/critical"}


def test_a_change_during_a_request_is_not_lost(member):
    member.change("a", "warning")
    member.run(1000)
    changes = ["resolved"]
    member.run(25, meanwhile=lambda: changes and member.change("a", changes.pop()))
    assert not changes
    assert not member.firing


def test_series_that_share_their_labels_fire_until_the_last_resolves(member):
    for incident_key in "xy":
        member.change("a", "warning", incident_key)
    member.change("a", "resolved", "x")
    member.run(1000)
    assert member.firing == {"a/warning"}
    member.change("a", "resolved", "y")
    member.run(0)
    assert not member.firing


def test_the_resolution_of_an_unknown_alert_does_not_fire(member):
    member.change("a", "resolved")
    member.run(0)
    assert member.posts == [(0, "a/warning", -1)]


def test_a_400_is_counted_and_not_retried(member):
    member.change("a", "warning")
    member.run(59, status=400)
    assert (len(member.posts), member.outbox.lost, len(member.outbox)) == (1, 1, 0)


def test_when_full_an_open_incident_displaces_one_that_is_over():
    member = Member(limit=2)
    for host, state in [("a", "warning"), ("b", "warning"), ("b", "resolved"), ("c", "warning"), ("d", "warning")]:
        member.change(host, state)
    member.run(0)
    assert (member.firing, member.outbox.lost) == ({"a/warning", "c/warning"}, 2)


def test_at_the_exit_an_open_alert_is_left_to_outlast_its_hold(member):
    member.change("a", "warning")
    member.run(5)
    member.outbox.begin_shutdown()
    member.run(0)
    assert member.posts[-1] == (5, "a/warning", HOLD)


STEPS = st.one_of(
    st.tuples(st.sampled_from("abc"), st.sampled_from(["warning", "critical", "resolved"])),
    st.tuples(st.sampled_from([0, 10, 400]), st.sampled_from([200, 503])),
    st.just("restart"),
)


@given(st.lists(STEPS, min_size=10, max_size=60))
def test_whatever_the_outages_and_restarts_each_incident_fires_and_only_open_ones_stay(steps):
    member, open_, started = Member(), {}, set()
    for step in steps:
        if step == "restart":
            member.restart()
        elif isinstance(step[0], int):
            member.run(*step)
        else:
            member.change(*step)
            open_[step[0]] = step[1]
            started |= {step[0]} if step[1] != "resolved" else set()
    member.run(2000)
    assert member.firing == {f"{host}/{state}" for host, state in open_.items() if state != "resolved"}
    assert {name[0] for when, name, ends_at in member.posts if ends_at > when} == started
    assert len(member.outbox.save()) == len(member.firing)
