"""Changes to samples on their way to the detectors."""

from streamod.core.registry import Registry
from streamod.transforms.base import TransformSettings

TRANSFORMS = Registry[TransformSettings](
    "transform",
    {
        "rate": "rate.transform:RateSettings",
        "aggregate": "aggregate.transform:AggregateSettings",
        "derive": "derive.transform:DeriveSettings",
    },
)
