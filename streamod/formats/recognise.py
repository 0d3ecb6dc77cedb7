"""Tells the format of an input that does not name one."""

import re
from pathlib import PurePath

from streamod.formats.csv.layout import MOST_TITLE_LINES, has_number

_EXTENSIONS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".graphite": "graphite",
    ".prom": "prometheus",
    ".influx": "influx",
    ".lp": "influx",
    ".statsd": "statsd",
    ".logfmt": "logfmt",
    ".parquet": "parquet",
}
# Programs whose output passes for a plainer format, by how it begins.
_DIALECTS = {
    "influx_csv": (
        "csv",
        r"(#(group|datatype|default),.*\n)*,?result,table,|#(group,false,false|datatype,string,long),",
    ),
    "sar": ("csv", r"Linux \S+ \(\S+\)\s+\d"),
    "sadf": ("csv", r"# hostname;interval;timestamp;|[^;\s]+;-1;[^;]+;LINUX-RESTART"),
    "vmstat": ("csv", r"-*(procs|disk)-* .*-timestamp-"),
    "query_range": ("jsonl", r'\{ *"metric" *: *\{.*\}, *"(values|histograms)" *: *\[ *\['),
}
_NUMBER = r"([-+]?(\d*\.)?\d+([eE][-+]?\d+)?|NaN|[-+]Inf)"
_LINES = {
    "csv": re.compile(r'(?i)"?sep=."?\s*$|"[^"]*"[,;\t]"'),  # a quoted header may hold pairs: "cpu{host=""a""}"
    "prometheus": re.compile(
        r'# (HELP|TYPE) \S+ |[A-Za-z_:][\w:.]* ?\{(\s*([\w.]+|"[^"]*")\s*=\s*".*)?\}\s+[-+.\w]+(\s|$)'
        rf'|\{{\s*("[^"]*"\s*[,=}}]|[\w.]+\s*=\s*").*\s{_NUMBER}\s*$'
        rf"|[A-Za-z_:][\w:]*\s+{_NUMBER}\s+\d{{13}}\s*$"  # Graphite counts seconds
    ),
    "jsonl": re.compile(r"\s*\{"),
    "graphite": re.compile(
        r"\s*(?![-+.\d:T/]+\s)[^\s,]+(;\S+)?\s+([-+.\de]+|nan|nil)\s+(-1|[\d.]+)\s*$", re.IGNORECASE
    ),
    "access_log": re.compile(r'(\S+ ){3,5}\[[^\]]+\] ".*" \d{3} (\d+|-)(\s|$)'),
    "statsd": re.compile(r"[^:|]+:[^|]+\|(c|g|ms|h|d|s)(\|[@#a-zA-Z]|:|\s*$)|_e\{\d+,\d+\}:|_sc\|"),
}
# A title above a table may look like these too.
_PAIRS = {
    "influx": re.compile(
        r"(?!\d{4}-)(\\.|[^\s,=#\\])+(,(\\.|[^\s\\])+)? +"
        r'(\\.|[^\s,=\\])+=([-\d."]|[tTfF]\w{0,4}\b)(\S*( \d+\s*$|\s*$|.*")|(?<=").*)'
    ),
    "logfmt": re.compile(r"\s*[\w.@/-]+=(\S|\s+[\w.@/-]+=)"),
}
_BARE_SAMPLE = re.compile(rf"([a-z_:][\w:]*|\w+_[\w:]*)\s+{_NUMBER}\s*$")  # of Prometheus, unless under a header
_NO_TITLE = re.compile(r"([^=]*=){3}|.* value=|[^\s,]+,[^\s=]+=\S+ +[^\s=]+=|.* \d{9,}\s*$")  # pairs, not a title


def format_of_path(path: PurePath) -> str | None:
    return _EXTENSIONS.get(PurePath(path.name.lower().removesuffix(".gz")).suffix)


def dialect_of(format: str, data: bytes) -> str:
    """The format that reads these first lines best, which may be a special kind of the one that was named."""
    text = data[:8192].decode(errors="replace").lstrip()
    return next((name for name, (of, start) in _DIALECTS.items() if of == format and re.match(start, text)), format)


def format_of_lines(data: bytes, last: bool, untitled: bool = False) -> str | None:
    """The format of the first line that shows one, or None if more lines are needed. More lines never change it."""
    lines = data.split(b"\n", MOST_TITLE_LINES)[:-1]
    texts = [line[:4096].decode(errors="replace") for line in lines if line.strip()]
    suspected, has_header = None, False
    for text in texts:
        if dialect_of("csv", text.encode()) != "csv":
            return "csv"
        if name := next((name for name, pattern in _LINES.items() if pattern.match(text)), None):
            return name
        if name := next((name for name, pattern in _PAIRS.items() if pattern.match(text)), None):
            if untitled or name == suspected or _NO_TITLE.match(text):
                return name
            suspected = name
            continue
        if not has_header and _BARE_SAMPLE.match(text):
            if untitled or suspected == "prometheus":
                return "prometheus"
            suspected = "prometheus"
            continue
        has_header |= not text.startswith("#")
        words = text.split()
        if has_number([cell.strip(' "\r') for cell in re.split("[\t;,|]", text)]) or (
            words and all(has_number([word]) for word in words[1:]) and len(words) > 1
        ):
            return "csv"
    return (suspected or "csv") if last or len(lines) == MOST_TITLE_LINES else None
