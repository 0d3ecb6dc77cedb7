"""A series' labels under names that every version of Prometheus and Alertmanager accepts."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache

from streamod.sinks.score_table import exported_name


def exported_labels(labels: Mapping[str, str], reserved: tuple[str, ...]) -> dict[str, str]:
    """Leaves out empty labels, which those programs treat as absent.

    >>> exported_labels({"k8s.pod": "a", "5xx": "b", "__meta": "c", "severity": "d", "zone": ""}, ("severity",))
    {'k8s_pod': 'a', '_5xx': 'b', 'exported___meta': 'c', 'exported_severity': 'd'}
    """
    names = _exported_names(tuple(labels), reserved)
    return {name: text for name, text in zip(names, labels.values(), strict=True) if text}


@lru_cache(maxsize=1024)
def _exported_names(labels: tuple[str, ...], reserved: Collection[str]) -> list[str]:
    """When two names collide, the label that was already valid keeps its name."""
    kept = {label for label in labels if label == _valid_name(label) and label not in reserved}
    taken, names = {*kept, *reserved}, []
    for label in labels:
        names.append(label if label in kept else exported_name(_valid_name(label), taken))
        taken.add(names[-1])
    return names


def _valid_name(label: str) -> str:
    name = re.sub(r"^(?=[0-9]|\Z)|[^a-zA-Z0-9_]", "_", label)
    return f"exported_{name}" if name.startswith("__") else name
