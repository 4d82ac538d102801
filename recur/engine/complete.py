"""The ends of attempts, hooks and runs. Every run, however it ends, goes through `finish_run`."""

from collections.abc import Iterable, Sequence

import msgspec

from recur.alerts import failures, notices
from recur.engine import locks
from recur.masking import Secrets
from recur.model.event import EventKind, Level
from recur.model.job import HookName, Job
from recur.model.outcome import Ending, Outcome, Output
from recur.model.run import Attempt, HookCall, LockState, ProcessRef, Reason, Run, RunState
from recur.rules.conditions import Answer, answer_of, as_last_check, is_fresh, left_unretried
from recur.store import attempts, events, hooks, runs
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.units import format_duration, format_elapsed, format_utc
from recur.wording import ending, ending_of, local

_NO_OUTPUT = Output()
_CLOSING_COLUMNS = (
    "started",
    "ended",
    "exit_code",
    "reason",
    "detail",
    "released",
    "cpu_seconds",
    "peak_memory",
    "result",
    "exception",
)
_HOOK_AFTER = {RunState.SUCCEEDED: HookName.ON_SUCCESS, RunState.FAILED: HookName.ON_FAILURE}


def finish_run(
    work: UnitOfWork,
    run: Run,
    state: RunState,
    reason: Reason | None = None,
    *,
    blocker: int | None = None,
    attempt: Attempt | None = None,
    output: Output = _NO_OUTPUT,
) -> Run:
    """End a run: free its lock, owe its hook, and update its schedule's health. The caller writes it.

    `attempt` is the one whose end this is; a run that was not running has none.
    """
    ended = attempt.ended if attempt else work.now
    if reason is not Reason.OVERLAP:
        locks.owe_late_followers(work, run)
    run = replace(
        run,
        state=state,
        reason=reason,
        blocker=blocker,
        lock_state=None,
        stop_reason=None,
        awaits=None,
        condition_deadline=None,
        ended=ended,
    )
    job = work.next_job_of(run)
    work.locks_to_pass.add(run.lock)
    work.flow.changed.append(run)
    locks.release_backlog(work, run)
    if state in _HOOK_AFTER:
        _owe_hook(work, run, job, _HOOK_AFTER[state])
    notices.report_end(work, run, attempt, output, job)
    if attempt and not run.schedule:
        failures.report_unscheduled_end(work, run, attempt, output)
    return run


def cancel_pending(
    work: UnitOfWork, unfinished: Iterable[Run], reason: Reason, blocker: int | None = None
) -> list[Run]:
    """Cancel the pending and the blocked ones among these."""
    pending = (run for run in unfinished if run.state in (RunState.PENDING, RunState.BLOCKED))
    cancelled = [finish_run(work, run, RunState.CANCELLED, reason, blocker=blocker) for run in pending]
    runs.save(work.db, cancelled)
    return cancelled


def record_outcomes(work: UnitOfWork, outcomes: Sequence[tuple[ProcessRef, Outcome]]) -> list[Run]:
    """Returns the runs whose `only_if` has just said yes, and which hold their locks.

    Recording an outcome twice changes nothing, so a runner may repeat a commit that it is unsure of.
    """
    if not outcomes:
        return []
    db = work.db
    their_runs = runs.by_id(db, (ref.run for ref, _ in outcomes))
    work.load((run.schedule for run in their_runs.values()), db.for_update)
    work.load_jobs(run.job for run in their_runs.values())
    if db.shared:
        db.advisory_lock({run.lock for run in their_runs.values()})
        their_runs = runs.by_id(db, their_runs)  # as they are now that no other runner can change them
    tried = attempts.of_runs(db, their_runs)
    by_key = {attempt.key: attempt for of_run in tried.values() for attempt in of_run}

    changed_runs, closed, outputs, checked = [], [], [], []
    for ref, outcome in outcomes:
        run, attempt = their_runs.get(ref.run), by_key.get(ref.key)
        if run and ref.hook:
            _end_hook(work, run, ref.hook, outcome)
        elif not run or not attempt or (attempt.ended is not None and not attempt.released):
            continue
        elif outcome.ending is Ending.UNBEGUN and not attempt.released:
            changed_runs.append(_retract_attempt(work, run, attempt))
        elif attempt.is_check and attempt.released:
            closed.append(replace(attempt, released=False))  # the run has gone on without its answer
        else:
            ended = _closed(work, run, attempt, outcome)
            if attempt.is_check:
                answer = answer_of(ended)
                if going_on := _go_on_after_check(work, run, attempt, answer):
                    changed_runs.append(going_on)
                    checked += [going_on] if answer is Answer.YES and is_fresh(ended, now=work.now) else []
                    continue
                if failed := left_unretried(run, tried[run.id], answer):
                    changed_runs.append(_forgo_retry(work, run, ended, failed))
                    continue
                ended = as_last_check(run, ended, answer)
            closed.append(ended)
            outputs.append((run.id, ended.key, outcome.output))
            if not attempt.released or _is_late_success(run, ended):
                changed_runs.append(_end_attempt(work, run, ended, outcome.output))
    runs.save(db, changed_runs)
    attempts.TABLE.update(db, closed, *_CLOSING_COLUMNS)
    attempts.put_outputs(db, outputs)
    return [run for run in checked if run.lock_state is LockState.HOLDING]


def _go_on_after_check(work: UnitOfWork, run: Run, check: Attempt, answer: Answer) -> Run | None:
    """The run without its check, to start or to be asked again. None if the check is its attempt's end."""
    if answer is Answer.YES or run.stop_reason:
        return _retract_attempt(work, replace(run, condition_deadline=None), check)
    condition = work.next_job_of(run).only_if
    if answer is not Answer.NO or not condition:
        return _retract_attempt(work, run, check) if answer is Answer.NO else None
    deadline = run.condition_deadline or check.started + condition.wait
    if not condition.wait or check.started >= deadline:
        return None
    if not run.condition_deadline:
        until = local(deadline, work.zone_of(run))
        work.emit_for(run, EventKind.RUN_WAITING, f"waits for its condition, until {until}")
    ready_at = min(work.now + condition.poll, deadline)
    return _retract_attempt(work, replace(run, condition_deadline=deadline, ready_at=ready_at), check)


def _forgo_retry(work: UnitOfWork, run: Run, check: Attempt, failed: Attempt) -> Run:
    """The run ends as its attempt before the check did. The caller writes the run."""
    attempts.TABLE.delete(work.db, [check])
    attempts.TABLE.update(work.db, [failed], "detail")
    run = replace(run, attempts=failed.number)
    if failed.reason in (Reason.CANCELLED, Reason.REPLACED):
        work.emit_for(run, EventKind.RUN_CANCELLED, f"stays cancelled: {failed.detail}", Level.WARNING)
        return finish_run(work, run, RunState.CANCELLED, failed.reason)
    output = attempts.output(work.db, run.id, failed.number)
    return replace(_fail(work, run, failed, output), ended=check.ended)


def _is_late_success(run: Run, attempt: Attempt) -> bool:
    """A silent host came back with a success, and nothing has been tried since the run was released."""
    is_latest = run.attempts == attempt.number and run.state in (RunState.FAILED, RunState.PENDING)
    return attempt.reason is None and is_latest


def _closed(work: UnitOfWork, run: Run, attempt: Attempt, outcome: Outcome) -> Attempt:
    # The host's clock may differ from the state's; these bounds keep the order of things true.
    started = min(max(outcome.started or attempt.started, attempt.started), max(work.now, attempt.started))
    ended = max(min(outcome.ended or work.now, work.now), started)
    if attempt.released:
        ended = min(ended, attempt.ended or ended)  # when its lock was freed
    reason, detail = _reason_of(work, run, outcome, run.stop_reason)
    return replace(
        attempt,
        started=min(started, ended),
        ended=ended,
        exit_code=outcome.exit_code,
        reason=reason,
        detail=detail,
        released=False,
        cpu_seconds=outcome.usage.cpu_seconds if outcome.usage else None,
        peak_memory=outcome.usage.peak_memory if outcome.usage else None,
        result=_as_json(outcome.result) if outcome.result and not reason else None,
        exception=outcome.exception,
    )


def _as_json(result: str) -> str:
    try:
        msgspec.json.decode(result)
    except (ValueError, RecursionError):
        return msgspec.json.encode(result).decode()
    return result


def _reason_of(
    work: UnitOfWork, run: Run, outcome: Outcome, stop_reason: Reason | None
) -> tuple[Reason | None, str | None]:
    """With its detail, as text that can be stored."""
    if outcome.ending is Ending.STOPPED:
        return (stop_reason, None) if stop_reason else (Reason.SIGNAL, "its runner was told to stop it")
    if outcome.ending is Ending.UNBEGUN:
        return Reason.START, "its runner went silent before starting it"
    detail = outcome.detail and outcome.detail.replace("\0", "").encode(errors="replace").decode()
    detail = detail and Secrets.of(work.next_job_of(run)).mask(detail)  # it may quote the command
    return None if outcome.succeeded else Reason(outcome.ending), detail


def _end_attempt(work: UnitOfWork, run: Run, attempt: Attempt, output: Output) -> Run:
    """The run is finished, or pending for a retry. The caller writes it."""
    assert attempt.ended is not None
    schedule, job = work.loaded(run.schedule), work.next_job_of(run)
    took, facts = _took(attempt), _facts(attempt)
    may_retry = not (schedule and schedule.has_ended(run.series))
    delay = job.retry.delay_after(run.attempts - run.attempts_before_requeue) if may_retry else None

    if attempt.reason is None:
        work.emit_for(run, EventKind.RUN_SUCCEEDED, f"succeeded in {took}", Level.INFO, **facts)
        return finish_run(work, run, RunState.SUCCEEDED, attempt=attempt, output=output)
    if run.stop_reason:
        how = f"replaced by run {run.blocker}" if run.stop_reason is Reason.REPLACED else "cancelled"
        work.emit_for(run, EventKind.RUN_CANCELLED, f"{how}, after {took}", Level.WARNING, **facts)
        return finish_run(
            work, run, RunState.CANCELLED, run.stop_reason, blocker=run.blocker, attempt=attempt
        )
    if attempt.reason is Reason.CONDITION and not run.condition_deadline:
        work.emit_for(run, EventKind.RUN_SKIPPED, "skipped: its condition was not met", Level.INFO, **facts)
        return finish_run(work, run, RunState.SKIPPED, Reason.CONDITION)
    if delay is None or attempt.reason is Reason.CONDITION:
        return _fail(work, run, attempt, output)

    retry_at = attempt.ended + delay
    what = f"failed ({ending(attempt)}); attempt {run.attempts + 1} in {format_duration(delay)}"
    work.emit_for(run, EventKind.RUN_RETRYING, what, Level.WARNING, retry_at=format_utc(retry_at), **facts)
    run = locks.enqueue(
        work,
        replace(run, ready_at=retry_at, reason=attempt.reason, condition_deadline=None),
        job,
        schedule,
        holding=True,
    )
    _owe_hook(work, run, job, HookName.ON_RETRY)
    return run


def _fail(work: UnitOfWork, run: Run, attempt: Attempt, output: Output) -> Run:
    what = f"failed after {_took(attempt)} ({ending(attempt)}); see `recur logs {run.id}`"
    work.emit_for(run, EventKind.RUN_FAILED, what, Level.ERROR, **_facts(attempt))
    return finish_run(work, run, RunState.FAILED, attempt.reason, attempt=attempt, output=output)


def _took(attempt: Attempt) -> str:
    assert attempt.ended is not None
    return format_elapsed(attempt.ended - attempt.started)


def _facts(attempt: Attempt) -> dict[str, object]:
    return {"attempt": attempt.number, "exit_code": attempt.exit_code, "reason": attempt.reason}


def _retract_attempt(work: UnitOfWork, run: Run, attempt: Attempt) -> Run:
    """The job provably never began, so it costs the run nothing. The caller writes the run."""
    attempts.TABLE.delete(work.db, [attempt])
    events.retract_start(work.db, run.id, attempt.started)
    work.db.announce()
    run, schedule, reason = (
        replace(run, attempts=run.attempts - 1),
        work.loaded(run.schedule),
        run.stop_reason,
    )
    if schedule and schedule.has_ended(run.series):
        reason = Reason.REMOVED if schedule.removed else Reason.CANCELLED
    if not reason:
        return locks.enqueue(work, run, work.next_job_of(run), schedule, holding=True)
    work.emit_for(run, EventKind.RUN_CANCELLED, "cancelled before it began", Level.WARNING)
    return finish_run(work, run, RunState.CANCELLED, reason, blocker=run.blocker)


def _owe_hook(work: UnitOfWork, run: Run, job: Job, name: HookName) -> None:
    if job.hook(name):
        work.hooks.append(HookCall(run=run.id, attempt=run.attempts, hook=name, queue=run.queue))


def _end_hook(work: UnitOfWork, run: Run, call: HookCall, outcome: Outcome) -> None:
    never_began = outcome.ending is Ending.UNBEGUN
    if never_began and call.hook is not HookName.ON_START:
        hooks.owe_again(work.db, call)
    elif hooks.finish(work.db, call) and not never_began:
        if outcome.succeeded:
            failures.report_success(work, run, call.hook)
        else:
            reason, detail = _reason_of(work, run, outcome, None)
            how = ending_of(reason, outcome.exit_code, detail, outcome.exception)
            failures.report_failed_hook(work, run, call.hook, how, outcome.output)
