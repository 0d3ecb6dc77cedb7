"""Calls that look right, and must not give a wrong answer in silence."""

import numpy as np
import pandas as pd
import pytest

import streamod
from streamod import ConfigError, Monitor, detect, explain
from tests.api.test_detect import wide

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "block",
    [{"type": "gaussian", "covariance": "full"}, "isolation_forest", "half_space_trees", "one_class_svm"],
)
def test_a_detector_of_relations_asks_for_features(block):
    for table in (wide(), wide().melt(var_name="name", ignore_index=False)):
        with pytest.raises(ConfigError, match=r"set 'features' to \['cpu', 'load'\]"):
            detect(table, block)
    with pytest.raises(ConfigError, match="'features'"):
        Monitor(block).update(wide())
    apart = detect(wide(), block, features=[])
    np.testing.assert_array_equal(apart.score[apart.name == "cpu"], detect(wide().cpu, block).score)


@pytest.mark.parametrize("model", [streamod.ZScore, streamod.Gaussian])
@pytest.mark.parametrize("features", [["CPU"], ["load", "CPU"], ["processor"], ["load", "processor"]])
def test_a_listed_feature_that_never_comes_is_named_once(model, features):
    detector = model(features=features)
    with pytest.warns(UserWarning, match=f"lacks the feature '{features[-1]}'") as caught:
        [(detector.score_one(row), detector.learn_one(row)) for row in wide().to_dict("records")]
    assert [each.filename for each in caught] == [__file__]


@pytest.mark.parametrize("model", [streamod.ZScore, streamod.Gaussian])
def test_a_renamed_feature_is_named_and_a_gap_is_not(model):
    detector = model()
    for row in wide().to_dict("records"):
        detector.learn_one(row)
    detector.score_one({"cpu": 50})
    with pytest.warns(UserWarning, match="did you mean 'CPU'"):
        detector.score_one({"CPU": 500})


def test_a_monitor_names_a_feature_that_never_comes():
    with pytest.warns(UserWarning, match="never saw the features 'CPU'"):
        Monitor("gaussian", features=["CPU", "load"]).update(wide())


def test_explain_takes_the_row_that_was_meant_or_refuses():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)), columns=["a", "b", "c"])
    frame.loc[300, "b"] = frame.loc[580, "c"] = 30
    sliced, dated = frame[100:], frame.set_axis(wide(600).index)

    def first(table, **where):
        return explain(table, max_size=1, **where).query("score < 2").features.sum()

    with pytest.raises(ConfigError, match=r"label=300.*position=300"):
        explain(sliced, row=300)
    assert first(sliced, label=300) == first(sliced, position=200) == first(frame, row=300) == ["b"]
    assert first(sliced, row=580) == first(dated, row=dated.c.idxmax()) == first(sliced, row=-20) == ["c"]
    with pytest.raises(ConfigError, match="2 rows have the index label 300"):
        explain(pd.concat([frame, frame]), label=300)


def test_detect_reads_a_file_with_the_keys_of_a_source(tmp_path):
    frame = wide().assign(core=np.arange(200) % 2)
    frame.to_csv(tmp_path / "export.dat", sep=";", decimal=",")
    keys = {"labels": "core", "timezone": "Asia/Tokyo"}
    expected = detect(frame, "zscore", **keys).reset_index(drop=True)
    for path in (tmp_path / "export.dat", str(tmp_path / "*.dat")):
        pd.testing.assert_frame_equal(detect(path, "zscore", time_field="when", format="csv", **keys), expected)


@pytest.mark.parametrize("spell", [str, float, "{} ms".format])
def test_text_cells_are_read_as_in_a_file(tmp_path, spell):
    frame = wide().round(2).rename_axis("time")
    frame = frame.assign(cpu=["ERR", *map(spell, frame.cpu[1:])], note=[None] * 150 + ["deploy"] + [None] * 49)
    frame.to_csv(tmp_path / "in.csv")
    with pytest.warns(UserWarning, match="'ERR' is not a finite number"):
        scores, of_file = (detect(each, "zscore") for each in (frame, tmp_path / "in.csv"))
    pd.testing.assert_frame_equal(scores.reset_index(drop=True), of_file)
    assert scores.score.idxmax() == frame.index[150]


def test_a_monitor_reads_columns_as_its_training_table_did():
    frame = pd.concat([wide()[["cpu"]].assign(unit=101), (wide()[["cpu"]] + 500).assign(unit=102)]).sort_index()
    scores = Monitor("zscore", train=frame[:200]).update(frame[200:201]).scores
    assert (list(scores.name), scores.score.iloc[0] < 1) == (["cpu"], True)
