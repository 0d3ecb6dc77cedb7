"""Writes the store's series and incidents in Prometheus' text format.

prometheus_client would format the same labels for each metric of each scrape, which takes 10 times as long.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from hashlib import blake2b

from streamod.core.series import Series
from streamod.sinks.label_names import exported_labels
from streamod.sinks.prometheus.store import Snapshot

_GAUGE_NAMES = {
    "score": ("streamod_anomaly_score", "The highest recent score; above 1 is anomalous."),
    "expected": ("streamod_expected", "The value that the detector expected."),
    "lower": ("streamod_lower_bound", "The lowest value that counts as normal."),
    "upper": ("streamod_upper_bound", "The highest value that counts as normal."),
}
_FIRING = "streamod_alert_firing", "1 while an incident is open, or began a moment ago."
_TIE_BREAKER = "streamod_series_id"
# A gauge may not have `le` or `quantile`, and an alerting rule would overwrite `alertname`.
_RESERVED = ("detector", "metric", "severity", "le", "quantile", "alertname", _TIE_BREAKER)


class Exposition:
    """Caches the label text of the last scrape, so call it from one thread at a time."""

    def __init__(self) -> None:
        self._label_texts: dict[str, dict[bytes, str]] = {}

    def render(self, snapshot: Snapshot) -> Iterator[bytes]:
        shown = defaultdict(list, {detector: list(each.keys) for detector, each in snapshot.gauges.items()})
        for detector, key, _ in snapshot.incidents:
            shown[detector].append(key)
        self._label_texts = {detector: self._format_labels(detector, keys) for detector, keys in shown.items()}
        labels = {detector: _disambiguated(label_texts) for detector, label_texts in self._label_texts.items()}

        for field, (name, meaning) in _GAUGE_NAMES.items():
            yield _heading(name, meaning)
            for detector, gauges in snapshot.gauges.items():
                texts, numbers = labels[detector], getattr(gauges, field).tolist()
                pairs = zip(gauges.keys, numbers, strict=True)
                yield "".join([f"{name}{{{texts[key]}}} {n}\n" for key, n in pairs if not math.isnan(n)]).encode()
        yield _heading(*_FIRING)
        yield "".join(
            f'{_FIRING[0]}{{{labels[detector][key]},severity="{severity}"}} {firing:d}\n'
            for (detector, key, severity), firing in snapshot.incidents.items()
        ).encode()

    def _format_labels(self, detector: str, keys: Iterable[bytes]) -> dict[bytes, str]:
        known = self._label_texts.get(detector, {})
        return {key: known.get(key) or _label_text(detector, key) for key in dict.fromkeys(keys)}


def _heading(name: str, meaning: str) -> bytes:
    return f"# HELP {name} {meaning}\n# TYPE {name} gauge\n".encode()


def _label_text(detector: str, key: bytes) -> str:
    series = Series.from_key(key)
    pairs = [
        ("detector", detector),
        ("metric", series.name),
        *sorted(exported_labels(series.labels, _RESERVED).items()),
    ]
    return ",".join([f'{name}="{_escaped(text)}"' for name, text in pairs])


def _escaped(text: str) -> str:
    return text.replace("\\", "\\\\").replace("\n", "\\n").replace('"', '\\"')


def _disambiguated(label_texts: dict[bytes, str]) -> dict[bytes, str]:
    """Adds an id where series such as {a.b="1"} and {a_b="1"} collide, or Prometheus would keep only one."""
    counts = Counter(label_texts.values())
    if len(counts) == len(label_texts):
        return label_texts
    return {
        key: text if counts[text] == 1 else f'{text},{_TIE_BREAKER}="{blake2b(key, digest_size=8).hexdigest()}"'
        for key, text in label_texts.items()
    }
