"""Remembers which metrics a Prometheus sender has declared to be counters, and which not."""

import numpy as np

from streamod.core.arrays import Fingerprints
from streamod.core.batch import is_among, salt
from streamod.core.metadata import COUNTER, traits_for
from streamod.formats.points.kernel import fingerprint_of

# In the order in which remote write numbers them.
TYPES = ("unknown", "counter", "gauge", "histogram", "gaugehistogram", "summary", "info", "stateset")
MOST_NAMES = 100_000
LONGEST_NAME = 1000
_PARTS = ("_count", "_sum", "_bucket")


def is_counter(name: str, type: str) -> bool | None:
    """Whether a sample of this name in a family of this type is a counter, or None if the type does not say."""
    if type in ("histogram", "summary"):
        return name.endswith(_PARTS)
    return type == "counter" if type in TYPES[1:] else None


class MetricTypes:
    def __init__(self) -> None:
        self._counters: dict[str, bool] = {}
        self._overrides: set[int] = set()  # fingerprints of the names that suggest the wrong type
        self._sorted: Fingerprints | None = None

    def declare(self, family: str, type: str) -> None:
        if type not in TYPES[1:] or len(family) > LONGEST_NAME or len(self._counters) >= MOST_NAMES:
            return
        if type in ("histogram", "summary"):  # their counters are known by their suffixes
            type = "gauge"
        for name in [family + part for part in _PARTS] if type == "gaugehistogram" else [family]:
            # OpenMetrics calls the family of `x_total` just `x`, which may be a gauge's name too. So a gauge stays one.
            counter = type == "counter" and self._counters.get(name, True)
            if self._counters.get(name) != counter:
                self._counters[name], self._sorted = counter, None
                fingerprint = int(fingerprint_of(np.frombuffer(name.encode(), np.uint8)))
                overrides = counter != bool(traits_for(name) & COUNTER)
                (self._overrides.add if overrides else self._overrides.discard)(fingerprint)

    def counter(self, name: str) -> bool | None:
        return self._counters.get(name)

    def salted(self, prints: Fingerprints, name_prints: Fingerprints) -> Fingerprints:
        """Changes the fingerprints of series whose declared type overrides their name's, to have them named again."""
        if self._sorted is None:
            self._sorted = np.sort(np.fromiter(self._overrides, np.uint64))
        if not len(self._sorted):
            return prints.copy()
        return np.where(is_among(name_prints, self._sorted), prints + salt("declared"), prints)
