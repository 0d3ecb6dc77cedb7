import pytest

from streamod.config.load import parse_config
from streamod.runtime.assembly import precompile
from streamod.transforms.aggregate import windows_kernel as windows
from tests.support.replay import Read

COMPILED_FORMATS = ["csv", "jsonl", "graphite", "prometheus", "influx", "statsd", "access_log", "logfmt"]


@pytest.mark.parametrize("format", COMPILED_FORMATS)
def test_each_format_has_an_example_that_it_reads(format):
    read = Read(parse_config({"sources": [{"type": "stdin", "format": format}]}).sources[0].examples())
    assert read.samples
    assert not read.rejected


@pytest.mark.parametrize(
    ("config", "needed"),
    [
        ({}, False),
        ({"transforms": [{"type": "aggregate", "match": "x"}]}, True),
        ({"sources": [{"type": "udp", "listen": 0, "format": "statsd"}]}, True),
        ({"sources": [{"type": "udp", "listen": 0}]}, True),
        ({"sources": [{"type": "stdin", "pattern": "(?P<took>.*)"}]}, True),
    ],
)
def test_windows_are_precompiled_only_where_they_are_needed(config, needed, monkeypatch):
    calls = []
    monkeypatch.setattr(windows, "accumulate", lambda ids, *_: calls.append(ids) or len(ids))
    precompile(parse_config(config | {"detectors": ["zscore"]}))
    assert bool(calls) == needed


def test_the_examples_of_several_formats_cause_no_warning(caplog):
    sources = [{"type": "udp", "listen": 0, "format": format} for format in COMPILED_FORMATS]
    precompile(parse_config({"sources": sources, "detectors": ["zscore"]}))
    assert not caplog.text
