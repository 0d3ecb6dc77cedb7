"""Notices a detector of relations that was given several metrics, but no `features`."""

from collections.abc import Sequence

from streamod.core.series import Series
from streamod.detectors.base import ModelSettings

_SURVEYED_SERIES = 1000
_LISTED_NAMES = 8


def scored_apart(settings: ModelSettings, keys: Sequence[bytes]) -> str:
    """What to tell the user, or nothing. An empty `features` that was written out means each metric alone."""
    if "features" in settings.model_fields_set or not getattr(settings, "relates_metrics", False):
        return ""
    names = list(dict.fromkeys(Series.from_key(key).name for key in keys[:_SURVEYED_SERIES] if key))
    if len(names) < 2:
        return ""
    listed = ", ".join(map(repr, names[:_LISTED_NAMES])) + ", ..." * (len(names) > _LISTED_NAMES)
    return (
        f"without 'features', {settings.type} scores each metric alone; to score them together set 'features' to "
        f"[{listed}], or to [] to keep them apart"
    )
