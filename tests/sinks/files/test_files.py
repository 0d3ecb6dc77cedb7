import csv
import json

import polars as pl
import pytest

from streamod.sinks.score_table import ScoreTable
from tests.support.programs import streamod
from tests.support.replay import Replay

CALM = "".join(f'{{"time": {time}, "host": "a", "cpu": {time % 2}}}\n' for time in range(60))
SPIKE = '{"time": 60.25, "host": "a", "cpu": 9}\n'
COLUMNS = ["time", "detector", "name", "host", "value", "score", "expected", "lower", "upper", "raw"]
READERS = {"csv": pl.read_csv, "jsonl": pl.read_ndjson, "parquet": pl.read_parquet}


def config(*sinks):
    return {"sources": [{"type": "stdin"}], "detectors": [{"type": "zscore"}], "sinks": list(sinks)}


@pytest.fixture
def scores(serve, tmp_path):
    """Every kind of scores file, after a run in which labels appear late, clash and look like formulas."""
    run = serve(config({"type": "stdout"}, *({"type": "scores", "path": f"scores.{kind}"} for kind in READERS)))
    run.write(CALM + SPIKE)
    run.wait_until(lambda: all((tmp_path / f"scores.{kind}").stat().st_size for kind in ("csv", "jsonl")) and run.out)
    run.write('{"time": 61, "host": "=1+1", "zone": "eu", "score": "high", "cpu": 1}\n')
    run.popen.stdin.close()
    assert run.wait() == 0
    return {kind: read(tmp_path / f"scores.{kind}") for kind, read in READERS.items()}


def test_every_sample_has_a_row_in_every_kind_of_file(scores, tmp_path):
    for table in scores.values():
        assert table["score"].is_null().arg_true().to_list() == [*range(50), 61]
        assert table.select(COLUMNS[1:]).row(60) == pytest.approx(("zscore", "cpu", "a", 9, 17 / 3, 0.5, -1, 2, 17))
    assert scores["csv"].columns == [*COLUMNS, "other_labels"]
    assert scores["csv"]["time"].to_list()[59:61] == ["1970-01-01T00:00:59Z", "1970-01-01T00:01:00.250Z"]
    assert json.loads(scores["csv"]["other_labels"][-1]) == {"zone": "eu", "score": "high"}
    assert scores["jsonl"]["zone", "exported_score"].row(-1) == ("eu", "high")
    assert [table["host"][-1] for table in scores.values()] == ["'=1+1", "=1+1", "=1+1"]
    assert not list(tmp_path.glob("*.parts-*"))


def test_a_scores_file_with_no_rows_still_has_its_header(write_config, tmp_path):
    settings = config({"type": "scores", "path": "scores.csv"}) | {"detectors": [{"match": "memory"}]}
    result = streamod("run", "--config", write_config(settings), input=CALM)
    assert "matched no series" in result.stderr
    assert next(csv.reader((tmp_path / "scores.csv").open()))[:3] == COLUMNS[:3]


def test_the_alert_file_is_appended_to_and_equals_stdout(write_config, tmp_path):
    path = write_config(config({"type": "stdout"}, {"type": "file", "path": "new/alerts.jsonl"}))
    printed = [streamod("run", "--config", path, input=CALM + SPIKE).stdout for _ in range(2)]
    assert (tmp_path / "new/alerts.jsonl").read_text() == "".join(printed) != ""


def test_a_full_disk_fails_a_replay_and_spares_the_other_sinks(write_config):
    path = write_config(config({"type": "file", "path": "/dev/full"}, {"type": "stdout"}))
    result = streamod("run", "--config", path, input=CALM + SPIKE)
    assert (result.returncode, len(result.alerts)) == (1, 1)
    assert "No space left" in result.stderr
    assert "1 dropped by the sink file" in result.stderr


def test_a_slot_that_changes_hands_is_named_anew():
    replay, table = Replay({"type": "zscore"}), ScoreTable([])
    replay.send([("old", 1, 1), ("steady", 1, 1)], now=1).send([("steady", 1e6, 1)], now=1e6).tick(1e6)
    replay.send([("new", 1e6, 1), ("steady", 1e6, 1)], now=1e6)
    assert replay.scored[-1].slots.tolist() == [0, 1]
    assert [name for scored in replay.scored for name in table.frame(scored)["name"]][2:] == ["steady", "new", "steady"]
