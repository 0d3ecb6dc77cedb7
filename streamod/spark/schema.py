"""What a DataFrame's schema says before any row is read."""

from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa

from streamod.core.errors import ConfigError, InputError
from streamod.formats.options import FieldOptions
from streamod.formats.table.columns import TIME_FIELDS
from streamod.formats.table.frames import read_frame
from streamod.formats.table.learned import Learned
from streamod.formats.table.reader import Table
from streamod.spark.readers import NoClock, as_frame
from streamod.spark.shuffle import UNTIMED

_MAP_KEY = "<any key>"


def label_columns(schema: pa.Schema, options: FieldOptions, learned: Learned) -> list[str]:
    """Reads one made-up row, so that the usual reader decides. Refuses a table that could give no sample."""
    table = Table(options.with_roles_by_type(), NoClock(), learned=Learned(dict(learned.roles)))
    row = {field.name: pa.array([_example(field.type, field.name, table)]).cast(field.type) for field in schema}
    try:
        samples = read_frame(table, as_frame(pa.table(row)), lambda _: "the DataFrame")
    except InputError as error:
        raise ConfigError(str(error)) from None
    if (samples.times == UNTIMED).all():
        raise ConfigError(
            "the DataFrame has no time, which on Spark is all that orders its rows; "
            f"call a column one of {', '.join(TIME_FIELDS)}, or name it under 'time_field'"
        )
    rows, columns = np.nonzero(np.isfinite(samples.values))
    if not len(rows):
        raise ConfigError("no column of the DataFrame is a metric; name those that hold numbers as text under 'values'")
    labels = (label for series in samples.identify(rows, columns) for label in series.labels)
    return [label for label in dict.fromkeys(labels) if _MAP_KEY not in label]


def _example(kind: pa.DataType, name: str, table: Table) -> Any:
    if pa.types.is_struct(kind):
        return pa.scalar({field.name: _example(field.type, field.name, table) for field in kind}, kind)
    if pa.types.is_map(kind) and pa.types.is_string(kind.key_type):
        return pa.scalar([(_MAP_KEY, _example(kind.item_type, "", table))], kind)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return pa.scalar(datetime(2026, 1, 1)).cast(kind)
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        role = table.roles.given(name, False) or table.learned.roles.get(name)
        return pa.scalar("x" if role in (None, "label") else "1", kind)
    if pa.types.is_decimal(kind):
        return pa.scalar(0.0).cast(kind)
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)
    return pa.scalar(1).cast(kind) if is_number or pa.types.is_duration(kind) else pa.scalar(None, kind)
