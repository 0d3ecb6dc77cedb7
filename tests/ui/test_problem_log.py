import json

from streamod.core.problem import Problem
from streamod.ui.incident_log import MOST_RECENT, MOST_RECENT_PROBLEMS, IncidentLog
from streamod.ui.problems import MOST_MEMBERS
from tests.support.alerts import alert


def problem(id_, change, *suspects):
    first, named = suspects[0], [{"incident": each.id} for each in suspects]
    return Problem(change, "warning", "z", first.series, first.time, first.time, change, problem_id=id_, suspects=named)


def restarted(log):
    restored = IncidentLog()
    restored.restore(json.loads(json.dumps(log.save())))
    return restored


def test_a_storm_is_counted_whole_and_its_timeline_keeps_the_suspects_and_the_first_to_join():
    log, storm = IncidentLog(), [alert(host=f"h{n}") for n in range(2 * MOST_RECENT)]
    lines, joined = [problem("p", "started", storm[-1])], [("p", each.id) for each in storm]
    log.follow([*storm, alert(host="quiet")], lines, joined)
    log = restarted(log)
    log.follow([], lines, joined)  # as a sink is told when it opens
    log.follow([alert("resolved", host=f"h{n}") for n in reversed(range(len(storm)))])
    log.follow([], [problem("p", "resolved", storm[-1])])

    shown = restarted(log).problem("p")
    assert (shown["incidents"], shown["summary"], shown["ending"]) == (len(storm), "started", "resolved")
    assert [each["id"] for each in shown["timeline"]] == [each.id for each in [storm[-1], *storm[:MOST_MEMBERS]]]
    assert {each["end"] for each in shown["timeline"]} == {1000}
    assert [each["rank"] for each in shown["charted"]] == [1, None, None, None, None]
    assert [each.problem for each in log.open()] == [""]


def test_it_keeps_every_open_problem_and_the_latest_that_ended():
    log = IncidentLog()
    log.follow([], [problem("open", "started", alert(starts_at=0))])
    for n in range(MOST_RECENT_PROBLEMS + 2):
        log = restarted(log) if n == MOST_RECENT_PROBLEMS else log
        log.follow([], [problem(str(n), change, alert(starts_at=n)) for change in ("started", "resolved")])
    assert [each["id"] for each in log.listed_problems(1)] == ["open", str(MOST_RECENT_PROBLEMS + 1)]
    assert [log.problem(id_) is None for id_ in "012"] == [True, True, False]


def test_an_incident_from_before_problems_is_not_called_held_back():
    log = IncidentLog()
    log.restore([[alert().save(), None]])
    assert log.open()[0].problem is None
