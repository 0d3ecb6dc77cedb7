"""Fills in the part of Prometheus' template notation that annotations commonly use. Nothing is ever run."""

import math
import re
from collections.abc import Callable, Mapping

_FUNCTION = r'humanize(?:1024|Percentage|Duration)?|printf\s+"[^"%]*%\d{0,2}(?:\.\d{1,2})?[efg](?:[^"%]|%%)*"'
_ACTION = re.compile(
    rf"""(?:\s*\{{\{{-\s|\{{\{{)\s*(?:
        (?P<all>\$labels|\.Labels)(?:\.(?P<label>[\w.]+))?
        | index\s+(?:\$labels|\.Labels)\s+"(?P<quoted>[^"]*)"
        | (?:(?P<before>{_FUNCTION})\s+)?(?:\$value|\.Value)(?:\s*\|\s*(?P<after>{_FUNCTION}))?
    )\s*(?:\s-\}}\}}\s*|\}}\}})""",
    re.VERBOSE,
)


def expand(template: str, labels: Mapping[str, str], value: float, metric: str = "") -> str:
    """It makes one pass, so a label's own text is never expanded. Any other action stays as it is written.

    >>> expand('{{ $labels.host }} is at {{ $value | printf "%.1f%%" }} {{ end }}', {"host": "{{ $value }}"}, 97.24)
    '{{ $value }} is at 97.2% {{ end }}'
    """

    def fill(action: re.Match[str]) -> str:
        if (name := action["label"] or action["quoted"]) is not None:
            return labels.get(name) or _other_label(name, labels, metric)
        if action["all"]:
            return f"map[{' '.join(f'{name}:{text}' for name, text in sorted(labels.items()))}]"
        return _number(value, action["before"] or action["after"] or "")

    return _ACTION.sub(fill, template) if "{{" in template else template


def _other_label(name: str, labels: Mapping[str, str], metric: str) -> str:
    """Takes the names that Prometheus would show: `k8s_pod` for `k8s.pod`, and `metric`. A missing label is empty."""
    exported = {re.sub(r"\W", "_", label): text for label, text in labels.items()}
    return exported.get(name, metric if name in ("metric", "__name__") else "")


def _number(value: float, function: str) -> str:
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else f"{value:+}".replace("inf", "Inf")
    if function.startswith("printf"):
        return function.split('"')[1] % value
    return _FORMATS[function](value)


def _with_prefix(value: float, base: int, large: list[str], small: str = "") -> str:
    prefix = ""
    for each in large:
        if abs(value) >= base:
            value, prefix = value / base, each
    for each in "" if prefix else small:
        if 0 < abs(value) < 1:
            value, prefix = value * base, each
    return f"{value:.4g}{prefix}"


def _duration(seconds: float) -> str:
    if abs(seconds) < 60:
        return f"{_with_prefix(seconds, 1000, [], 'munpfazy')}s"
    minutes, hours, days = (int(abs(seconds) // unit) for unit in (60, 3600, 86400))
    parts = [f"{days}d"] * (days > 0) + [f"{hours % 24}h"] * (hours > 0)
    return "-" * (seconds < 0) + " ".join([*parts, f"{minutes % 60}m {int(abs(seconds)) % 60}s"])


_FORMATS: dict[str, Callable[[float], str]] = {
    "": lambda value: f"{value:.10g}",
    "humanize": lambda value: _with_prefix(value, 1000, [*"kMGTPEZY"], "munpfazy"),
    "humanize1024": lambda value: _with_prefix(value, 1024, [f"{each}i" for each in "kMGTPEZY"]),
    "humanizePercentage": lambda value: f"{100 * value:.4g}%",
    "humanizeDuration": _duration,
}
