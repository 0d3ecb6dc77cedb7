"""Made-up history with known anomalies."""

import numpy as np
import polars as pl

START = 1_772_323_200  # 2026-03-01
ZSCORE = ("--detector", "{type: zscore, k: 6}")


def history(spikes=(), labelled=(), rows=1000, host="a", seed=0, height=30):
    """Noise, a sample a minute. `labelled` are the first and last rows of windows."""
    values, labels = np.random.default_rng(seed).normal(50, 1, rows), np.zeros(rows, int)
    values[list(spikes)] += height
    for first, last in labelled:
        labels[first : last + 1] = 1
    return pl.DataFrame({"timestamp": moment(np.arange(rows)), "host": host, "cpu": values.round(3), "label": labels})


def moment(row):
    return START + 60 * row


def save(folder, *tables, name="history.csv"):
    pl.concat(tables).write_csv(folder / name)
    return folder / name


def counts(figures):
    return figures["found"], figures["missed"], figures["false"]


def as_table(fleet):
    """One series after another."""
    return pl.concat(
        pl.DataFrame({"time": fleet.times, "name": each.name, **each.labels, "value": values})
        for each, values in zip(fleet.series, fleet.values.T, strict=True)
    )
