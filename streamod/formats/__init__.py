"""From lines of text, or tables, to samples."""

from typing import TYPE_CHECKING

from streamod.core.registry import Registry

if TYPE_CHECKING:  # shell completion lists the names, and must not wait for numpy
    from streamod.formats.base import Decoder

FORMATS: "Registry[Decoder]" = Registry(
    "format",
    {
        "csv": "csv:CsvDecoder",
        "jsonl": "jsonl:JsonLinesDecoder",
        "graphite": "graphite:GraphiteDecoder",
        "prometheus": "prometheus:PrometheusDecoder",
        "influx": "influx:InfluxDecoder",
        "statsd": "statsd:StatsdDecoder",
        "access_log": "access_log:AccessLogDecoder",
        "logfmt": "logfmt:LogfmtDecoder",
        "influx_csv": "influx_csv:InfluxCsvDecoder",
        "query_range": "saved_query:SavedQueryDecoder",
        "sar": "sysstat:SarDecoder",
        "sadf": "sysstat:SadfDecoder",
        "vmstat": "sysstat:VmstatDecoder",
        "regex": "regex:RegexDecoder",
    },
)
