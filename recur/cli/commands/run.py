"""recur run: sync the file, and then become a runner."""

import os
import signal
import sys
from functools import partial
from typing import Annotated

import typer

from recur.actions.sync import RunnerSync, first_sync, read_file, sync_for_runner
from recur.cli import schedules_file, state
from recur.cli.options import Queues, choice
from recur.cli.terminal import complain
from recur.errors import Unavailable, nearest
from recur.model.event import Level
from recur.queries.location import last_synced
from recur.queries.selector import job_names, queue_names
from recur.runner.log import Log
from recur.runner.options import JobOutput, LogFormat, OnStop, Options
from recur.runner.startup import retry_until_available, with_room
from recur.runner.sync import log_sync, warn_of_missing_variables
from recur.runner.wakeup import block_signals
from recur.session import Session


def command(
    once: Annotated[bool, typer.Option("--once", help="Do what is due, wait for it, and exit.")] = False,
    no_sync: Annotated[
        bool, typer.Option("--no-sync", help="Run what is stored, without reading the file first.")
    ] = False,
    queue: Queues = None,
    on_stop: Annotated[
        OnStop,
        typer.Option(
            metavar="wait|leave|kill",
            parser=choice(list(OnStop)),
            help="On SIGTERM or Ctrl-C: wait for jobs, leave them running, or kill them.",
        ),
    ] = OnStop.WAIT,
    log_format: Annotated[
        LogFormat,
        typer.Option(metavar="text|json", parser=choice(list(LogFormat)), help="One line for each event."),
    ] = LogFormat.TEXT,
    job_output: Annotated[
        JobOutput,
        typer.Option(
            metavar="all|failed|none",
            parser=choice(list(JobOutput)),
            help="Copy to the log: every line that jobs print, the last lines of failed attempts, or none.",
        ),
    ] = JobOutput.FAILED,
) -> None:
    """Sync the file, then run the schedules until stopped. SIGHUP syncs again.

    If the file is refused, what is stored runs all the same; --once then exits as `sync` would.

    Examples:
      recur run
      recur run --queue heavy --log-format json --job-output all
    """
    # The runner unblocks them once it handles them, so that one sent during the sync is not lost.
    signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGHUP, signal.SIGTERM))
    log = Log(log_format)
    prepare = partial(_prepare, log, queue or [], sync=not no_sync)
    path, synced = with_room(prepare) if once else retry_until_available(prepare, log)
    if given := schedules_file.given():
        os.environ["RECUR_FILE"] = given  # made absolute: jobs inherit it, and start in other folders
    runner = Options(
        file=path,
        fingerprint=synced.fingerprint if synced else None,
        queues=tuple(queue) if queue else None,
        once=once,
        on_stop=on_stop,
        log_format=log_format,
        job_output=job_output,
        exit_status=synced.refusal.exit_status if once and synced and synced.refusal else 0,
    ).exec_spec()
    log.flush(timeout=1)
    block_signals()
    # A fresh interpreter frees the memory of the sync, and takes a password in --db out of `ps`.
    os.execve(runner.program, list(runner.argv), runner.env)


def _prepare(log: Log, queues: list[str], *, sync: bool) -> tuple[str | None, RunnerSync | None]:
    """Returns the file's path, and how its sync went."""
    path, synced = _sync(log) if sync else (None, None)
    with state.opened() as session:
        _warn_of_unknown_queues(session, queues, log)
        warn_of_missing_variables(session.db, log.write)
        return path or schedules_file.given() or last_synced(session.db), synced


def _sync(log: Log) -> tuple[str, RunnerSync]:
    with state.opened_if_any() as session:
        path = schedules_file.find(session, prefer_synced=True)
        if session is None:
            copy = read_file(path)
            plan = first_sync(state.opened, copy)
            result = RunnerSync(fingerprint=copy.stamp.fingerprint, plan=plan, warnings=plan.warnings)
        else:
            result = sync_for_runner(session, path)
            if result.refusal and (isinstance(result.refusal, Unavailable) or not job_names(session.db)):
                raise result.refusal
    # The log has the refusal too, so don't print it twice to one place.
    if result.refusal and not os.path.sameopenfile(sys.stdout.fileno(), sys.stderr.fileno()):
        complain(str(result.refusal))
    log_sync(result, path, log.write)
    return path, result


def _warn_of_unknown_queues(session: Session, queues: list[str], log: Log) -> None:
    known = queue_names(session.db)
    for queue in queues:
        if queue not in known:
            close = nearest(queue, known)
            advice = f"did you mean {close}?" if close else "nothing will run in it until the file defines it"
            log.write("queue.unknown", f"there is no queue named {queue!r}; {advice}", Level.WARNING)
