"""Where alerts, scores and metrics go."""

from streamod.core.registry import Registry
from streamod.sinks.base import SinkSettings

SINKS = Registry[SinkSettings](
    "sink",
    {
        "stdout": "files.stdout:StdoutSettings",
        "file": "files.alerts:AlertFileSettings",
        "scores": "files.scores:ScoresSettings",
        "prometheus": "prometheus.sink:PrometheusSettings",
        "alertmanager": "notifiers.alertmanager:AlertmanagerSettings",
        "webhook": "notifiers.webhook:WebhookSettings",
    },
)
