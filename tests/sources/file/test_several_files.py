"""The files of one source are read as one table."""

from collections import Counter
from threading import Event
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

from streamod.config.load import parse_config
from streamod.core.errors import InputError
from streamod.sources.file.source import FileSettings
from tests.support.replay import START, Read, Replay

SUM = {"transforms": [{"type": "aggregate", "by": [], "stats": ["sum"]}], "detectors": [{"type": "zscore"}]}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("streamod.sources.file_bytes.BLOCK_BYTES", 4001)
    monkeypatch.setattr("streamod.sources.file.reader._PARQUET_ROWS", 300)
    monkeypatch.setattr("streamod.sources.file.order._LEAST_SORTED_ROWS", 100)


def write(path, **columns):
    getattr(pl.DataFrame(columns), {".csv": "write_csv", ".parquet": "write_parquet"}[path.suffix])(path)


def hosts(folder, suffix=".csv"):
    """A file for each host and half of the time, whose names are not in order of time."""
    for host in ("a", "bb", "cccccc"):
        for name, first in (("x", 1600), ("y", 0)):
            write(folder / f"{host}{name}{suffix}", time=START + 15 * (first + np.arange(1600)), host=host, x=10)
    (source,) = parse_config(SUM | {"sources": [{"type": "file", "path": folder / "*"}]}).sources
    return source


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_an_aggregate_over_a_file_for_each_host(tmp_path, suffix):
    scored = Replay(**SUM).feed(hosts(tmp_path, suffix).open().read()).scored
    sums = np.concatenate([each.values for each in scored]).ravel().tolist()
    assert (set(sums), len(sums) >= 799) == ({120}, True)


def test_an_unreadable_file_costs_the_merge_only_itself(tmp_path):
    settings, found = hosts(tmp_path), []
    (tmp_path / "b.csv").write_text("only words\n")
    with pytest.raises(InputError, match=r"b\.csv"):
        found.extend(settings.open().read())
    assert len(Read(found).samples) == 9600


@pytest.mark.parametrize("batches", [1, 4, 15])
def test_a_run_that_stops_in_a_merge_goes_on_with_each_row_once(tmp_path, batches):
    settings, found = hosts(tmp_path), []

    def run(source, most):
        def put(samples):
            found.extend(samples)
            if len(found) == most:
                stopping.set()

        stopping = Event()
        source.run(SimpleNamespace(stopping=stopping, keeps_position=True, put=put, at_rest=lambda: None))
        return source.save()

    (resumed := settings.open()).restore(run(settings.open(), batches))
    run(resumed, None)
    assert sorted(Read(found).samples) == sorted(Read(settings.open().read()).samples)


def names(path):
    return Counter(name for name, _, _ in Read(FileSettings(type="file", path=path).open().read()).samples)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_field_has_one_role_in_all_files(tmp_path, suffix):
    """Alone, the first day has a constant number and a constant word, and only the second shows what they are."""
    rows = np.arange(60)
    write(tmp_path / f"day1{suffix}", time=START + 60 * rows, nr=1, k="A", v=rows % 7 + 0.5)
    words = ["B" if n == 30 else "A" for n in rows]
    write(tmp_path / f"day2{suffix}", time=START + 60 * (60 + rows // 2), nr=rows % 2 + 1, k=words, v=rows % 7 + 0.5)
    assert names(tmp_path / "*") == {'v{nr="1"}': 90, 'v{nr="2"}': 30}
