"""A runner's start: waiting for the state, and registering in it."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TypeVar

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

Result = TypeVar("Result")

STATE_RETRY_SECONDS = 0.5
STATE_RECOVERED = "the state is working again"


@dataclass(frozen=True, kw_only=True)
class Registration:
    db: Database
    runner: Runner
    clock: Clock
    wakeup_pipe: Doorbell
    downtime: Keys  # empty if another runner was up


def register(location: str, runner_id: str, options: Options, log: Log) -> Registration:
    """If it raises, it has left nothing behind, and may be tried again."""
    with ExitStack() as on_failure:
        db = on_failure.enter_context(open_state(location, runner=runner_id))
        clock = Clock(db)
        given = {"queues": options.queues, "only": options.only_run}
        serves: Keys = {key: value for key, value in given.items() if value}
        runner = Runner(
            runner_id, this_host(), os.getpid(), clock.now(), clock.now(), serves, options.fingerprint
        )
        try:
            wakeup_pipe = Doorbell(db.folder, runner_id)
        except OSError as error:
            cause = f"can't use the spool at {db.folder}: {error.strerror}"
            raise Unavailable(cause, "check the disk, and the folder's permissions") from error
        on_failure.callback(wakeup_pipe.take_down)
        on_failure.callback(wakeup_pipe.close)
        with changing(db, actor_of(runner)) as change:
            downtime = presence.arrive(change, runner)
        on_failure.pop_all()
    log.events(change.events)
    return Registration(db=db, runner=runner, clock=clock, wakeup_pipe=wakeup_pipe, downtime=downtime)


def retry_until_available(action: Callable[[], Result], log: Log) -> Result:
    """For use while signals are still blocked. A pending SIGTERM or SIGINT ends the process."""
    while True:
        try:
            result = action()
        except Unavailable as error:
            log.failing("state", f"{error.cause}; waiting for it ({error.fix})")
        else:
            log.recovered("state", STATE_RECOVERED)
            return result
        time.sleep(STATE_RETRY_SECONDS)
        if signal.sigpending() & {signal.SIGTERM, signal.SIGINT}:
            raise SystemExit(0)
