"""A runner's start: waiting for the state, and registering in it."""

import os
import signal
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import TypeVar

from msgspec import Struct

from recur.engine import boot, heartbeats
from recur.errors import Unavailable
from recur.model.cause import Downtime
from recur.model.event import Actor
from recur.model.runner import Boot, Runner, Serves
from recur.process import system
from recur.runner.clock import StateClock
from recur.runner.full_disk import make_room_after
from recur.runner.log import Log
from recur.runner.options import Options
from recur.session import this_host
from recur.store.database import Database
from recur.store.location import open_state
from recur.store.unit_of_work import unit_of_work
from recur.store.wakeup import WakeupPipe
from recur.version import __version__

Result = TypeVar("Result")

STATE_RETRY_SECONDS = 0.5
STATE_RECOVERED = "the state is working again"


class RegisteredRunner(Struct, frozen=True, kw_only=True):
    db: Database
    runner: Runner
    clock: StateClock
    wakeup_pipe: WakeupPipe
    downtime: Downtime | None  # None if another runner was up


def register(location: str, runner_id: str, options: Options, log: Log) -> RegisteredRunner:
    """If it raises, it has left nothing behind, and may be tried again."""
    with ExitStack() as on_failure:
        frozen_after = options.intervals.frozen_after_seconds
        db = on_failure.enter_context(open_state(location, runner=runner_id, frozen_after=frozen_after))
        clock = StateClock(db)
        runner = Runner(
            id=runner_id,
            host=this_host(),
            pid=os.getpid(),
            started=clock.now(),
            seen=clock.now(),
            serves=Serves(queues=options.queues, only=options.only_run),
            fingerprint=options.fingerprint,
            version=__version__,
        )
        try:
            wakeup_pipe = WakeupPipe(db.folder, runner_id)
        except OSError as error:
            cause = f"can't use the spool at {db.folder}: {error.strerror}"
            raise Unavailable(cause, "check the disk, and the folder's permissions") from error
        on_failure.callback(wakeup_pipe.remove)
        on_failure.callback(wakeup_pipe.close)
        with unit_of_work(db, Actor.runner(runner.host)) as work:
            boot.cancel_boot_runs_of_backup(work, runner, this_boot())
            downtime = heartbeats.register(work, runner)
        on_failure.pop_all()
    log.events(work.events)
    return RegisteredRunner(db=db, runner=runner, clock=clock, wakeup_pipe=wakeup_pipe, downtime=downtime)


def with_room(action: Callable[[], Result]) -> Result:
    """On a full disk, it prunes and tries once more."""
    try:
        return action()
    except Unavailable as error:
        if not make_room_after(error):
            raise
    return action()


def this_boot() -> Boot:
    init = system.status(1) if system.HAS_PROC else None
    born = init.born if init else None
    return Boot(kernel=system.boot_id(), init_born=born, age=system.uptime() - (born or 0))


def retry_until_available(action: Callable[[], Result], log: Log) -> Result:
    """For use while signals are still blocked. A pending SIGTERM or SIGINT ends the process."""
    while True:
        try:
            result = with_room(action)
        except Unavailable as error:
            log.failing("state", f"{error.cause}; waiting for it ({error.fix})")
        else:
            log.recovered("state", STATE_RECOVERED)
            return result
        time.sleep(STATE_RETRY_SECONDS)
        if signal.sigpending() & {signal.SIGTERM, signal.SIGINT}:
            raise SystemExit(0)
