"""Recording how attempts and hooks ended."""

from collections.abc import Sequence

from recur.model.declared import Hook, Job
from recur.model.outcome import Outcome
from recur.model.recorded import Attempt, HookCall, Run
from recur.ops.alerts import health
from recur.ops.engine import lines
from recur.ops.engine.claim import Ticket
from recur.ops.shared.change import Change
from recur.ops.shared.wording import ending, ending_of
from recur.rules import retry
from recur.store import attempts, events, hooks, runs
from recur.units import format_duration, format_elapsed, format_utc

_HOOKS: dict[str, Hook] = {"succeeded": "on_success", "failed": "on_failure", "pending": "on_retry"}


def record(change: Change, results: Sequence[tuple[Ticket, Outcome]]) -> None:
    """Recording an outcome twice changes nothing, so a runner may repeat a commit that it is unsure of."""
    if not results:
        return
    db = change.db
    their_runs = runs.by_id(db, (ticket.run for ticket, _ in results))
    change.load((run.schedule for run in their_runs.values()), db.for_update)
    change.load_jobs(run.job for run in their_runs.values())
    if db.shared:
        db.hold({run.lock for run in their_runs.values()})
        their_runs = runs.by_id(db, their_runs)  # as they are now that no other runner can change them
    by_key = {
        attempt.key: attempt for found in attempts.of_runs(db, their_runs).values() for attempt in found
    }

    moved, closed, outputs = [], [], []
    for ticket, outcome in results:
        run, attempt = their_runs.get(ticket.run), by_key.get(ticket.key)
        if run and ticket.hook:
            _hook_ended(change, run, ticket.hook, outcome)
        elif not run or not attempt or (attempt.ended is not None and not attempt.released):
            continue
        elif outcome.ending == "unbegun" and not attempt.released:
            moved.append(_taken_back(change, run, attempt))
        else:
            ended = _ended(change, run, attempt, outcome)
            closed.append(ended)
            outputs.append((run.id, ended.key, outcome.output))
            if not attempt.released or _is_news(run, ended):
                moved.append(_concluded(change, run, ended, outcome))
    runs.save(db, moved)
    attempts.TABLE.update(db, closed, "started", "ended", "exit_code", "reason", "detail", "released")
    attempts.put_outputs(db, outputs)


def _is_news(run: Run, attempt: Attempt) -> bool:
    """A silent host came back with a success, and nothing has been tried since the run was released."""
    return attempt.reason is None and run.attempts == attempt.number and run.state in ("failed", "pending")


def _ended(change: Change, run: Run, attempt: Attempt, outcome: Outcome) -> Attempt:
    # The host's clock may differ from the state's; these bounds keep the order of things true.
    started = min(max(outcome.started or attempt.started, attempt.started), max(change.now, attempt.started))
    ended = max(min(outcome.ended or change.now, change.now), started)
    reason: str | None = None if outcome.succeeded else outcome.ending
    detail = _storable(outcome.detail)
    if outcome.ending == "stopped":
        reason, detail = (run.stop, None) if run.stop else ("signal", "its runner was told to stop it")
    elif outcome.ending == "unbegun":
        reason, detail = "start", "its runner went silent before starting it"
    if attempt.released:
        ended = min(ended, attempt.ended or ended)  # when its lock was freed
    return attempt._replace(
        started=min(started, ended),
        ended=ended,
        exit_code=outcome.exit_code,
        reason=reason,
        detail=detail,
        released=False,
    )


def _concluded(change: Change, run: Run, attempt: Attempt, outcome: Outcome) -> Run:
    """The run after its attempt has ended: finished, or pending for a retry. The caller writes it."""
    assert attempt.ended is not None
    schedule = change.loaded(run.schedule)
    job = change.job_for(run)
    took = format_elapsed(attempt.ended - attempt.started)
    facts = {"attempt": attempt.number, "exit_code": attempt.exit_code, "reason": attempt.reason}
    over = schedule is not None and schedule.has_ended(run.series)
    delay = None if over else retry.delay_after(run.attempts - run.renewed, job.retry)
    change.locks.add(run.lock)
    finished = run._replace(line=None, stop=None, ended=attempt.ended, reason=attempt.reason)

    if attempt.reason is None:
        run = finished._replace(state="succeeded", blocker=None)
        change.emit_for(run, "succeeded", f"succeeded in {took}", "info", **facts)
    elif run.stop:
        how = f"replaced by run {run.blocker}" if run.stop == "replaced" else "cancelled"
        run = finished._replace(state="cancelled", reason=run.stop)
        change.emit_for(run, "cancelled", f"{how}, after {took}", "warning", **facts)
    elif delay is not None:
        ready = attempt.ended + delay
        run = lines.in_line(
            change, run._replace(ready=ready, reason=attempt.reason), job, schedule, has_turn=True
        )
        what = f"failed ({ending(attempt)}); attempt {run.attempts + 1} in {format_duration(delay)}"
        change.emit_for(run, "retrying", what, "warning", retry_at=format_utc(ready), **facts)
    else:
        run = finished._replace(state="failed")
        what = f"failed after {took} ({ending(attempt)}); see `recur logs {run.id}`"
        change.emit_for(run, "failed", what, "error", **facts)

    _owe_hook(change, run, job)
    if not run.unfinished:
        health.after_run(change, run, attempt, outcome.output, job)
    return run


def _owe_hook(change: Change, run: Run, job: Job) -> None:
    hook = _HOOKS.get(run.state)
    if hook and getattr(job, hook):
        change.hooks.append(HookCall(0, run.id, run.attempts, hook, run.queue))


def _taken_back(change: Change, run: Run, attempt: Attempt) -> Run:
    """The attempt provably never began, so it costs the run nothing."""
    attempts.TABLE.delete(change.db, [attempt])
    events.retract_start(change.db, run.id, attempt.started)
    change.db.announce()
    change.locks.add(run.lock)
    schedule = change.loaded(run.schedule)
    run = run._replace(attempts=run.attempts - 1)
    reason: str | None = run.stop
    if schedule and schedule.has_ended(run.series):
        reason = "removed" if schedule.removed else "cancelled"
    if reason:
        change.emit_for(run, "cancelled", "cancelled before it began", "warning")
        return run._replace(state="cancelled", reason=reason, stop=None, line=None, ended=change.now)
    job = change.job_for(run)
    return lines.in_line(change, run, job, schedule, has_turn=True)


def _hook_ended(change: Change, run: Run, call: HookCall, outcome: Outcome) -> None:
    if outcome.ending == "unbegun" and call.hook != "on_start":
        hooks.owe_again(change.db, call)
    elif hooks.finish(change.db, call) and not outcome.succeeded and outcome.ending != "unbegun":
        how = ending_of(outcome.ending, outcome.exit_code, _storable(outcome.detail))
        output = health.tail_of(outcome.output, change.job_for(run))
        message = f"the {call.hook} hook of run {run.id} failed ({how})"
        change.emit("hook.failed", message, run.schedule, run.id, "warning", hook=call.hook, output=output)


def _storable(text: str | None) -> str | None:
    return text and text.replace("\0", "").encode(errors="replace").decode()
