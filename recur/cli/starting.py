"""Syncing the file, and then becoming a runner."""

import os
import signal
import sys
from functools import partial
from typing import NoReturn

from recur.cli import schedules_file, state
from recur.cli.terminal import complain
from recur.errors import Unavailable, nearest
from recur.ops import files
from recur.ops.engine.claim import served
from recur.ops.shared.session import Session
from recur.runner import signals
from recur.runner.log import Log
from recur.runner.options import OnStop, Options, ShownLog
from recur.runner.outage import patiently
from recur.runner.resync import tell
from recur.runner.unfilled import warn_of_unfilled
from recur.store import jobs, meta

_HEAVY = {"typer", "yaml"}
"""Once the command line or the file's reader is loaded, only a fresh interpreter gives their memory back."""


def start(
    *,
    once: bool = False,
    no_sync: bool = False,
    queue: list[str] | None = None,
    on_stop: OnStop = "wait",
    log_format: ShownLog = "text",
) -> NoReturn:
    # The runner unblocks them once it listens, so that one sent during the sync is not lost.
    signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGHUP, signal.SIGTERM))
    log = Log(log_format)
    prepare = partial(_prepare, log, queue or [], syncs=not no_sync)
    path, synced = prepare() if once else patiently(prepare, log)
    status = synced.refusal.exit_status if once and synced and synced.refusal else 0
    fingerprint = synced.fingerprint if synced else None
    options = Options(path, fingerprint, queue or None, once, None, on_stop, log_format, status)
    if given := schedules_file.given():
        os.environ["RECUR_FILE"] = given  # jobs inherit it, and start in other folders
    log.flush(patience=1)
    signals.hold()
    if _HEAVY.isdisjoint(sys.modules):
        from recur.runner.serve import serve

        sys.exit(serve(options))
    os.execv(sys.executable, options.command())


def _prepare(log: Log, queues: list[str], *, syncs: bool) -> tuple[str | None, files.RunnerSync | None]:
    """Returns the file's path, and how its sync went."""
    path, synced = _sync(log) if syncs else (None, None)
    with state.opened() as session:
        _warn_of_unknown(session, queues, log)
        warn_of_unfilled(session.db, log.say)
        return path or schedules_file.given() or files.last_synced(session.db), synced


def _sync(log: Log) -> tuple[str, files.RunnerSync]:
    with state.opened_if_any() as session:
        path = schedules_file.find(session, prefer_synced=True)
        if session is None:
            copy = files.read(path)
            plan = schedules_file.first_sync(copy)
            warnings = files.warnings_of(copy, plan)
            result = files.RunnerSync(copy.stamp["fingerprint"], plan, warnings)
        else:
            result = files.sync_for_runner(session, path)
            if result.refusal and (isinstance(result.refusal, Unavailable) or not jobs.names(session.db)):
                raise result.refusal
    # The log says it too, so this is only for those who are not looking at the log.
    if result.refusal and not os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno()):
        complain(str(result.refusal))
    tell(result, path, log.say)
    return path, result


def _warn_of_unknown(session: Session, queues: list[str], log: Log) -> None:
    known = served(meta.settings(session.db), None)
    for queue in queues:
        if queue not in known:
            close = nearest(queue, known)
            advice = f"did you mean {close}?" if close else "nothing will run in it until the file defines it"
            log.say("queue.unknown", f"there is no queue named {queue!r}; {advice}", "warning")
