"""How the sources, sinks and checkpoints are doing, in words."""

from typing import Any

from streamod.core.status import SinkHealth, SourceHealth, Status
from streamod.core.text import plural


def health(status: Status) -> list[dict[str, Any]]:
    parts = [_source(status, name, source) for name, source in dict(status.sources).items()]
    parts += [_sink(status, name, sink) for name, sink in dict(status.sinks).items()]
    if status.keeps_state:
        failed = f"{plural(status.checkpoint_failures, 'checkpoint')} could not be written; see the log"
        state, problem = ("warning", failed) if status.checkpoint_failures else ("ok", "")
        parts.append(_part("state", "checkpoints", state, [], status.checkpointed_at, problem))
    if status.reload_failures:
        refused = f"{plural(status.reload_failures, 'reload')} refused; see the log"
        parts.append(_part("config", "reloads", "warning", [], None, refused))
    return parts


def _source(status: Status, name: str, source: SourceHealth) -> dict[str, Any]:
    if source.error:
        state = "failed"
    elif source.ended:
        state = "ended"
    elif (source.rejected_at or 0) > (source.sampled_at or 0):
        state = "failing"
    else:
        state = "ok" if source.sampled_at else "waiting"
    facts = [source.description, plural(status.samples[name], "sample")]
    rejected = dict(status.rejected).items()
    facts += [f"{count:,} rejected ({reason})" for (each, reason), count in rejected if each == name]
    return _part("source", name, state, facts, source.sampled_at, source.error or source.last_rejection)


def _sink(status: Status, name: str, sink: SinkHealth) -> dict[str, Any]:
    counts = {
        "waiting": max(list(sink.waiting.values()), default=0),
        "failed": sink.failures,
        "dropped": status.dropped[name],
    }
    facts = [f"{count:,} {what}" for what, count in counts.items() if count]
    return _part("sink", name, "failing" if sink.failing else "ok", facts, sink.succeeded_at, sink.last_error)


def _part(kind: str, name: str, state: str, facts: list[str], worked_at: float | None, problem: str) -> dict[str, Any]:
    return {"kind": kind, "name": name, "state": state, "facts": facts, "workedAt": worked_at, "problem": problem}
