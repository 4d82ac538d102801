"""A runner's start: opening the state, hanging its doorbell, and making itself known."""

import os
from contextlib import ExitStack
from typing import NamedTuple

from recur.errors import Unavailable
from recur.model.declared import Keys
from recur.model.recorded import Runner
from recur.ops.engine import presence
from recur.ops.engine.step import actor_of
from recur.ops.shared.change import changing
from recur.ops.shared.session import this_host
from recur.runner.clock import Clock
from recur.runner.log import Log
from recur.runner.options import Options
from recur.store.database import Database
from recur.store.doorbell import Doorbell
from recur.store.location import open_state


class Arrival(NamedTuple):
    db: Database
    me: Runner
    clock: Clock
    doorbell: Doorbell
    downtime: Keys  # empty if another runner was up


def arrive(location: str, runner_id: str, options: Options, log: Log) -> Arrival:
    """If it raises, it may be tried again."""
    with ExitStack() as undo:
        db = undo.enter_context(open_state(location, runner=runner_id))
        clock = Clock(db)
        serves: Keys = {key: value for key in ("queues", "only") if (value := getattr(options, key))}
        me = Runner(
            runner_id, this_host(), os.getpid(), clock.now(), clock.now(), serves, options.fingerprint
        )
        try:
            doorbell = Doorbell(db.folder, runner_id)
        except OSError as error:
            cause = f"can't use the spool at {db.folder}: {error.strerror}"
            raise Unavailable(cause, "check the disk, and the folder's permissions") from error
        undo.callback(doorbell.take_down)
        undo.callback(doorbell.close)
        with changing(db, actor_of(me)) as change:
            downtime = presence.arrive(change, me)
        undo.pop_all()
    log.events(change.events)
    return Arrival(db, me, clock, doorbell, downtime)
