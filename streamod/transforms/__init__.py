"""Changes to samples on their way to the detectors.

To add a transform, make a folder with a subclass of `base.TransformSettings` whose `build` returns a
`base.SeriesTransform`, add a line to `TRANSFORMS`, and run `make docs`. `rate` is the shortest one to copy. A transform
that makes new series subclasses `core.stage.Aggregator` instead, as `derive` does.
"""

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
