"""Statistics of windows of time.

`transform` (the config's `aggregate`) and `defaults` (logs and StatsD) decide what becomes of a series, as a `Plan`.
`timelines` gives each plan its rows of state, and `windows` adds samples and closes windows with `windows_kernel`.
"""
