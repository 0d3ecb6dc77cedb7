"""The `joint` detector, which scores several metrics together. docs/joint.md explains the method.

`kernel` compares each row with two forecasts (`forecast_kernel`), takes the Euclidean and Mahalanobis lengths of the
errors (`distance_kernel`), and divides each length by its limit (`limits_kernel`). The largest of the four ratios, over
the seasonal tolerance, is the score. `learning_kernel` then updates the state (`history_kernel`).
"""
