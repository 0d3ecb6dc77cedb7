"""`auto`, the default detector for one series. docs/auto.md explains the method to users.

`model` holds the settings and the state. `kernel._observe` takes each sample through these steps:

1. Baseline. `forecast_kernel` predicts the value from moving averages and a trend, and `seasonality_kernel` adds
   the slope that this hour had on past days.
2. Residual. The forecast error is the value minus that prediction. `noise_kernel` estimates how large it normally
   gets, and `tolerance_kernel` allows more for errors that recur at this hour or come in frequent bursts.
3. Evidence. Each kind sets a limit on the value:
   - a spike or a drop, when the error is beyond the tail of the noise (`noise_kernel`);
   - a value, a short mean or a volatility beyond those of recent days (`extremes_kernel`);
   - a long mean that is unusual for this hour of the day (`seasonality_kernel`);
   - a run of low samples (`run_test_kernel`);
   - a scheduled jump that has not come (`jobs_kernel`);
   - a slow drift that has added up to `min_deviation` (`drift_kernel`).
4. Band. `band_kernel` takes the nearest limit on each side. A held baseline, a missing jump or a drift, in that
   order, replaces this band with its own. `usual_level_kernel` widens it for a return to the usual level. The score
   is the distance from the expected value over the distance to the limit, so it is above 1 outside the band.
5. Learning. `kernel._learn` updates the estimates, and caps the effect of an outlier on the forecast and the noise.
   After an anomaly, `level_shift_kernel` holds the baseline until the series recovers or the new level has lasted
   an hour. Once an hour, `series_kernel` stores a summary in the history (`memory_kernel`) and renews the limits.

A model with `learn: false` also uses `frozen_kernel` and `trained_range`.
"""
