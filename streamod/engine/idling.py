"""Decides when a live series that has stopped coming is stale, and when it is forgotten."""

import numpy as np

from streamod.core.arrays import Ids, State

STALE_AFTER = 300.0  # as in Prometheus
STALE_PAUSES = 5
IDLE_PAUSES = 10
GONE_SHARE = 0.05  # of its age: how long a series outlasts its stale marker, so that a restart costs no learning
CROWDED_IDLE = 7200.0  # once the table is full, in place of the idle limit


def find_overdue(
    state: State, source: int, now: float, idle_limit: float, keep_gone_for: float, crowded: bool
) -> tuple[Ids, Ids]:
    """Returns the series that have just gone stale, which it marks in the table's `state`, and those to forget."""
    activity, exports = state["activity"], state["exports"]
    waiting = (activity["source"] == source) & (
        (activity["heard_at"] < now - min(STALE_AFTER, idle_limit)) | exports["gone"]
    )
    ids = np.flatnonzero(waiting).astype(np.int32)
    waited, pause = now - activity["heard_at"][ids], activity["pause"][ids]
    export = exports[ids]
    stale = ids[((waited > STALE_PAUSES * pause) | export["gone"]) & ~activity["stale"][ids]]
    activity["stale"][stale] = True
    grace = np.maximum(GONE_SHARE * (export["clock"] - export["first_time"]), keep_gone_for)
    idle = np.minimum(np.where(export["gone"], grace, np.inf), idle_limit)
    if crowded:  # a series that came once is most likely named after a request
        idle = np.minimum(idle, np.where(pause > 0, CROWDED_IDLE, STALE_AFTER))
    idle[state["made"][ids]] = np.inf
    return stale, ids[waited > np.maximum(idle, IDLE_PAUSES * pause)]
