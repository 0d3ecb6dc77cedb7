"""Alerts as Slack messages: one each while they are few, and a digest when they are many."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from heapq import nsmallest
from typing import Any

import orjson

from streamod.core.incident_states import state_of
from streamod.core.text import plural, printable
from streamod.net.client import HttpError
from streamod.sinks.notifiers.webhook_outbox import FAILURES_BEFORE_DEFERRING, Notification, WebhookOutbox

BATCH_SECONDS = 1.0  # before a message, to see whether a storm is starting; also Slack's rate limit
MOST_SINGLES = 5  # more changes than this at once make a digest, which costs this many tokens
BURST = 10  # messages, after which there is one more for each SECONDS_PER_MESSAGE
SECONDS_PER_MESSAGE = 15.0
_LISTED = 10
_NAMED_METRICS = 5
_LONGEST_TEXT = 300
_LONGEST_LINK = 1000
_ICONS = {"critical": "🔴", "warning": "🟠", "ended": "⚪", "resolved": "🟢"}  # worst first
_MENTION = re.compile(r"@(?=channel|here|everyone|all)", re.IGNORECASE)
Line = dict[str, Any]


class SlackOutbox(WebhookOutbox):
    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self._batch_until = -math.inf
        self._refilled_at = -math.inf  # when the token bucket is full again
        self._shutting_down = False

    def add(self, items: Sequence[Notification], now: float) -> None:
        if not self._queue:
            self._batch_until = now + BATCH_SECONDS
        super().add(items, now)

    def due_at(self, now: float) -> float:
        if self._shutting_down or not self._queue:
            return super().due_at(now)
        return max(self._batch_until, self._refilled_at - (BURST - 1) * SECONDS_PER_MESSAGE)

    def next_request(self, now: float) -> bytes:
        tokens = BURST - max(0.0, self._refilled_at - now) / SECONDS_PER_MESSAGE
        are_few = len(self._queue) <= min(MOST_SINGLES, max(1, tokens))
        # A digest that keeps failing may hold one alert that the receiver rejects, so alerts then go singly.
        self._in_flight = 1 if are_few or self._suspect_failures >= FAILURES_BEFORE_DEFERRING else len(self._queue)
        text = message(self._queue[0]) if self._in_flight == 1 else digest(self._queue)
        return orjson.dumps({"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False})

    def record_result(self, now: float, error: HttpError | None) -> bool:
        cost = (MOST_SINGLES if self._in_flight > 1 else 1) * SECONDS_PER_MESSAGE
        if super().record_result(now, error):
            return True
        self._refilled_at = min(max(self._refilled_at, now) + cost, now + BURST * SECONDS_PER_MESSAGE)
        self._batch_until = now + BATCH_SECONDS
        return False

    def begin_shutdown(self) -> None:
        self._shutting_down = True


def message(notification: Notification) -> str:
    line = orjson.loads(notification.line)
    score = f", score {line['score']:.3g}" if (line["score"] or 0) > 1 else ""
    rows = [_headline(line), f"detector {_escaped(line['detector'])}{score}, at {line['time']}"]
    rows += (_escaped(f"{name}: {text}") for name, text in line.get("annotations", {}).items())
    return "\n".join([*rows, *_link(notification)])


def digest(notifications: Sequence[Notification]) -> str:
    """Each incident counts once, as it stands now. The worst are listed."""
    latest = {notification.incident: notification for notification in notifications}.values()
    incidents = [(orjson.loads(notification.line), notification) for notification in latest]
    states = Counter(_state(line) for line, _ in incidents)
    metrics = Counter(line["name"] for line, _ in incidents)
    by_state = ", ".join(f"{states[state]:,} {state}" for state in _ICONS if states[state])
    by_metric = ", ".join(f"{_escaped(name, 80)} ({count:,})" for name, count in metrics.most_common(_NAMED_METRICS))
    if len(metrics) > _NAMED_METRICS:
        by_metric += f" and {len(metrics) - _NAMED_METRICS:,} more"
    ranks = {state: rank for rank, state in enumerate(_ICONS)}
    worst = nsmallest(_LISTED, incidents, key=lambda each: (ranks[_state(each[0])], -(each[0]["score"] or 0)))
    rows = [f"{plural(len(incidents), 'incident')}: {by_state}", f"Metrics: {by_metric}"]
    rows += (_headline(line) for line, _ in worst)
    if len(incidents) > _LISTED:
        rows.append(f"and {len(incidents) - _LISTED:,} more")
    return "\n".join([*rows, *_link(worst[0][1])])


def _state(line: Line) -> str:
    return state_of(line["status"], line["severity"], line.get("resolution"))


def _headline(line: Line) -> str:
    how = f" ({line['resolution']})" if "resolution" in line else ""
    return f"{_ICONS[_state(line)]} {_state(line).upper()}{how}: {_escaped(line['summary'])}"


def _link(notification: Notification) -> list[str]:
    return [notification.chart_url.replace("&", "&amp;")] if 0 < len(notification.chart_url) <= _LONGEST_LINK else []


def _escaped(text: str, length: int = _LONGEST_TEXT) -> str:
    """One line with no mention or hidden link. Mattermost acts on a bare @channel, hence the zero-width space.

    >>> print(_escaped("<!channel> & <http://a|b>"))
    &lt;!channel&gt; &amp; &lt;http://a|b&gt;
    """
    if len(text := printable(text)) > length:  # a summary ends with its numbers
        text = f"{text[: length // 2]}…{text[-length // 2 :]}"
    return _MENTION.sub("@\u200b", text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))
