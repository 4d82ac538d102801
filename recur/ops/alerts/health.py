"""Noticing when a schedule's health changes, and putting the news in the outbox."""

from collections.abc import Iterable

from recur.model.declared import Job
from recur.model.outcome import Output
from recur.model.recorded import RESULT_LETTERS, Alert, Attempt, Run, Schedule
from recur.ops.alerts import addressing
from recur.ops.shared.change import Change
from recur.ops.shared.wording import ending, local, name_of
from recur.units import DAY, format_duration, plural

RECENT_RESULTS = 20
GATHERING = 2
"""Seconds that an alert waits for others to be grouped with."""

_TAIL_BYTES, _TAIL_LINES = 2000, 20


def tell(
    change: Change, job: Job, kind: str, schedule: str | None, run: int | None, title: str, body: str
) -> None:
    if not job.notify:
        return
    stored = change.peek(schedule)
    shared_env = change.jobs.get(stored.job, {}).get("env", {}) if stored and stored.job_keys else job.env
    now, due = change.now, change.now + GATHERING
    for target, context, channel in addressing.of_notify(job, shared_env):
        alert = Alert(0, now, due, kind, schedule, run, target, context, title, body, channel=channel)
        change.alerts.append(alert)


def ping(change: Change, job: Job, run: Run, signal: str, body: str = "") -> None:
    now = change.now
    for target, context, channel in addressing.of_ping(job):
        alert = Alert(
            0, now, now, "ping", run.schedule, run.id, target, context, signal, body, channel=channel
        )
        change.alerts.append(alert)


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= 6:  # shorter ones are no secrets, and would blot out ordinary words
            text = text.replace(secret, "***")
    return text


def tail_of(output: Output, job: Job) -> str:
    """The end of the output as text, less any value of the job's `env`."""
    text = output.tail or output.head if output.size > len(output.head) + len(output.tail) else output.since()
    tail = text[-2 * _TAIL_BYTES :].decode(errors="replace").replace("\0", "")
    tail = without_secrets(tail, job.env.values())
    return "\n".join(tail[-_TAIL_BYTES:].splitlines()[-_TAIL_LINES:])


def with_result(schedule: Schedule, run: Run) -> Schedule:
    return schedule._replace(recent=(schedule.recent + RESULT_LETTERS[run.state])[-RECENT_RESULTS:])


def after_run(change: Change, run: Run, attempt: Attempt, output: Output, job: Job) -> None:
    """A run has ended. People hear of the first failure and of the recovery, not of each run."""
    name = name_of(run)
    schedule = change.loaded(run.schedule)
    if schedule and schedule.series != run.series:
        schedule = None
    if run.state != "cancelled":
        tail = tail_of(output, job) if job.ping or (job.notify and run.state == "failed") else ""
        ping(change, job, run, "success" if run.state == "succeeded" else "fail", tail)
        if run.state == "failed" and job.notify and not (schedule and schedule.failures):
            slot = local(run.slot, schedule.zone if schedule else "UTC")
            body = f"Run {run.id}, for {slot}, failed on {attempt.host}: {ending(attempt)}."
            body += f"\n\nIts output ended:\n{tail}" if tail else ""
            body += f"\n\nTo run it again: recur requeue {run.id}"
            tell(change, job, "failed", run.schedule, run.id, f"{name} failed", body)
    if schedule is None:
        return
    if run.state == "failed":
        told = schedule.told if schedule.failures else change.now
        schedule = schedule._replace(failures=schedule.failures + 1, failed_run=run.id, told=told)
    elif run.state == "succeeded":
        if schedule.failures or schedule.overdue:
            since = f", after {plural(schedule.failures, 'failure')}" if schedule.failures else ""
            tell(
                change, job, "recovered", name, run.id, f"{name} recovered", f"Run {run.id} succeeded{since}."
            )
        schedule = schedule._replace(
            succeeded=run.ended, failures=0, failed_run=None, overdue=False, told=None
        )
    change.save(watched(with_result(schedule, run), job))


def watched(schedule: Schedule, job: Job) -> Schedule:
    """With the time of its next reminder, or of its next deadline for a success."""
    times = []
    expected = job.expect_success_every
    if schedule.overdue and not expected:
        schedule = schedule._replace(overdue=False)
    if job.notify and schedule.told is not None and (schedule.failures or schedule.overdue):
        times.append(schedule.told + DAY)
    if expected and not schedule.overdue and not schedule.finished:
        times.append((schedule.succeeded or schedule.began) + expected)
    watch = min(times, default=None)
    return schedule if watch == schedule.health_due else schedule._replace(health_due=watch)


def checked(change: Change, schedule: Schedule, job: Job) -> Schedule:
    """Its `watch` time has come."""
    name, expected = schedule.name, job.expect_success_every
    last = (
        f"last succeeded at {local(schedule.succeeded, schedule.zone)}"
        if schedule.succeeded
        else "has never succeeded"
    )
    look = f"\n\nTo see why: recur why {name}"
    is_late = expected and change.now >= (schedule.succeeded or schedule.began) + expected
    if expected and is_late and not schedule.overdue and not schedule.finished:
        title = f"{name} has had no success in {format_duration(expected)}"
        change.emit("schedule.overdue", f"no success in {format_duration(expected)}", name, level="error")
        tell(change, job, "overdue", name, None, title, f"It {last}.{look}")
        schedule = schedule._replace(overdue=True, told=change.now)
    elif schedule.told is not None and change.now >= schedule.told + DAY:
        if schedule.failures:
            title = f"{name} is still failing"
            body = f"It has had {plural(schedule.failures, 'failure')} in a row, and {last}."
            body += f"\n\nTo run it again: recur requeue {schedule.failed_run}"
        else:
            title, body = f"{name} has still had no success", f"It {last}.{look}"
        tell(change, job, "reminder", name, schedule.failed_run, title, body)
        schedule = schedule._replace(told=change.now)
    return watched(schedule, job)


def after_loss(change: Change, schedule: Schedule, job: Job, what: str) -> Schedule:
    """Slots were passed over, and no run stands for them. Said at most once a day."""
    if not job.notify or (schedule.told_missed is not None and abs(change.now - schedule.told_missed) < DAY):
        return schedule
    name = schedule.name
    tell(
        change,
        job,
        "missed",
        name,
        None,
        f"{name} missed slots",
        f"It {what}.\n\nTo list them: recur gaps {name}",
    )
    return schedule._replace(told_missed=change.now)
