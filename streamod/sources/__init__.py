"""Where samples come from."""

from streamod.core.registry import Registry
from streamod.sources.base import SourceSettings

SOURCES = Registry[SourceSettings](
    "source",
    {
        "stdin": "stdin:StdinSettings",
        "file": "file:FileSettings",
        "tail": "tail.source:TailSettings",
        "tcp": "connections:TcpSettings",
        "udp": "udp:UdpSettings",
        "unix": "unix:UnixSettings",
        "host": "host:HostSettings",
        "http": "http:HttpSettings",
        "scrape": "scrape:ScrapeSettings",
        "prometheus": "prometheus:PrometheusSettings",
        "remote_write": "remote_write:RemoteWriteSettings",
        "otlp": "otlp:OtlpSettings",
        "kafka": "kafka:KafkaSettings",
    },
)
