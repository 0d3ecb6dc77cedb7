"""The `half_life` key of detectors whose baseline drifts."""

from typing import Annotated

from streamod.core.durations import Span, parse_span
from streamod.core.settings import written_as
from streamod.detectors.base import ModelSettings

NEVER = Span()


def _parse(value: object) -> Span:
    if value in ("never", NEVER):
        return NEVER
    if (span := parse_span(value)) == NEVER:
        raise ValueError("must be above 0; write 'never' to weigh all history equally")
    return span


HalfLife = Annotated[Span, written_as(_parse, lambda span: "never" if span == NEVER else str(span))]


def forgetting(settings: ModelSettings, half_life: Span) -> tuple[float, float]:
    """The share of its weight that history loses with each sample, or the half-life in seconds. The other is 0.

    A model that only learns its training data weighs all of it equally, unless it was given a half-life.
    """
    if not settings.learn and "half_life" not in settings.model_fields_set:
        half_life = NEVER
    return (1 - 0.5 ** (1 / half_life.samples) if half_life.samples else 0.0), half_life.seconds
