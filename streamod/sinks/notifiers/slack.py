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
from streamod.sinks.notifiers.webhook_outbox import FAULTS_BEFORE_YIELDING, Notification, WebhookOutbox

GATHER_SECONDS = 1.0  # before a message, to see whether a storm is starting; also Slack's rate limit
MOST_SINGLES = 5  # more changes than this at once make a digest, which spends as much of the allowance
BURST = 10  # messages, after which there is one more for each SECONDS_PER_MESSAGE
SECONDS_PER_MESSAGE = 15.0
_LISTED = 10
_NAMED_METRICS = 5
_LONGEST_TEXT = 300
_LONGEST_LINK = 1000
_MARKS = {"critical": "🔴", "warning": "🟠", "ended": "⚪", "resolved": "🟢"}  # worst first
_MENTION = re.compile(r"@(?=channel|here|everyone|all)", re.IGNORECASE)
Line = dict[str, Any]


class SlackOutbox(WebhookOutbox):
    def __init__(self, limit: int) -> None:
        super().__init__(limit)
        self._gathered_at = -math.inf
        self._spent_until = -math.inf  # when the allowance is whole again
        self._winding_down = False

    def add(self, items: Sequence[Notification], now: float) -> None:
        if not self._letters:
            self._gathered_at = now + GATHER_SECONDS
        super().add(items, now)

    def due_at(self, now: float) -> float:
        if self._winding_down or not self._letters:
            return super().due_at(now)
        return max(self._gathered_at, self._spent_until - (BURST - 1) * SECONDS_PER_MESSAGE)

    def pack(self, now: float) -> bytes:
        allowance = BURST - max(0.0, self._spent_until - now) / SECONDS_PER_MESSAGE
        are_few = len(self._letters) <= min(MOST_SINGLES, max(1, allowance))
        # A digest that keeps failing may hold a letter that the receiver trips on.
        self._packed = 1 if are_few or self._faults >= FAULTS_BEFORE_YIELDING else len(self._letters)
        text = message(self._letters[0]) if self._packed == 1 else digest(self._letters)
        return orjson.dumps({"text": text, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False})

    def settle(self, now: float, error: HttpError | None) -> bool:
        cost = (MOST_SINGLES if self._packed > 1 else 1) * SECONDS_PER_MESSAGE
        if super().settle(now, error):
            return True
        self._spent_until = min(max(self._spent_until, now) + cost, now + BURST * SECONDS_PER_MESSAGE)
        self._gathered_at = now + GATHER_SECONDS
        return False

    def wind_down(self) -> None:
        self._winding_down = True


def message(letter: Notification) -> str:
    line = orjson.loads(letter.line)
    score = f", score {line['score']:.3g}" if (line["score"] or 0) > 1 else ""
    rows = [_headline(line), f"detector {_inert(line['detector'])}{score}, at {line['time']}"]
    rows += (_inert(f"{name}: {text}") for name, text in line.get("annotations", {}).items())
    return "\n".join([*rows, *_link(letter)])


def digest(letters: Sequence[Notification]) -> str:
    """Each incident counts once, as it stands now. The worst are listed."""
    latest = {letter.incident: letter for letter in letters}.values()
    incidents = [(orjson.loads(letter.line), letter) for letter in latest]
    states = Counter(_state(line) for line, _ in incidents)
    metrics = Counter(line["name"] for line, _ in incidents)
    by_state = ", ".join(f"{states[state]:,} {state}" for state in _MARKS if states[state])
    by_metric = ", ".join(f"{_inert(name, 80)} ({count:,})" for name, count in metrics.most_common(_NAMED_METRICS))
    if len(metrics) > _NAMED_METRICS:
        by_metric += f" and {len(metrics) - _NAMED_METRICS:,} more"
    ranks = {state: rank for rank, state in enumerate(_MARKS)}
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
    return f"{_MARKS[_state(line)]} {_state(line).upper()}{how}: {_inert(line['summary'])}"


def _link(letter: Notification) -> list[str]:
    return [letter.chart_url.replace("&", "&amp;")] if 0 < len(letter.chart_url) <= _LONGEST_LINK else []


def _inert(text: str, length: int = _LONGEST_TEXT) -> str:
    """One line that calls nobody and hides no link. Mattermost acts on a bare @channel, hence the zero-width space.

    >>> print(_inert("<!channel> & <http://a|b>"))
    &lt;!channel&gt; &amp; &lt;http://a|b&gt;
    """
    if len(text := printable(text)) > length:  # a summary ends with its numbers
        text = f"{text[: length // 2]}…{text[-length // 2 :]}"
    return _MENTION.sub("@\u200b", text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"))
