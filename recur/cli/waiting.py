"""Waiting for runs to end, with their output or a progress bar."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TextIO

import typer

from recur.actions.common import Result
from recur.actions.runs import Triggered
from recur.cli.temporary_runner import TemporaryRunner, signals_as_exits
from recur.cli.terminal import note, print_json, say, warn
from recur.model.problem import Paused
from recur.model.run import LockState, Run, RunState
from recur.queries import find, history
from recur.queries.health import live_runners
from recur.queries.records import RunRecord, run_records
from recur.queries.selector import Selector, is_dedicated
from recur.queries.unsynced import unsynced_edit
from recur.queries.waiting import pauses
from recur.render.output import Relay
from recur.render.problems import other_run, wait_phrase
from recur.render.runs import attempt_ending, state_counts
from recur.render.status import unsynced_text
from recur.rules.waiting import AwaitingTime, BehindLock
from recur.session import Session
from recur.units import plural

Counts = Mapping[RunState, int]

_SLOWEST_POLL_SECONDS = 0.2
_BACKFILL_POLL_SECONDS = 0.1


def wait_for_trigger(session: Session, result: Result, *, as_json: bool) -> None:
    db = session.db
    [run] = run_records(db, result.runs)
    if edit := unsynced_edit(db, result.runs[0]):
        warn(unsynced_text(edit))
    if isinstance(run.waiting, BehindLock | AwaitingTime | Paused) or (
        run.waiting and is_dedicated(db, run.queue)
    ):
        note(f"run {run.id} {wait_phrase(run.waiting, run.timezone, db.now())}")
    stream = sys.stderr if as_json else sys.stdout
    followers = result.followers if isinstance(result, Triggered) else ()
    wait_for_run(session, run.id, Relay(stream))
    wait_for_followers(session, followers, stream)
    flow = history.runs_in(db, [run.id, *followers])
    if as_json:
        print_json(flow)
    statuses = [_tell_end(each, is_follower=each.id != run.id) for each in flow]
    if any(statuses):
        raise typer.Exit(next(filter(None, statuses)))


def _tell_end(run: RunRecord, *, is_follower: bool) -> int:
    """Unless it succeeded. Returns the exit status that stands for it."""
    subject, last = other_run(run.id, run.name if is_follower else None), run.last_attempt
    if run.is_condition_skip:
        whose = "an upstream's" if run.blocker else "its"
        note(f"{subject} was skipped: {whose} condition was not met")
    if run.is_condition_skip or run.state is RunState.SUCCEEDED:
        return 0
    has_failed = last and run.state is RunState.FAILED
    note(f"{subject} " + (f"failed ({attempt_ending(last)})" if last and has_failed else f"was {run.state}"))
    return (last and last.exit_code) or 1


def wait_for_backfill(session: Session, selector: Selector, ids: Sequence[int], *, as_json: bool) -> None:
    counts = wait_for_runs(session, ids)
    if as_json:
        print_json(history.runs_in(session.db, ids))
    else:
        say(f"{plural(len(ids), 'run')}: {state_counts(counts) or 'none has started'}.")
    if RunState.PENDING in counts:
        left = plural(counts[RunState.PENDING], "run")
        note(f"{left} must wait for an upstream or a pause, and no runner is up")
        raise typer.Exit(1)
    if counts.keys() - {RunState.SUCCEEDED, RunState.SKIPPED}:
        command = f"recur gaps {selector}".strip()
        note(f"`{command}` lists those that did not succeed")
        raise typer.Exit(1)


def follow(
    session: Session,
    run_id: int,
    relay: Relay,
    *,
    attempt: int = 1,
    on_poll: Callable[[Run], None] | None = None,
) -> None:
    """Relay a run's output from one attempt on, until the run ends."""
    offset, waits = 0, pauses()
    while True:
        progress = history.progress(session.db, run_id, attempt)
        run, output = progress.run, progress.output
        if output.size > offset:
            relay.write(output.since(offset))
            offset, waits = output.size, pauses()
        if progress.ended:
            relay.finish()
            if run.is_unfinished or run.attempts > attempt:
                how = attempt_ending(progress.ended) or "succeeded"
                note(f"attempt {attempt} ended ({how}); another follows")
            attempt, offset = attempt + 1, 0
        elif not run.is_unfinished:
            return
        else:
            if on_poll:
                on_poll(run)
            time.sleep(next(waits))


def wait_for_run(session: Session, run_id: int, relay: Relay) -> None:
    """If no runner would take it, a temporary one is started."""
    db = session.db
    runner = TemporaryRunner(session)
    has_told = False

    def see_to_runner(run: Run) -> None:
        nonlocal has_told
        runner.start_if_needed(run)
        # An attempt that is already going keeps the environment of the runner that started it.
        if runner.is_started and run.state is RunState.PENDING and not has_told:
            note(f"no runner is up for {run.name}, so it runs here, in this shell's environment")
            has_told = True

    try:
        with signals_as_exits(), relay:
            follow(session, run_id, relay, on_poll=see_to_runner)
    except (KeyboardInterrupt, SystemExit):
        runner.stop()
        db.close()  # a query may have been cut short
        if (run := find.run(db, run_id)).is_unfinished:
            note(f"run {run.id} is still {run.state}; `recur cancel {run.id}` ends it")
        raise
    runner.wait()


def wait_for_followers(session: Session, ids: Sequence[int], stream: TextIO) -> None:
    """Each in turn, with its output, once it no longer awaits another."""
    left, passed_over = deque(ids), 0
    while left:
        run = find.run(session.db, left.popleft())
        if run.lock_state is LockState.UPSTREAM:
            left.append(run.id)
            if (passed_over := passed_over + 1) >= len(left):
                time.sleep(_SLOWEST_POLL_SECONDS)
            continue
        passed_over = 0
        if run.is_unfinished or run.attempts:
            note(f"run {run.id} of {run.name} follows")
            wait_for_run(session, run.id, Relay(stream))


def wait_for_runs(session: Session, ids: Sequence[int]) -> Counts:
    """A temporary runner ends with the last run that can start. If others are left, another is started.

    Runs that wait for something else stay pending, unless a runner is up that could bring it about.
    """
    db = session.db
    runner, has_told = TemporaryRunner(session), False
    with signals_as_exits(), _progress_bar(len(ids)) as show:
        try:
            while True:
                last, runner = history.last_in_line(db, ids), TemporaryRunner(session)
                while last and (run := history.last_in_line(db, [last.id])):
                    began = time.monotonic()
                    runner.start_if_needed(run)
                    show(history.count_states(db, ids))
                    time.sleep(max(_BACKFILL_POLL_SECONDS, 10 * (time.monotonic() - began)))
                runner.wait()
                if last:
                    continue
                with db.reading():
                    counts, is_moving = history.count_states(db, ids), history.last_in_line(db, ids)
                if not is_moving and not (RunState.PENDING in counts and live_runners(db)):
                    break
                if not (is_moving or has_told):
                    note(f"{plural(counts[RunState.PENDING], 'run')} must wait for an upstream or a pause")
                    has_told = True
                time.sleep(_SLOWEST_POLL_SECONDS)
        except (KeyboardInterrupt, SystemExit):
            runner.stop()
            note("the runs that have not started stay pending, for a runner to take")
            raise
        show(counts)
        return counts


@contextmanager
def _progress_bar(total: int) -> Iterator[Callable[[Counts], None]]:
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from recur.render.terminal import progress_bar

    with progress_bar(sys.stderr, total) as update:
        yield lambda counts: update(
            total - counts.get(RunState.PENDING, 0) - counts.get(RunState.RUNNING, 0), state_counts(counts)
        )
