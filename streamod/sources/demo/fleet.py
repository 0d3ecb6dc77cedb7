"""A made-up web shop: its metrics at any time, and its faults."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from streamod.core.arrays import Floats
from streamod.core.series import Series

MINUTE, HOUR, DAY = 60.0, 3600.0, 86400.0
WEB = [f"web-{number}" for number in range(1, 7)]
LINK = ["net_in_mbps", "net_out_mbps", "connections"]  # these move together
SERVICES = ["payments", "checkout", "storefront", "search"]
FAULT_EVERY = 6 * MINUTE  # far enough apart to be separate problems
_FIRST_FAULT = -4 * MINUTE


class Metric(NamedTuple):
    name: str
    place: str  # a host or a service
    night: float
    noon: float
    noise: float
    backup: float = 0.0  # added for half an hour at 02:00 every night, which is no incident


class Fault(NamedTuple):
    name: str
    place: str  # a host or a service
    start: float  # in seconds from the start of the demo
    length: float
    times: float = 1.0
    plus: float = 0.0
    ramp: bool = False


def _metrics() -> Iterator[Metric]:
    for number, host in enumerate(WEB):
        size = 1 + 0.06 * number
        yield Metric("requests_per_second", host, 120 * size, 540 * size, 12)
        yield Metric("cpu_usage_percent", host, 14 * size, 44 * size, 1.3)
        yield Metric("latency_p95_ms", host, 82, 118 * size, 3)
        yield Metric("memory_used_percent", host, 48 * size, 52 * size, 0.3)
    for host in ("db-1", "db-2"):
        yield Metric("queries_per_second", host, 900, 3800, 70)
        yield Metric("disk_write_mbps", host, 12, 38, 1.5, backup=60)
        yield Metric("replication_lag_ms", host, 20, 34, 1.5)
    for host in ("edge-1", "edge-2"):
        yield Metric("net_in_mbps", host, 40, 170, 2)
        yield Metric("net_out_mbps", host, 260, 1150, 12)
        yield Metric("connections", host, 1500, 6200, 60)
    for number, service in enumerate(SERVICES):
        yield Metric("latency_p95_ms", service, 60 + 35 * number, 80 + 45 * number, 3)
        yield Metric("errors_per_minute", service, 14, 22, 1)
    yield Metric("db_pool_used_percent", "payments", 12, 24, 1)
    yield Metric("orders_per_minute", "checkout", 35, 190, 4)
    yield Metric("queue_depth", "checkout", 20, 60, 4)


METRICS = list(_metrics())
SERIES = [Series(metric.name, {"service" if metric.place in SERVICES else "host": metric.place}) for metric in METRICS]
_COLUMNS = {(metric.name, metric.place): column for column, metric in enumerate(METRICS)}
_NIGHT, _NOON, _NOISE, _BACKUP = np.array([metric[2:] for metric in METRICS]).T

_PAST = [
    Fault("requests_per_second", "web-5", -31 * HOUR, 20 * MINUTE, times=0.05),
    Fault("replication_lag_ms", "db-2", -19 * HOUR, 12 * MINUTE, plus=70),
    Fault("latency_p95_ms", "web-3", -14 * HOUR, 15 * MINUTE, times=1.9),
    Fault("memory_used_percent", "web-4", -6 * HOUR, 50 * MINUTE, plus=24, ramp=True),
    Fault("orders_per_minute", "checkout", -2 * HOUR, 9 * MINUTE, times=0.1),
    Fault("cpu_usage_percent", "web-2", -50 * MINUTE, 5, plus=16),
    Fault("net_out_mbps", "edge-1", -18 * MINUTE, 30 * MINUTE, plus=1500),
]
_SPREADING = [  # payments runs out of database connections, and the services that call it follow
    Fault("db_pool_used_percent", "payments", 0, 600, plus=72),
    Fault("latency_p95_ms", "payments", 10, 590, times=12),
    Fault("errors_per_minute", "payments", 20, 580, times=15),
    Fault("latency_p95_ms", "checkout", 50, 560, times=4),
    Fault("orders_per_minute", "checkout", 70, 550, times=0.3),
    Fault("latency_p95_ms", "storefront", 110, 520, times=2.2),
]
_SPREADS_EVERY = 10  # faults
_RECURRING = [  # each strikes the places that have its metric in turn
    Fault("requests_per_second", "", 0, 60, times=0.1),
    Fault("replication_lag_ms", "", 0, 40, plus=60),
    Fault("queue_depth", "", 0, 90, plus=160, ramp=True),
    Fault("connections", "", 0, 50, times=2.2),
    Fault("cpu_usage_percent", "", 0, 30, plus=35),
    Fault("queries_per_second", "", 0, 60, times=0.3),
    Fault("memory_used_percent", "", 0, 120, plus=20, ramp=True),
]


class Fleet:
    def __init__(self, start: float) -> None:
        self._start = start
        self._random = np.random.default_rng(1)

    def readings(self, times: Floats) -> Floats:
        """Times × METRICS."""
        hour = times % DAY / HOUR
        busy = 0.5 - 0.44 * np.cos((hour - 3) * np.pi / 12) - 0.11 * np.cos((hour - 4) * np.pi / 6)
        values = self._random.standard_normal((len(times), len(METRICS))) * _NOISE + _NIGHT
        values += busy[:, None] * (_NOON - _NIGHT)
        values[(hour >= 2) & (hour < 2.5)] += _BACKUP
        elapsed = times - self._start
        for fault in _faults(elapsed[0], elapsed[-1]):
            progress, column = (elapsed - fault.start) / fault.length, _COLUMNS[fault.name, fault.place]
            during = (progress >= 0) & (progress < 1)
            values[during, column] *= fault.times
            values[during, column] += fault.plus * (progress[during] if fault.ramp else 1)
        readings: Floats = np.maximum(values, 0).round(2)
        return readings


def _faults(first: float, last: float) -> Iterator[Fault]:
    """The faults that may overlap this range of time."""
    yield from _PAST
    longest = max(fault.start + fault.length for fault in _SPREADING + _RECURRING)
    earliest, latest = (int((time - _FIRST_FAULT) // FAULT_EVERY) for time in (first - longest, last))
    for number in range(max(earliest, 0), latest + 1):
        start = _FIRST_FAULT + number * FAULT_EVERY
        if number % _SPREADS_EVERY:
            turn, kind = divmod(number - 1, len(_RECURRING))
            places = [metric.place for metric in METRICS if metric.name == _RECURRING[kind].name]
            yield _RECURRING[kind]._replace(place=places[-1 - turn % len(places)], start=start)
        else:
            yield from (fault._replace(start=start + fault.start) for fault in _SPREADING)
