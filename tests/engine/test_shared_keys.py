import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamod.core.errors import InputError
from tests.support.replay import Replay

NOISE = np.random.default_rng(1).uniform(99, 101, 200).tolist()
ZSCORE = {"type": "zscore"}


def fired(replay):
    return [line["value"] for line in replay.alerts if line["status"] == "firing"]


def test_the_textbook_example(tmp_path):
    (tmp_path / "good.csv").write_text("-5\n15\n0\n20\n-5\n25\n1000\n")
    replay = Replay(ZSCORE | {"k": 2, "train": str(tmp_path / "good.csv"), "learn": False})
    verdicts = replay.values([-5000, -3000, -1000, -500, 20, 60, 500, 800, 900]).verdicts
    assert verdicts["upper"] == pytest.approx([844.3856] * 9)
    assert np.flatnonzero(verdicts["score"] > 1).tolist() == [0, 1, 2, 8]


def test_zscore_accepts_a_lasting_shift_after_one_incident():
    replay = Replay(ZSCORE).values(NOISE * 5 + [value + 50 for value in NOISE * 30], step=60)
    assert [line.get("resolution") for line in replay.alerts] == [None, "accepted"]
    assert replay.verdicts["expected"][-1] == pytest.approx(150, abs=0.2)


@pytest.mark.parametrize(("warm_up", "unscored"), [(20, 20), ("1m", 6), (0, 2)])
def test_a_series_that_is_warming_up_has_no_score(warm_up, unscored):
    scores = Replay(ZSCORE | {"warm_up": warm_up}).values(NOISE, step=10).verdicts["score"]
    assert np.flatnonzero(np.isnan(scores)).tolist() == list(range(unscored))


@pytest.mark.parametrize(("direction", "expected"), [("both", [105, 95]), ("up", [105]), ("down", [95])])
def test_direction(direction, expected):
    replay = Replay(ZSCORE | {"direction": direction, "critical_at": "never"})
    assert fired(replay.values([*NOISE, 105, *NOISE, 95])) == expected


@pytest.mark.parametrize("least", [10, "10%"])
def test_min_deviation(least):
    assert fired(Replay(ZSCORE | {"min_deviation": least}).values([*NOISE, 108, *NOISE, 112])) == [112]


@given(st.floats(0.2, 5), st.sampled_from([0, 1, "2%"]), st.sampled_from(["zscore", "auto"]))
def test_a_score_is_above_one_exactly_outside_the_band(sensitivity, least, kind):
    values = np.array([*NOISE, *np.random.default_rng(2).standard_cauchy(200) + 100])
    verdicts = Replay({"type": kind, "sensitivity": sensitivity, "min_deviation": least}).values(values).verdicts
    assert ((values < verdicts["lower"]) | (values > verdicts["upper"])).tolist() == (verdicts["score"] > 1).tolist()


def test_sensitivity_multiplies_the_score():
    plain, keen = (Replay(ZSCORE | {"sensitivity": factor}).values(NOISE).verdicts["score"] for factor in (1, 2.5))
    np.testing.assert_allclose(keen, 2.5 * plain)


def test_a_faulty_reading_is_counted_but_neither_scored_nor_learned():
    replay = Replay(ZSCORE | {"valid_range": [0, 150]}).values([*NOISE, 65535, -1, 110])
    assert fired(replay) == [110]
    assert replay.rejected == {"out_of_range": 2}
    assert replay.reports[0].rejections[0].describe(0) == "value read 65535, outside the valid_range [0, 150]"


@pytest.mark.parametrize("place", [0, 100])
def test_an_absurd_value_does_not_blind_the_model(place):
    assert fired(Replay(ZSCORE).values([*NOISE[:place], 1e300, *NOISE, 110]))[-1] == 110


def test_a_series_that_lives_among_absurd_values_is_learned():
    assert fired(Replay(ZSCORE).values([value * 1e298 for value in [*NOISE, 110]])) == [110 * 1e298]


def test_training_passes_through_the_transforms_and_leaves_live_counters_alone(tmp_path):
    (tmp_path / "good.csv").write_text("\n".join(map(str, np.cumsum(NOISE))))
    replay = Replay(ZSCORE | {"train": str(tmp_path / "good.csv")}, transforms=[{"type": "rate"}])
    assert fired(replay.values([0, 100, 200, 400])) == [200]


def test_a_series_that_is_not_in_the_training_file_warms_up(tmp_path):
    (tmp_path / "good.csv").write_text("\n".join(map(str, NOISE)))
    replay = Replay(ZSCORE | {"train": str(tmp_path / "good.csv")}).values(NOISE[:10], name="other")
    assert np.isnan(replay.verdicts["score"]).all()


def test_training_that_teaches_nothing_is_refused(tmp_path):
    (tmp_path / "good.csv").write_text("memory\n1\n2\n")
    with pytest.raises(InputError, match="holds no sample that the detector zscore matches"):
        Replay(ZSCORE | {"match": "cpu", "train": str(tmp_path / "good.csv")})
