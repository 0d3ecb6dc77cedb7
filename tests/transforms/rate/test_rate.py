from tests.support.replay import Replay


def scored(replay):
    return [(time, value) for each in replay.scored for time, value in zip(each.times, each.values, strict=True)]


def rates(*transforms):
    return Replay({"type": "zscore"}, transforms=list(transforms) or [{"type": "rate"}])


def test_a_reset_gives_no_sample():
    assert scored(rates().values([100, 105, 120, 100, 110])) == [(1, 5), (2, 15), (4, 10)]


def test_a_repeated_or_late_reading_gives_none_and_spoils_nothing():
    replay = rates().send(
        [("bytes", 0, 0), ("bytes", 10, 100), ("bytes", 10, 100), ("bytes", 5, 50), ("bytes", 20, 300)]
    )
    assert scored(replay) == [(10, 10), (20, 20)]


def test_it_never_applies_twice_and_leaves_other_series_alone():
    replay = rates({"type": "rate", "match": "net_.*"}, {"type": "rate", "match": ".*_bytes"})
    assert scored(replay.values([0, 5, 15], "net_bytes").values([7], "cpu")) == [(1, 5), (2, 10), (0, 7)]
