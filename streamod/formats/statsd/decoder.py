"""StatsD and DogStatsD. Their lines are events, which the engine aggregates over each flush interval.

Take the timer `api.latency:320|ms|@0.5`, which `sources.socket.udp` has received:

1. `kernel.scan` finds its name, value, type and sample rate.
2. `StatsdDecoder.decode` makes it a sample of 320, dated on arrival. At a rate of 0.5 it stands for one more timing
   that was not sent, and that count goes in a second column.
3. The first time that the engine meets the series, `_series` names it, with the event type TIMER in its metadata.
4. That metadata routes it to `transforms.aggregate.defaults`, which emits `api.latency_count`, `api.latency_mean` and
   `api.latency_p95` for each `flush_interval`. Detectors score those three series, never the single timings.
"""

import re
from collections.abc import Iterator

import numpy as np

from streamod.core.arrays import Flags, Floats, Indices
from streamod.core.batch import Samples, salt
from streamod.core.metadata import Event, SeriesMetadata
from streamod.core.series import Series, with_metadata
from streamod.core.text import excerpt
from streamod.formats.base import Block, Decoder, Rejects
from streamod.formats.statsd import kernel as scanner
from streamod.formats.table.cells import Spans, filled, fingerprints, plain_numbers, text_at
from streamod.formats.table.reader import reject_values
from streamod.formats.table.times import from_unix
from streamod.jit.words_kernel import count_byte

_EVENTS = (Event.COUNTER, Event.GAUGE, Event.GAUGE_CHANGE, Event.TIMER, Event.SET)  # by the scanner's kinds
_HASH_SHIFT = np.uint64(12)  # leaves the bits that a float holds
_SIGNALFX = re.compile(r"([^,;#[]*)\[([^]=]+=[^]]*)\](.*)")
_LIBRATO = re.compile(r"([^,;#]*)#([^,;=]+=.*)")


class StatsdDecoder(Decoder):
    def decode(self, block: Block) -> Iterator[Samples]:
        text, size, options = block.array, block.size, self.options
        most = count_byte(text, ord(":"))  # one stands before each value
        outcomes, parts = np.empty(size, np.uint8), np.zeros((3, size, 2), np.int32)
        prints, owners, kinds = np.empty(most, np.uint64), np.empty(most, np.int32), np.empty(most, np.uint8)
        bounds = np.empty((2, most, 2), np.int32)
        count = scanner.scan(text, options.signed_gauges == "change", outcomes, parts, prints, owners, kinds, bounds)
        names, tags, stamps = (Spans(text, part) for part in parts)
        cells, rates = (Spans(text, part[:count]) for part in bounds)
        lines, kind = owners[:count].astype(np.int64), kinds[:count]
        line_rejects = Rejects(block.place)
        line_rejects.add_malformed(block, outcomes == scanner.MALFORMED, "name:value|type", [lines])
        line_rejects.add("not_a_metric", outcomes == scanner.NOT_A_METRIC, "events and service checks are skipped")

        rejects = Rejects(block.place_of(lines))
        times = self._times(stamps, outcomes == scanner.GOOD, line_rejects).take(lines)
        weights, values = _weights(rates, rejects), plain_numbers(cells)
        if (in_set := kind == scanner.SET).any():
            values[in_set] = fingerprints(Spans(text, cells.bounds[in_set])) >> _HASH_SHIFT
        with np.errstate(over="ignore"):
            np.multiply(values, weights, out=values, where=kind == scanner.COUNTER)
        usable = np.isfinite(times + weights)
        reject_values("the metric", cells, usable & ~np.isfinite(values), rejects)
        values[~usable] = np.nan
        table = values[:, None]
        if (sampled := (weights != 1) & (kind == scanner.TIMER) & np.isfinite(values)).any():
            table = np.column_stack([values, np.where(sampled, weights - 1, np.nan)])

        def identify(rows: Indices, columns: Indices) -> list[Series]:
            written = names.strings(lines[rows]), tags.strings(lines[rows]), kind[rows].tolist(), columns.tolist()
            return [
                self._series(name, tag_list, Event.UNSENT if column else _EVENTS[event])
                for name, tag_list, event, column in zip(*written, strict=True)
            ]

        dialect = f"statsd {options.flush_interval} {options.ignore}"
        column_prints = np.array([salt(dialect), salt(f"{dialect} unsent")])[: table.shape[1]]
        yield Samples(times, table, prints[:count], column_prints, identify, line_rejects.found + rejects.found)

    def _times(self, stamps: Spans, good: Flags, rejects: Rejects) -> Floats:
        dated = filled(stamps)
        times = from_unix(plain_numbers(stamps)) if dated.any() else np.full(len(good), np.nan)
        times[good & ~dated] = self.clock.take(int(np.count_nonzero(good & ~dated)))
        rejects.add("bad_time", good & np.isnan(times), lambda n: f"{excerpt(text_at(stamps, n))} is not a Unix time")
        return times

    def _series(self, name: str, tag_list: str, event: str) -> Series:
        """Tags may also be in the name: `a,k=v` (Influx), `a;k=v` (Graphite), `a#k=v` (Librato) or `a[k=v]`."""
        if found := _SIGNALFX.match(name):
            name = f"{found[1]}{found[3]},{found[2]}"
        elif found := _LIBRATO.match(name):
            name = f"{found[1]},{found[2]}"
        first, *inline = re.split(r"[,;](?=[^,;=]+=)", name)
        labels = {key: text for key, _, text in (tag.partition("=") for tag in inline)}
        listed = (tag.removeprefix("#").partition(":") for tag in tag_list.split(","))
        labels |= {key: text if colon else "true" for key, colon, text in listed}
        kept = {key: text for key, text in labels.items() if key and text and key not in self.options.ignore}
        return with_metadata(first, kept, SeriesMetadata(event, self.options.flush_interval))


def _weights(rates: Spans, rejects: Rejects) -> Floats:
    """How many events each value stands for, or NaN where its sample rate is invalid."""
    if not (given := filled(rates)).any():
        return np.ones(len(rates))
    shares = np.where(given, plain_numbers(rates), 1.0)
    valid = (shares >= 1e-12) & (shares <= 1)
    rejects.add("bad_value", ~valid, lambda n: f"the rate {excerpt(text_at(rates, n))} is not between 0 and 1")
    return 1 / np.where(valid, shares, np.nan)
