"""The files that the live page and the report are made of, and what a browser may do with them."""

import hashlib
import re
from base64 import b64encode
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from streamod.core.errors import StreamodError

STATIC = Path(__file__).parent / "static"
MOST_SUBPLOTS = 5  # features in one chart


def plotly_script() -> Path:
    """Finds Plotly's script without importing the package, of which nothing else is needed."""
    package = find_spec("plotly")
    if not (package and package.origin):
        raise StreamodError("charts need the package plotly, which is not installed")
    return Path(package.origin).parent / "package_data" / "plotly.min.js"


def hash_source(text: str) -> str:
    return f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def security_policy(scripts: str, styles: str) -> str:
    allowed = f"script-src {scripts}; style-src {styles} {_plotly_styles()}; img-src data:"
    return f"default-src 'none'; {allowed}; base-uri 'none'; form-action 'none'"


@cache
def _plotly_styles() -> str:
    """Plotly inserts two style elements: an empty one that it adds rules to, and one for maps."""
    for_maps = re.findall(rb"textContent=`(\.maplibregl-map[^`]*)`", plotly_script().read_bytes())
    return " ".join(hash_source(style.decode()) for style in [b"", *for_maps])
