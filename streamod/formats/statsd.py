"""StatsD and DogStatsD. Their lines are events, which the engine gathers for each flush interval."""

import re
from collections.abc import Iterator

import numpy as np

from streamod.core import marks
from streamod.core.arrays import Flags, Floats, Indices
from streamod.core.batch import Samples, salt
from streamod.core.marks import Mark, Marked
from streamod.core.series import Series
from streamod.core.text import excerpt
from streamod.formats.base import Block, Decoder, Rejects
from streamod.formats.cells import Spans, filled, fingerprints, plain_numbers, text_at
from streamod.formats.table import reject_values
from streamod.formats.times import from_unix
from streamod.kernels import statsd as scanner

_EVENTS = (marks.COUNTER, marks.GAUGE, marks.GAUGE_CHANGE, marks.TIMER, marks.SET)  # by the scanner's kinds
_HASH_SHIFT = np.uint64(12)  # leaves the bits that a float holds


class StatsdDecoder(Decoder):
    def decode(self, block: Block) -> Iterator[Samples]:
        text, size, options = block.array, block.size, self.options
        kinds, parts, prints = np.empty(size, np.uint8), np.zeros((4, size, 2), np.int32), np.empty(size, np.uint64)
        owners, bounds = np.empty(len(text), np.int32), np.empty((len(text), 2), np.int32)
        count = scanner.scan(text, options.signed_gauges == "change", kinds, parts, prints, owners, bounds)
        names, tags, rates, stamps = (Spans(text, part) for part in parts)
        lines, cells = owners[:count].astype(np.int64), Spans(text, bounds[:count])
        line_rejects, expected = Rejects(block.place), "expected 'name:value|type'"
        malformed = kinds == scanner.MALFORMED
        line_rejects.add("malformed", malformed, lambda n: f"{expected}, not {excerpt(block.lines[n])}", [lines])
        line_rejects.add("not_a_metric", kinds == scanner.NOT_A_METRIC, "events and service checks are skipped")
        good = kinds < scanner.BLANK
        line_times, line_weights = self._times(stamps, good, line_rejects), _weights(rates, good, line_rejects)

        kind, times, weights, values = (
            kinds.take(lines),
            line_times.take(lines),
            line_weights.take(lines),
            plain_numbers(cells),
        )
        if (in_set := kind == scanner.SET).any():
            values[in_set] = fingerprints(Spans(text, cells.bounds[in_set])) >> _HASH_SHIFT
        with np.errstate(over="ignore"):
            np.multiply(values, weights, out=values, where=kind == scanner.COUNTER)
        usable, rejects = np.isfinite(times + weights), Rejects(lambda row: block.place(int(lines[row])))
        reject_values("the metric", cells, usable & ~np.isfinite(values), rejects)
        values[~usable] = np.nan
        table = values[:, None]
        if (sampled := (weights != 1) & (kind == scanner.TIMER) & np.isfinite(values)).any():
            table = np.column_stack([values, np.where(sampled, weights - 1, np.nan)])

        def identify(rows: Indices, columns: Indices) -> list[Series]:
            written = names.strings(lines[rows]), tags.strings(lines[rows]), kind[rows].tolist(), columns.tolist()
            return [
                self._series(name, tag_list, marks.UNSENT if column else _EVENTS[event])
                for name, tag_list, event, column in zip(*written, strict=True)
            ]

        dialect = f"statsd {options.flush_interval} {options.ignore}"
        column_prints = np.array([salt(dialect), salt(f"{dialect} unsent")])[: table.shape[1]]
        yield Samples(times, table, prints.take(lines), column_prints, identify, line_rejects.found + rejects.found)

    def _times(self, stamps: Spans, good: Flags, rejects: Rejects) -> Floats:
        dated = filled(stamps)
        times = from_unix(plain_numbers(stamps)) if dated.any() else np.full(len(good), np.nan)
        times[good & ~dated] = self.clock.take(int(np.count_nonzero(good & ~dated)))
        rejects.add("bad_time", good & np.isnan(times), lambda n: f"{excerpt(text_at(stamps, n))} is not a Unix time")
        return times

    def _series(self, name: str, tag_list: str, event: str) -> Series:
        """Tags may also follow the name, as Telegraf and Graphite write them."""
        first, *inline = re.split(r"[,;](?=[^,;=]+=)", name)
        labels = {key: text for key, _, text in (tag.partition("=") for tag in inline)}
        labels |= {
            key: text if colon else "true" for key, colon, text in (t.partition(":") for t in tag_list.split(","))
        }
        kept = {key: text for key, text in labels.items() if key and text and key not in self.options.ignore}
        return Marked.of(first, kept, Mark(event, self.options.flush_interval))


def _weights(rates: Spans, good: Flags, rejects: Rejects) -> Floats:
    """How many events each line stands for, or NaN."""
    if not (given := filled(rates)).any():
        return np.ones(len(good))
    shares = np.where(given, plain_numbers(rates), 1.0)
    valid = (shares >= 1e-12) & (shares <= 1)
    rejects.add("bad_value", good & ~valid, lambda n: f"the rate {excerpt(text_at(rates, n))} is not between 0 and 1")
    return 1 / np.where(valid, shares, np.nan)
