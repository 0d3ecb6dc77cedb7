"""Runs streamod and other real programs, and waits on what they do."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from contextlib import suppress

import pytest
from prometheus_client.parser import text_string_to_metric_families

STREAMOD = (sys.executable, "-m", "streamod")
PATIENCE = 120  # seconds; a first run compiles, perhaps on a busy machine


def streamod(*arguments, input=b"", **options):
    """Runs a command to its end. The result has `alerts` too."""
    data = input.encode() if isinstance(input, str) else input
    command = [*STREAMOD, *map(str, arguments)]
    result = subprocess.run(command, input=data, capture_output=True, timeout=PATIENCE, **options)
    result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
    assert "Traceback" not in result.stderr, result.stderr
    result.alerts = [json.loads(line) for line in result.stdout.splitlines() if line.startswith('{"id"')]
    return result


def program(name, package):
    """The path of a program that a test needs."""
    if path := shutil.which(name) or shutil.which(name, path="/usr/sbin"):
        return path
    message = f"{name} is missing: apt-get install {package}"
    return pytest.fail(message) if os.environ.get("CI") == "true" else pytest.skip(message)


def eventually(condition, explain=lambda: ""):
    """The condition's first true result."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still waiting\n{explain()}"
        time.sleep(0.02)
    return result


def free_port():
    """For programs that cannot be given port 0."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def fetch(url, data=None, headers=None):
    """The status and body; the status is None while nothing listens."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, data, headers or {}), timeout=PATIENCE) as response:
            return response.status, response.read().decode(errors="replace")
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode(errors="replace")
    except OSError:
        return None, ""


class Process:
    """A running program whose output is collected line by line."""

    def __init__(self, command, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.popen = subprocess.Popen(list(map(str, command)), **pipes | options)
        self.out, self.err = [], []
        self._readers = [
            threading.Thread(target=self._collect, args=pair, daemon=True)
            for pair in ((self.popen.stdout, self.out), (self.popen.stderr, self.err))
            if pair[0]
        ]
        for reader in self._readers:
            reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.popen.terminate()
        try:
            self.popen.wait(5)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            self.popen.wait()
        if self.popen.stdin:
            with suppress(BrokenPipeError):
                self.popen.stdin.close()

    @staticmethod
    def _collect(pipe, lines):
        with pipe:
            for line in pipe:
                lines.append(line.decode(errors="replace"))

    @property
    def log(self):
        return "".join(self.err)

    @property
    def alerts(self):
        return [json.loads(line) for line in self.out]

    def write(self, data):
        self.popen.stdin.write(data.encode() if isinstance(data, str) else data)
        self.popen.stdin.flush()

    def wait_until(self, condition):
        def met():
            ended = not any(reader.is_alive() for reader in self._readers)
            result = condition()
            assert result or not ended, f"the program ended\n{self.log}"
            return result

        return eventually(met, lambda: self.log)

    def wait_for_log(self, pattern):
        return self.wait_until(lambda: re.search(pattern, self.log))

    def address(self, after):
        """Where streamod says that it listens, as in `address("tcp ")`."""
        return "127.0.0.1", int(self.wait_for_log(rf"{after}127\.0\.0\.1:(\d+)")[1])

    @property
    def url(self):
        return "http://{}:{}".format(*self.address("metrics at http://"))

    def metric(self, name, **labels):
        """The sum of streamod's own samples with these labels, or None if there is none."""
        families = text_string_to_metric_families(fetch(f"{self.url}/metrics")[1])
        samples = (sample for family in families for sample in family.samples)
        values = [sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items()]
        return sum(values) if values else None

    def stop(self, number=signal.SIGTERM):
        self.popen.send_signal(number)
        return self.wait()

    def wait(self):
        status = self.popen.wait(PATIENCE)
        for reader in self._readers:
            reader.join(PATIENCE)
        assert "Traceback" not in self.log, self.log
        return status
