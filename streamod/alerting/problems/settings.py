"""The config's `problems` block."""

from pydantic import Field

from streamod.core.settings import Settings


class ProblemSettings(Settings):
    per_day: float = Field(3.0, ge=0.01, le=100)
    """How many problems a fleet in its usual state may raise in a day. A plain outage is never held back."""
    group_by: list[str] = Field(default_factory=list, max_length=100)
    """Incidents that differ in these labels, or in their detectors' `labels`, are never joined in one problem."""
