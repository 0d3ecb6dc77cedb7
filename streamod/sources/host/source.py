"""This machine's CPU, memory, disks and network."""

import socket
import time
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import psutil

from streamod.core.batch import Samples
from streamod.core.series import Series
from streamod.core.settings import Interval
from streamod.sources.base import Feed, Source, SourceSettings

_NETWORK_COUNTERS = {
    "net_bytes_received": "bytes_recv",
    "net_bytes_sent": "bytes_sent",
    "net_packets_received": "packets_recv",
    "net_packets_sent": "packets_sent",
}
_IMAGES = ("squashfs", "erofs", "cramfs", "iso9660", "udf")  # always full
_MOUNTS_SECONDS = 60.0  # how long a list of mounted disks is trusted


class HostSettings(SourceSettings):
    """This machine's CPU, memory, disks and network."""

    interval: Interval = 1.0
    """The time between readings."""

    def open(self) -> Source:
        return Host(self.interval)


class Host(Source):
    def __init__(self, interval: float) -> None:
        self._interval = interval
        self._host = socket.gethostname()
        self._mounts: list[str] = []
        self._mounts_expire = 0.0
        self.description = f"this machine ({self._host})"

    def run(self, feed: Feed) -> None:
        psutil.cpu_percent(percpu=True)  # each call covers the time since this thread's last
        due = time.monotonic() + self._interval
        while not feed.stopping.wait(due - time.monotonic()):
            now = round(time.time(), 3)
            readings = [*self._processors(), *self._memory(), *self._disks(), *self._network()]
            series = [Series(name, labels | {"host": self._host}) for name, labels, _ in readings]
            values = np.array([value for _, _, value in readings], np.float64)
            feed.put([Samples.of(series, np.full(len(series), now), values)])
            feed.caught_up()
            # After a stall, readings in quick succession would cover too little time to mean anything.
            due = max(due + self._interval, time.monotonic() + self._interval / 2)

    def _processors(self) -> Iterator[tuple[str, dict[str, str], float]]:
        cores = psutil.cpu_percent(percpu=True)
        yield "cpu_usage_percent", {"core": "total"}, round(sum(cores) / len(cores), 2)
        for core, percent in enumerate(cores):
            yield "cpu_usage_percent", {"core": str(core)}, percent
        yield "load_average", {}, psutil.getloadavg()[0]

    def _memory(self) -> Iterator[tuple[str, dict[str, str], float]]:
        memory = psutil.virtual_memory()
        yield "memory_used_percent", {}, 100 * (1 - memory.available / memory.total)

    def _disks(self) -> Iterator[tuple[str, dict[str, str], float]]:
        if time.monotonic() > self._mounts_expire:
            # Not by the option `ro`: a service's sandbox mounts every disk read-only.
            writable = [disk for disk in psutil.disk_partitions() if disk.fstype not in _IMAGES]
            self._mounts = list({disk.device: disk.mountpoint for disk in reversed(writable)}.values()) or ["/"]
            self._mounts_expire = time.monotonic() + _MOUNTS_SECONDS
        for mount in self._mounts:
            with suppress(OSError, ZeroDivisionError):  # unmounted meanwhile, or not ours to see
                usage = psutil.disk_usage(mount)
                yield "disk_used_percent", {"mount": mount}, 100 * usage.used / (usage.used + usage.free)
        if traffic := psutil.disk_io_counters():
            yield "disk_bytes_read", {}, traffic.read_bytes
            yield "disk_bytes_written", {}, traffic.write_bytes

    def _network(self) -> Iterator[tuple[str, dict[str, str], float]]:
        for interface, counters in psutil.net_io_counters(pernic=True).items():
            for name, counter in _NETWORK_COUNTERS.items():
                yield name, {"interface": interface}, getattr(counters, counter)
            yield "net_errors", {"interface": interface}, counters.errin + counters.errout
