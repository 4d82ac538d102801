"""Putting attempts on disk, so that their processes may start."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from recur.errors import RecurError
from recur.model.declared import Instant, Job, Settings
from recur.model.recorded import Attempt, HookCall, Run, Runner, Schedule
from recur.ops.alerts import health
from recur.ops.engine import lines
from recur.ops.shared.change import Change
from recur.ops.shared.wording import in_zone, local, name_of
from recur.store import attempts, hooks, runs

HOOK_TIMEOUT = 300


class Ticket(NamedTuple):
    """Ties a process to the attempt, or the hook, that it is."""

    key: str
    run: int
    attempt: int
    hook: HookCall | None = None

    @classmethod
    def of(cls, attempt: Attempt) -> "Ticket":
        return cls(attempt.key, attempt.run, attempt.number)

    @property
    def owner(self) -> str:
        """The runner that started it."""
        return self.key.rpartition("-")[0]


class Order(NamedTuple):
    """A process to start, once the transaction has committed."""

    ticket: Ticket
    job: Job
    variables: dict[str, str]
    fault: str | None = None  # why it can't be started


def served(settings: Settings, queues: Sequence[str] | None) -> Sequence[str]:
    return queues or list(dict.fromkeys(["default", *settings.queues]))


def claim_runs(
    change: Change,
    runner: Runner,
    settings: Settings,
    room: int,
    new_key: Callable[[], str],
    lock: str | None = None,
) -> tuple[list[Order], bool]:
    """Start up to `room` runs. Also returns False if another runner's holds left some for later."""
    db = change.db
    ready: list[Run] = []
    complete = True
    for queue in served(settings, runner.queues):
        found = runs.take_startable(db, queue, runner.host, change.now, room, lock)
        if found and queue in settings.queues:
            if not db.try_hold([f"queue {queue}"]):
                complete = False
                continue
            found = found[: max(settings.queues[queue] - runs.running_in(db, queue), 0)]
        ready += found
    if not ready:
        return [], complete
    ready = sorted(ready, key=lambda run: (run.ready, run.id))[:room]
    change.load((run.schedule for run in ready), db.skip_locked)
    change.load_jobs(run.job for run in ready)
    free = db.try_hold({run.lock for run in ready})
    taken = [run for run in ready if run.lock in free and (not run.schedule or change.loaded(run.schedule))]

    started = [
        run._replace(state="running", reason=None, attempts=run.attempts + 1) for run in _clear(change, taken)
    ]
    begun = [_begin(change, runner, run, new_key()) for run in started]
    runs.TABLE.update(db, started, "state", "reason", "attempts")
    attempts.TABLE.insert(db, [attempt for attempt, _ in begun])
    return [order for _, order in begun], complete and len(started) == len(ready)


def _clear(change: Change, ready: list[Run]) -> list[Run]:
    """After an edit of `lock` or `overlap`, several runs may have one turn. The others go back in line."""
    busy = runs.locks_in_use(change.db, (run.lock for run in ready))
    clear, crowded = [], []
    for run in ready:
        if run.lock in busy and change.job_for(run).overlap != "concurrent":
            crowded.append(run._replace(line="waiting"))
        else:
            clear.append(run)
            busy.add(run.lock)
    runs.TABLE.update(change.db, crowded, "line")
    return clear


def _begin(change: Change, runner: Runner, run: Run, key: str) -> tuple[Attempt, Order]:
    schedule = change.loaded(run.schedule)
    zone = schedule.zone if schedule else "UTC"
    ticket = Ticket(key, run.id, run.attempts)
    try:
        order = Order(ticket, change.job(run.job, schedule), _variables(run, schedule))
    except RecurError as error:
        order = Order(ticket, Job(), {}, error.cause)
    job = order.job
    lines.stop_awaiting(change, run)
    if job.on_start:
        change.hooks.append(HookCall(0, run.id, run.attempts, "on_start", run.queue))
    if run.attempts == run.renewed + 1:
        health.ping(change, job, run, "start")
    again = f", attempt {run.attempts}" if run.attempts > 1 else ""
    change.emit_for(run, "started", f"started, for {local(run.slot, zone)}{again}")
    ran = {
        name: value for name in ("command", "call", "args", "cwd", "user") if (value := getattr(job, name))
    }
    lock = None if job.overlap_policy == "concurrent" else run.lock
    deadline = change.now + job.timeout if job.timeout else None
    return Attempt(run.id, run.attempts, key, runner.id, runner.host, change.now, ran, lock, deadline), order


def claim_hooks(
    change: Change, runner: Runner, settings: Settings, limit: int, new_key: Callable[[], str]
) -> list[Order]:
    db = change.db
    owed = hooks.take_owed(db, served(settings, runner.queues), limit)
    if not owed:
        return []
    calls = [
        call._replace(key=new_key(), runner=runner.id, deadline=change.now + HOOK_TIMEOUT) for call in owed
    ]
    hooks.TABLE.update(db, calls, "key", "runner", "deadline")
    their_runs = runs.by_id(db, (call.run for call in calls))
    return [_hook_order(change, call, their_runs[call.run]) for call in calls]


def _hook_order(change: Change, call: HookCall, run: Run) -> Order:
    assert call.key
    ticket = Ticket(call.key, run.id, call.attempt, call)
    schedule = change.peek(run.schedule)
    job = change.job_if_any(run.job, schedule)
    program = getattr(job, call.hook)
    if not program:
        return Order(ticket, job, {}, f"{name_of(run)} no longer has this hook")
    variables = _variables(run._replace(attempts=call.attempt), schedule)
    attempt = attempts.get(change.db, run.id, call.attempt)
    if attempt and call.hook != "on_start":
        output = attempts.output(change.db, run.id, call.attempt).since()[-30_000:]
        variables |= {
            "RECUR_EXIT_CODE": "" if attempt.exit_code is None else str(attempt.exit_code),
            "RECUR_REASON": attempt.reason or "",
            "RECUR_OUTPUT": output.decode(errors="replace").replace("\0", ""),
        }
    as_hook = {"command": None, "call": None, "args": None, "preload": [], "timeout": HOOK_TIMEOUT} | program
    return Order(ticket, job._replace(**as_hook), variables)


def _variables(run: Run, schedule: Schedule | None) -> dict[str, str]:
    def written(slot: Instant) -> str:
        return in_zone(slot, schedule.zone if schedule else "UTC").isoformat()

    variables = {
        "RECUR_SCHEDULE": run.schedule or "",
        "RECUR_JOB": run.job,
        "RECUR_RUN_ID": str(run.id),
        "RECUR_ORIGIN": run.origin,
        "RECUR_SLOT": written(run.slot),
        "RECUR_MISSED": str(run.missed),
        "RECUR_ATTEMPT": str(run.attempts),
        "RECUR_RUN_COUNT": str(run.number),
    }
    if run.since is not None:
        variables["RECUR_SINCE"] = written(run.since)
    return variables
