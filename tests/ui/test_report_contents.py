import zlib
from base64 import b64decode

import numpy as np
import polars as pl
import pytest

from streamod.config.load import parse_config
from streamod.evaluation.backtest import Request, run_backtest
from streamod.evaluation.report import contents
from streamod.ui.history_kernel import POINT
from tests.support.alerts import DETECTOR
from tests.support.programs import streamod


def unpacked(subplot):
    planes = np.frombuffer(zlib.decompress(b64decode(subplot["packed"])), np.uint8).reshape(POINT.itemsize, -1)
    return planes.T.copy().view(POINT).ravel()


def test_past_its_limits_a_report_keeps_the_incidents_spikes_and_labels(tmp_path, monkeypatch):
    for name, limit in {"CHARTS": 3, "POINTS": 90, "PROBLEMS": 1, "INCIDENTS": 1, "WINDOWS": 6}.items():
        monkeypatch.setattr(contents, f"MOST_{name}", limit)
    values, faults = np.random.default_rng(0).uniform(49, 51, (1000, 10)), np.zeros((1000, 10), int)
    values[401, 7], values[777, 2], faults[[300, 302, 304, 900], 7] = 500, 55, 1
    rows = np.arange(values.size)
    columns = {"time": rows // 10, "host": [f"h{n % 10}" for n in rows], "cpu": values.ravel(), "fault": faults.ravel()}
    pl.DataFrame(columns).write_csv(path := tmp_path / "in.csv")
    config = parse_config({"sources": [{"type": "file", "path": path}], "detectors": [DETECTOR]})

    report = contents.contents(run_backtest(config, Request("fault", keep=True)))
    assert (report["chartable"], len(report["charts"])) == (10, 3)
    assert [each["start"] for each in report["listed"]] == [401]
    assert (report["problem_count"], [each["start"] for each in report["problems"]]) == (2, [401])
    subplots = [unpacked(chart["subplots"][0]) for chart in report["charts"]]
    assert sum(map(len, subplots)) <= 90
    assert [
        (np.nanmax(subplot["high"]), subplot["time"][np.nanargmax(subplot["high"])]) for subplot in subplots[:2]
    ] == [
        (500, 401),
        (55, 777),
    ]
    assert report["charts"][0]["labels"] == [[300, 300], [302, 302], [304, 304], [900, 900]]
    monkeypatch.setattr(contents, "MOST_WINDOWS", 2)
    report = contents.contents(run_backtest(config, Request("fault", keep=True)))
    assert report["charts"][0]["labels"] == [[300, 304], [900, 900]]


@pytest.mark.parametrize(("name", "message"), [("in.csv", "ending in .html"), ("no/out.html", "no such folder")])
def test_a_wrong_destination_is_refused_before_anything_is_overwritten(tmp_path, name, message):
    (tmp_path / "in.csv").write_text("1\n2\n")
    result = streamod("backtest", "in.csv", "--report", name, cwd=tmp_path)
    assert (result.returncode, (tmp_path / "in.csv").read_text()) == (2, "1\n2\n")
    assert message in result.stderr
