"""A POST for each change in an incident."""

from typing import Literal

import orjson

from streamod.core.alert import Alert
from streamod.core.status import Status
from streamod.sinks.base import Sink
from streamod.sinks.posting import PostingSettings, PostingSink
from streamod.sinks.slack import SlackOutbox
from streamod.sinks.webhook_outbox import Letter, WebhookOutbox
from streamod.web.client import SafeUrl, SecretUrl


class WebhookSettings(PostingSettings):
    """Posts each alert to a URL, as its JSON line or as a Slack message."""

    url: SecretUrl
    """Where to post. Logs and metrics show its host only."""
    style: Literal["json", "slack"] | None = None
    """`json` posts the alert line. `slack` posts words, and a digest of many at once. The default is `slack` for
    hooks.slack.com, and otherwise `json`."""

    def endpoints(self) -> list[SafeUrl]:
        return [self.url]

    def open(self, status: Status) -> Sink:
        style = self.style or ("slack" if self.url.whole.host == "hooks.slack.com" else "json")
        outbox = (SlackOutbox if style == "slack" else WebhookOutbox)(self.max_alerts)
        return Webhook(self, status, {self.url: outbox})


class Webhook(PostingSink[Letter]):
    def prepare(self, alert: Alert) -> Letter:
        line = alert.line()
        return Letter(line["id"], orjson.dumps(line).decode(), self._status.chart_url(alert.detector, alert.series))
