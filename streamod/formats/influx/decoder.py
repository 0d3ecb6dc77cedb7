"""InfluxDB's line protocol. Each field is the metric `<measurement>_<field>`, or `<measurement>` if it is `value`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from streamod.core.arrays import Flags, Floats, Indices, Records
from streamod.core.batch import Samples, salt
from streamod.core.series import Series
from streamod.core.text import excerpt
from streamod.formats.base import Block, Decoder, Rejects
from streamod.formats.influx import kernel as scanner
from streamod.formats.table.cells import Spans, filled, fingerprints, plain_numbers, text_at
from streamod.formats.table.reader import reject_values
from streamod.formats.table.times import EARLIEST, LATEST, from_unix

_MICROSECONDS = {"auto": 1e-3, "ns": 1e-3, "us": 1.0, "ms": 1e3, "s": 1e6, "m": 6e7, "h": 3.6e9}
_FEWEST_NANOSECONDS = LATEST * 1e6  # early in 1973
_EXPECTED = "measurement,tag=text field=value timestamp"
_MEASUREMENT = re.compile(r"^(?:\\,|[^,])*+")
_TAG = re.compile(r",((?:\\[,=]|[^,=])++)=((?:\\,(?![^, =]++(?<!\\)=)|[^,])*+)")  # ends where the kernel's does
_ESCAPED_IN_MEASUREMENT, _ESCAPED_IN_KEY, _ESCAPED_IN_TEXT = map(re.compile, (r"\\([, ])", r"\\([,= ])", r'\\(["\\])'))
_ESCAPED_IN_TAG = re.compile(r"\\([,= ]|\\$)")  # some clients double a last backslash


class InfluxDecoder(Decoder):
    has_multiline_strings = True

    def decode(self, block: Block) -> Iterator[Samples]:
        text, size, most = block.array, block.size, len(block.data) // scanner.SHORTEST_FIELD + 1
        heads, stamps, bounds = (np.empty((count, 2), np.int32) for count in (size, size, most))
        prints, outcomes, fields = np.empty(size, np.uint64), np.empty(size, np.uint8), np.empty(most, scanner.FIELD)
        count = scanner.scan(text, heads, prints, stamps, outcomes, fields, bounds)
        if not block.last and (unfinished := np.flatnonzero(outcomes == scanner.UNFINISHED)).size:
            waiting = unfinished[0]
            block.unread = len(block.data) - block.data.rfind(b"\n", 0, heads[waiting, 0]) - 1
            count, outcomes[waiting:] = int(fields["line"][:count].searchsorted(waiting)), scanner.BLANK
        fields, cells = fields[:count], Spans(text, bounds[:count])
        lines, kinds = fields["line"].astype(np.int64), fields["kind"].copy()
        line_rejects = Rejects(block.place)
        line_rejects.add_malformed(block, outcomes >= scanner.MALFORMED, _EXPECTED, [lines])
        line_times = self._times(Spans(text, stamps), outcomes == scanner.GOOD, line_rejects)

        namer = _Namer(Spans(text, heads), fields, cells, np.empty(0, np.int64), self.options.ignore)
        times, values, wanted = line_times.take(lines), plain_numbers(cells), kinds != scanner.TEXT
        np.copyto(values, kinds, where=kinds <= scanner.TRUE)
        if self.options.labels or self.options.ignore or self.options.values is not None:
            is_label, is_metric = self._roles(namer)
            namer.labels, wanted = np.flatnonzero(is_label), wanted & is_metric
            texts = fingerprints(Spans(text, cells.bounds[is_label])) + kinds[is_label].astype(np.uint64)
            np.add.at(prints, lines[is_label], texts * (fields["name_print"][is_label] | np.uint64(1)))
        wanted &= np.isfinite(times)
        rejects = Rejects(block.place_of(lines))
        reject_values("a field", cells, wanted & ~np.isfinite(values), rejects)
        values[~wanted] = np.nan
        dialect = np.array([salt(f"influx {self.options.ignore}")])
        row_prints = prints.take(lines) + fields["name_print"]
        yield Samples(times, values[:, None], row_prints, dialect, namer, line_rejects.found + rejects.found)

    def _times(self, stamps: Spans, good: Flags, rejects: Rejects) -> Floats:
        written, untimed = plain_numbers(stamps), good & ~filled(stamps)
        microseconds = written * _MICROSECONDS[self.options.precision]
        if self.options.precision == "auto" and (coarser := np.abs(written) < _FEWEST_NANOSECONDS).any():
            microseconds[coarser] = from_unix(written[coarser]) * 1e6
        times = np.rint(microseconds) / 1e6
        times[untimed] = self.clock.take(int(np.count_nonzero(untimed)))
        timely = (times > EARLIEST) & (times < LATEST)
        wanted = "a Unix time" if self.options.precision == "auto" else f"a time in {self.options.precision}"
        rejects.add("bad_time", good & ~timely, lambda line: f"{excerpt(text_at(stamps, line))} is not {wanted}")
        return np.where(timely, times, np.nan)

    def _roles(self, namer: "_Namer") -> tuple[Flags, Flags]:
        """Which fields are labels, and which are metrics. The options name a field by its key or by its metric."""
        _, firsts, spread = np.unique(namer.fields["name_print"], return_index=True, return_inverse=True)
        found = namer(firsts, firsts)
        names = [{key.lower(), series.name.lower()} for key, series in zip(namer.keys(firsts), found, strict=True)]

        def listed(option: list[str]) -> Flags:
            return np.array([not each.isdisjoint(map(str.lower, option)) for each in names], bool)[spread]

        kept, is_label = ~listed(self.options.ignore), listed(self.options.labels)
        chosen = kept if self.options.values is None else kept & listed(self.options.values)
        return kept & is_label, chosen & ~is_label


@dataclass
class _Namer:
    """Gives the series of the rows whose fingerprints are new."""

    heads: Spans
    fields: Records
    cells: Spans
    labels: Indices  # the fields that are labels
    ignore: list[str]

    def __call__(self, rows: Indices, _: Indices) -> list[Series]:
        lines = self.fields["line"][rows].astype(np.int64)
        heads = self.heads.strings(lines)
        parsed, more = {head: self._parse(head) for head in set(heads)}, self._field_labels(lines)
        return [
            Series(name if key == "value" else f"{name}_{key}", tags | more.get(line, {}))
            for (name, tags), key, line in zip(
                map(parsed.__getitem__, heads), self.keys(rows), lines.tolist(), strict=True
            )
        ]

    def keys(self, rows: Indices) -> list[str]:
        chosen = self.fields[rows]
        spans = Spans(self.cells.text, np.column_stack([chosen["key_start"], chosen["key_end"]]))
        return [_unescaped(key, _ESCAPED_IN_KEY) for key in spans.strings(np.arange(len(rows)))]

    def _parse(self, head: str) -> Series:
        measurement = _MEASUREMENT.findall(head)[0]
        pairs = _TAG.findall(head, len(measurement))
        labels = {_unescaped(key, _ESCAPED_IN_KEY): _unescaped(text, _ESCAPED_IN_TAG) for key, text in pairs if text}
        kept = {key: text for key, text in labels.items() if key not in self.ignore}
        return Series(_unescaped(measurement, _ESCAPED_IN_MEASUREMENT), kept)

    def _field_labels(self, lines: Indices) -> dict[int, dict[str, str]]:
        rows = self.labels[np.isin(self.fields["line"][self.labels], lines)]
        found: dict[int, dict[str, str]] = {}
        owners = self.fields[rows][["line", "kind"]].tolist()
        for (line, kind), key, text in zip(owners, self.keys(rows), self.cells.strings(rows), strict=True):
            if text := ("false", "true")[kind] if kind <= scanner.TRUE else _unescaped(text, _ESCAPED_IN_TEXT):
                found.setdefault(line, {})[key] = text
        return found


def _unescaped(text: str, escaped: re.Pattern[str]) -> str:
    return escaped.sub(r"\1", text) if "\\" in text else text
