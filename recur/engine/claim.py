"""Putting attempts and hooks on disk, so that their processes may start."""

from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct, field

from recur.alerts import notices
from recur.engine import holds, locks, skips
from recur.engine.room import Room, RunPicker
from recur.engine.upstream import Upstreams
from recur.errors import Unreadable
from recur.masking import Secrets
from recur.model.alert import PingSignal
from recur.model.definition import Settings
from recur.model.event import EventKind
from recur.model.job import DEFAULT_QUEUE, Hook, HookName, Job, Overlap
from recur.model.run import Attempt, HookCall, Invocation, LockState, ProcessRef, Run, RunState
from recur.model.runner import Runner
from recur.store import attempts, hooks, runs
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.wording import in_zone, local

HOOK_TIMEOUT_SECONDS = 300
_HOOK_OUTPUT_BYTES = 30_000


class StartRequest(Struct, frozen=True, kw_only=True):
    """A process to start, once the transaction has committed."""

    ref: ProcessRef
    job: Job
    variables: Mapping[str, str] = field(default_factory=dict)
    upstream: str | None = None  # as a JSON object, the results of the schedules that it is after
    error: str | None = None  # why it can't be started


def served_queues(runner: Runner, settings: Settings) -> Sequence[str]:
    known = dict.fromkeys([DEFAULT_QUEUE, *settings.queues])
    return runner.queues or [queue for queue in known if queue not in settings.dedicated]


def claim_runs(
    work: UnitOfWork,
    runner: Runner,
    settings: Settings,
    room: Room,
    new_key: Callable[[], str],
    lock: str | None = None,
) -> tuple[list[StartRequest], bool]:
    """Fill the room. Also returns whether some were left for the next step, as by another runner's locks."""
    db, picker = work.db, RunPicker(work, runner, settings, lock)
    ready = picker.pick(served_queues(runner, settings), room)
    if not ready:
        return [], picker.is_contended
    work.load((run.schedule for run in ready), db.skip_locked)
    work.load_jobs(run.job for run in ready)
    locked = db.try_advisory_lock({run.lock for run in ready})
    ours = [run for run in ready if run.lock in locked and (not run.schedule or work.loaded(run.schedule))]

    requests = start_runs(work, runner, ours, new_key)
    return requests, picker.is_contended or len(requests) < len(ready)


def start_runs(
    work: UnitOfWork, runner: Runner, ours: list[Run], new_key: Callable[[], str], *, is_checked: bool = False
) -> list[StartRequest]:
    """Those of these runs that nothing holds. With `is_checked`, their `only_if` has just said yes."""
    starting = _one_per_lock(work, skips.skip_expired(work, holds.not_held(work, ours)))
    for run in starting:
        locks.owe_late_followers(work, run)
    started = [
        replace(run, state=RunState.RUNNING, reason=None, blocker=None, attempts=run.attempts + 1)
        for run in starting
    ]
    upstreams = Upstreams(work)
    begun = [_begin_attempt(work, runner, run, new_key(), is_checked, upstreams) for run in started]
    runs.TABLE.update(work.db, started, "state", "reason", "blocker", "attempts")
    attempts.TABLE.insert(work.db, [attempt for attempt, _ in begun])
    return [request for _, request in begun]


def _one_per_lock(work: UnitOfWork, ready: list[Run]) -> list[Run]:
    """After an edit of `lock` or `overlap`, several runs may hold one lock. The others go back to waiting."""
    busy = runs.locks_in_use(work.db, (run.lock for run in ready))
    clear, waiting = [], []
    for run in ready:
        if run.lock in busy and work.next_job_of(run).overlap is not Overlap.CONCURRENT:
            waiting.append(replace(run, lock_state=LockState.WAITING))
        else:
            clear.append(run)
            busy.add(run.lock)
    runs.TABLE.update(work.db, waiting, "lock_state")
    return clear


def _begin_attempt(
    work: UnitOfWork, runner: Runner, run: Run, key: str, is_checked: bool, upstreams: Upstreams
) -> tuple[Attempt, StartRequest]:
    ref, zone = ProcessRef(key, run.id, run.attempts), work.zone_of(run)
    try:
        job, error = work.job(run.job, work.loaded(run.schedule)), None
    except Unreadable as unreadable:
        job, error = Job(), unreadable.cause
    job = replace(job, args=run.args) if run.args else job
    locks.release_backlog(work, run)
    check = None if is_checked else job.only_if
    if check:
        job = _with_keys_of(job, check)
    else:
        _report_start(work, run, job, zone)
    request = StartRequest(
        ref=ref, job=job, variables=_variables(run, zone), upstream=upstreams.results(run), error=error
    )
    attempt = Attempt(
        run=run.id,
        number=run.attempts,
        key=key,
        runner=runner.id,
        host=runner.host,
        started=work.now,
        ran=_invocation(job),
        lock=None if job.overlap_policy is Overlap.CONCURRENT else run.lock,
        is_check=check is not None,
        deadline=work.now + job.timeout if job.timeout else None,
    )
    return attempt, request


def _report_start(work: UnitOfWork, run: Run, job: Job, zone: str) -> None:
    if job.on_start:
        work.hooks.append(HookCall(run=run.id, attempt=run.attempts, hook=HookName.ON_START, queue=run.queue))
    if run.attempts == run.attempts_before_requeue + 1:
        notices.send_ping(work, job, run, PingSignal.START)
    again = f", attempt {run.attempts}" if run.attempts > 1 else ""
    work.emit_for(run, EventKind.RUN_STARTED, f"started, for {local(run.slot, zone)}{again}")


def _invocation(job: Job) -> Invocation:
    mask = Secrets.of(job).mask_value
    return Invocation(
        command=mask(job.command), call=job.call, args=mask(job.args), cwd=job.cwd, user=job.user
    )


def claim_hooks(
    work: UnitOfWork, runner: Runner, settings: Settings, limit: int, new_key: Callable[[], str]
) -> list[StartRequest]:
    db, deadline = work.db, work.now + HOOK_TIMEOUT_SECONDS
    owed = hooks.take_owed(db, served_queues(runner, settings), limit)
    calls = [replace(call, key=new_key(), runner=runner.id, deadline=deadline) for call in owed]
    hooks.TABLE.update(db, calls, "key", "runner", "deadline")
    their_runs = runs.by_id(db, (call.run for call in calls))
    return [_hook_request(work, call, their_runs[call.run]) for call in calls]


def _hook_request(work: UnitOfWork, call: HookCall, run: Run) -> StartRequest:
    assert call.key
    ref, schedule = ProcessRef(call.key, run.id, call.attempt, call), work.peek(run.schedule)
    job = work.job_or_default(run.job, schedule)
    if not (hook := job.hook(call.hook)):
        return StartRequest(ref=ref, job=job, error=f"{run.name} no longer has this hook")
    variables = _variables(replace(run, attempts=call.attempt), work.zone_for(schedule))
    attempt = attempts.get(work.db, run.id, call.attempt)
    if attempt and call.hook is not HookName.ON_START:
        output = attempts.output(work.db, run.id, call.attempt).since()[-_HOOK_OUTPUT_BYTES:]
        variables |= {
            "RECUR_EXIT_CODE": "" if attempt.exit_code is None else str(attempt.exit_code),
            "RECUR_REASON": str(attempt.reason or ""),
            "RECUR_OUTPUT": output.decode(errors="replace").replace("\0", ""),
        }
    return StartRequest(ref=ref, job=_with_keys_of(job, hook), variables=variables)


def _with_keys_of(job: Job, hook: Hook) -> Job:
    """A hook or a condition as a job, in the surroundings of the job that it belongs to."""
    return replace(
        job,
        command=hook.command,
        call=hook.call,
        args=hook.args,
        preload=(),
        ok_exit=(),
        timeout=HOOK_TIMEOUT_SECONDS,
    )


def _variables(run: Run, zone: str) -> dict[str, str]:
    slot = in_zone(run.slot, zone)
    variables = {
        "RECUR_SCHEDULE": run.schedule or "",
        "RECUR_JOB": run.job,
        "RECUR_RUN_ID": str(run.id),
        "RECUR_ORIGIN": str(run.origin),
        "RECUR_SLOT": slot.isoformat(),
        "RECUR_DATE": slot.date().isoformat(),
        "RECUR_STAMP": f"{slot:%Y%m%dT%H%M%S}" + (f"{slot:%z}" if slot.fold else ""),  # or it would repeat
        "RECUR_MISSED": str(run.missed),
        "RECUR_ATTEMPT": str(run.attempts),
        "RECUR_RUN_COUNT": str(run.number),
    }
    if run.since is not None:
        variables["RECUR_SINCE"] = in_zone(run.since, zone).isoformat()
    return variables
