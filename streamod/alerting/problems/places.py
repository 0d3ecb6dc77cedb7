"""Where to look for a series' trouble: its service, workload or host."""

from streamod.core.series import Series
from streamod.core.targets import Target, owner_of, target_of

_SERVICES = ("service", "service.name", "service_name", "app")


def place_of(series: Series) -> Target:
    """The labels that name it. If none does, an empty label holds all of the series' labels, or else its name.

    >>> place_of(Series("cpu", {"pod": "cart-7d9f8b6c5-x2k4p"})), place_of(Series("cpu", {"host": "a", "core": "0"}))
    ((('workload', 'cart'),), (('host', 'a'),))
    """
    labels = series.labels
    for label in _SERVICES:
        if label in labels:
            return (*((("namespace", labels["namespace"]),) if "namespace" in labels else ()), (label, labels[label]))
    target = target_of(series)
    return owner_of(series, target) or target or (("", repr(sorted(labels.items()) or series.name)),)
