"""The units that dashboards write after a number, and what each is in seconds, bytes or plain counts."""

_SMALL = {"n": 1e-9, "μ": 1e-6, "u": 1e-6, "m": 1e-3}
_LARGE = {"": 1.0, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}
_BINARY = {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTPE", 1)}
_COUNTS = {"": 1.0, "K": 1e3, "M": 1e6, "B": 1e9, "T": 1e12}
_PERIODS = {"sec": 1.0, "min": 60.0, "hour": 3600.0, "day": 86400.0, "week": 604800.0, "year": 31536000.0}
_RATES = ("ops/s", "req/s", "rd/s", "wr/s", "io/s", "c/s", "ops/m", "req/m", "c/m", "ops", "rps", "reqps", "iops")


def _prefixed(prefixes: dict[str, float], *units: str) -> dict[str, float]:
    return {prefix + unit: scale for prefix, scale in prefixes.items() for unit in units}


# Without blanks. A bare "m" is left out, since it is a minute as often as a thousandth.
UNITS = {
    **_LARGE,
    "Mil": 1e6,
    "Bil": 1e9,
    "Tri": 1e12,
    "s": 1.0,
    "h": 3600.0,
    "d": 86400.0,
    **dict.fromkeys(("%", "°C", "°F", "°", "€", "$", "£", "dB", "dBm", "rpm", "ppm"), 1.0),
    **_PERIODS,
    **{f"{period}s": scale for period, scale in _PERIODS.items()},
    **_prefixed(_SMALL, "s", "W", "V", "A"),
    **_prefixed(_LARGE, "W", "Wh", "V", "Hz", "p/s", "pps"),
    **_prefixed(_LARGE | _BINARY, "B", "B/s", "b", "b/s", "bit", "bit/s", "Bps", "bps"),
    **_prefixed(_COUNTS, *_RATES),
    **_BINARY,
    "A": 1.0,
}
