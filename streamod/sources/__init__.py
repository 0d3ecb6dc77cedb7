"""Where samples come from."""

from streamod.core.registry import Registry
from streamod.sources.base import SourceSettings

SOURCES = Registry[SourceSettings](
    "source",
    {
        "stdin": "stdin.source:StdinSettings",
        "file": "file.source:FileSettings",
        "tail": "tail.source:TailSettings",
        "tcp": "socket.tcp:TcpSettings",
        "udp": "socket.udp:UdpSettings",
        "unix": "socket.unix:UnixSettings",
        "host": "host.source:HostSettings",
        "http": "http.lines:HttpSettings",
        "scrape": "prometheus.scrape:ScrapeSettings",
        "prometheus": "prometheus.query:PrometheusSettings",
        "remote_write": "http.remote_write:RemoteWriteSettings",
        "otlp": "http.otlp:OtlpSettings",
        "kafka": "kafka.source:KafkaSettings",
    },
)
