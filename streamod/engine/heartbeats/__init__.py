"""The default alert for sources, hosts and workloads that stop reporting.

Unlike the `silence` detector, it keeps a row for each sender and none for a series, so it also covers series that
no detector watches.
"""
