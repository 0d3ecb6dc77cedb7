import os
import pty
import subprocess
import sys

import pytest

from streamod.checkpoint.folder import StateFolder
from tests.support.programs import STREAMOD, streamod

SPIKED = "".join(f"{50 + index % 3}\n" for index in range(200)) + "500\n"


def test_a_bare_column_on_stdin_needs_no_config():
    result = streamod("run", input=SPIKED)
    assert [(line["detector"], line["name"], line["value"]) for line in result.alerts] == [("auto", "value", 500)]
    assert (result.returncode, "201 samples in 1 series, 1 incident" in result.stderr) == (0, True)


def test_a_detector_block_may_be_given_inline(tmp_path):
    (tmp_path / "a.csv").write_text(SPIKED)
    assert streamod("run", tmp_path / "a.csv", "--detector", "{type: zscore, direction: down}").stdout == ""


def test_follow_and_listen(spawn, tmp_path):
    (tmp_path / "a.csv").write_text(SPIKED)
    run = spawn(*STREAMOD, "run", "--follow", tmp_path / "a.csv", "--listen", "0")
    run.wait_until(lambda: run.metric("streamod_alert_firing") == 1)
    assert (run.stop(), len(run.alerts)) == (0, 1)


def test_bad_lines_are_all_counted_and_a_few_shown():
    lines = [f"cpu {index} {index}\n" if index % 2 else "cpu twelve 5\n" for index in range(1, 2001)]
    result = streamod("run", input="".join(lines))
    assert "stdin line 2: the metric 'twelve' is not a finite number" in result.stderr
    assert result.stderr.count("twelve") == 10
    assert "1,000 samples" in result.stderr
    assert "1,000 rejected (1,000 bad_value)" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "text", "status", "message"),
    [
        ([], "", 1, "no sample could be read: the input is empty"),
        (["--format", "jsonl"], "a,b\n1,2\n", 1, "no sample could be read: stdin line 1: not JSON"),
        ([], "time,pod,value\n" + "".join(f"{n},r{n},1\n" for n in range(99)), 0, "the field 'pod' splits the input"),
        (["missing.csv"], "", 2, "missing.csv: no such file"),
        (["--config", "missing.yaml"], "", 2, "missing.yaml: No such file"),
        (["--detector", "zscor"], "", 2, "did you mean 'zscore'?"),
    ],
    ids=["empty", "wrong format", "never warm", "no file", "no config", "no detector"],
)
def test_what_went_wrong_is_said(arguments, text, status, message):
    result = streamod("run", *arguments, input=text)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_it_exits_quietly_when_its_reader_leaves(spawn):
    read, write = os.pipe()
    run = spawn(*STREAMOD, "run", stdout=write)
    os.close(write)
    os.close(read)
    run.write(SPIKED)
    assert (run.wait(), "error" in run.log) == (0, False)


@pytest.mark.parametrize(("closing", "message"), [("<&-", "standard input is closed"), (">&-", "output is closed")])
def test_a_closed_stream_is_named(closing, message):
    result = subprocess.run(["sh", "-c", f'"$@" run {closing}', "-", *STREAMOD], input=b"", capture_output=True)
    assert (result.returncode, result.stderr.count(b"\n"), message in result.stderr.decode()) == (1, 1, True)


def test_kernels_compile_where_no_cache_can_be_written():
    code = "import numpy; from streamod.join.routing_kernel import look_up; print(look_up(*[numpy.zeros(1, 'i4')] * 2))"
    env = os.environ | {"NUMBA_CACHE_DIR": "/dev/null/cache"}
    result = subprocess.run([sys.executable, "-c", code], env=env, capture_output=True, text=True)
    assert (result.stdout, "cannot write /dev/null/cache" in result.stderr) == ("[0]\n", True)


def test_a_file_on_standard_input_is_a_replay(spawn, write_config, tmp_path):
    (tmp_path / "a.csv").write_text(SPIKED)
    config = write_config({"sources": ["stdin"], "detectors": ["zscore"], "state": {"path": "state"}})
    with (tmp_path / "a.csv").open() as file:
        run = spawn(*STREAMOD, "run", "--config", config, stdin=file)
    assert (run.wait(), len(run.alerts)) == (0, 1)
    assert StateFolder(tmp_path / "state").load().facts["engine"]["sources"] == {}  # live ones are numbered there


def test_a_terminal_gets_words_and_colour_but_no_escapes_from_the_input(spawn):
    screen, terminal = pty.openpty()
    run = spawn(*STREAMOD, "run", stdout=terminal, env={**os.environ, "NO_COLOR": ""})
    run.write("".join(f'{{"host": "\\u001b[2J\\nx", "cpu": {value}}}\n' for value in SPIKED.split()))
    run.popen.stdin.close()
    assert run.wait() == 0
    (line,) = os.read(screen, 4096).decode().splitlines()
    assert "\x1b[31m\x1b[1mCRITICAL" in line
    assert r"\x1b[2J\nx: cpu is 500" in line
    assert ", 1 incident]" in line
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numba", "polars", "numpy", "pydantic", "pandas", "river"}),
        (["run"], {"pandas", "river", "aiohttp"}),
    ],
)
def test_heavy_libraries_are_imported_only_when_needed(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "streamod", *arguments]
    log = subprocess.run(command, input=SPIKED, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "click" in imported
    assert not imported & unwanted
