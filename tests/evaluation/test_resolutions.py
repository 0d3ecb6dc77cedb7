import re

import polars as pl

from streamod import Monitor
from tests.evaluation.histories import history, save
from tests.support.commands import backtest, command

KEYS = {"type": "zscore", "k": 6, "accept_after": "2h"}


def test_every_output_says_how_each_incident_ended(tmp_path):
    row = pl.int_range(3000)
    table = (
        history([200], rows=3000).drop("label").with_columns(pl.col("cpu") + 30 * (row >= 500) + 900 * (row >= 2995))
    )
    arguments = save(tmp_path, table), "--detector", KEYS
    assert backtest(*arguments)["resolutions"] == {"recovered": 1, "accepted": 1, "open": 1}
    printed = command("backtest", *arguments, "--report", tmp_path / "out.html").stdout
    assert re.findall(r"(\S+) +(?:warning|critical) +[\d,.]+ +cpu", printed) == ["recovered", "accepted", "-"]
    assert re.search(r"ended as accepted +1", printed)
    page = (tmp_path / "out.html").read_text()
    assert re.findall(r'"resolution":"?(\w+)', page)[-3:] == ["recovered", "accepted", "null"]  # problems come first
    alerts = Monitor(KEYS).update(table).alerts
    assert [each["resolution"] for each in alerts if each["status"] == "resolved"] == ["recovered", "accepted"]
