"""The events and alerts that tell of a change in a schedule's health."""

from collections.abc import Collection, Sequence

from recur.alerts import addresses
from recur.alerts.outbox import GATHER_SECONDS
from recur.masking import without_values
from recur.model.alert import Alert, AlertKind, PingSignal
from recur.model.cause import BlackoutPeriod, Cause, LostHistory
from recur.model.event import EventKind, Level
from recur.model.job import Job, Misfire
from recur.model.outcome import Output
from recur.model.run import Attempt, MissReason, Origin, Run, RunState
from recur.model.schedule import AnySchedule, BrokenSchedule, Health, Schedule, Stall, StallKind
from recur.rules.misfire import Decision
from recur.rules.slots import SlotRange
from recur.store import dependencies, dependents, jobs, schedules
from recur.store.unit_of_work import ScheduleT, UnitOfWork
from recur.structs import replace
from recur.units import DAY, format_duration, format_utc, plural
from recur.wording import addressed, circumstances, ending, local, program, some_of

RECENT_RESULTS = 20
_TAIL_BYTES, _TAIL_LINES = 2000, 20
_MOST_OUTPUT_BYTES = 100_000

_REMEDIES = {
    Misfire.ONCE: "one run, for the newest due slot, stands for all",
    Misfire.ALL: "each gets a run",
    Misfire.SKIP: "none is run",
}
_LIMITS = {MissReason.EXPIRED: "max_age", MissReason.OVERFLOW: "max_backlog"}


def send_alert(
    work: UnitOfWork, job: Job, kind: AlertKind, schedule: str | None, run: int | None, title: str, body: str
) -> None:
    """It is put in the outbox, once for each target of `notify`."""
    if not job.notify:
        return
    stored = work.peek(schedule)
    shared = work.jobs.get(stored.job) if stored else None
    suffix = "-output" if kind is AlertKind.OUTPUT else ""  # so that no alert waits behind outputs
    work.alerts += [
        Alert(
            created=work.now,
            due=work.now + GATHER_SECONDS,
            kind=kind,
            schedule=schedule,
            run=run,
            address=address,
            channel=channel + suffix,
            title=title,
            body=body,
        )
        for channel, address in addresses.of_notify(job, (shared or job).env).items()
    ]


def send_to_everyone(
    work: UnitOfWork, kind: AlertKind, title: str, body: str, except_channels: Collection[str] = ()
) -> None:
    """Each target that any job names is told once."""
    work.flush()
    live = [schedule for schedule in work.remember(schedules.every(work.db)) if schedule.is_live]
    for name, schedule in [*((name, None) for name in jobs.names(work.db)), *((s.job, s) for s in live)]:
        send_alert(work, work.job_or_default(name, schedule), kind, None, None, title, body)
    by_channel = {alert.channel: alert for alert in work.alerts}
    work.alerts = [alert for channel, alert in by_channel.items() if channel not in except_channels]


def send_ping(work: UnitOfWork, job: Job, run: Run, signal: PingSignal, body: str = "") -> None:
    work.alerts += [
        Alert(
            created=work.now,
            due=work.now,
            kind=AlertKind.PING,
            schedule=run.schedule,
            run=run.id,
            address=address,
            channel=channel,
            title=signal,
            body=body,
        )
        for channel, address in addresses.of_ping(job).items()
    ]


def tail_of(output: Output, job: Job) -> str:
    """The end of the output as text, less any value of the job's `env`."""
    is_cut = output.size > len(output.head) + len(output.tail)
    kept = output.tail or output.head if is_cut else output.since()
    tail = _as_text(kept[-2 * _TAIL_BYTES :], job)
    return "\n".join(tail[-_TAIL_BYTES:].splitlines()[-_TAIL_LINES:])


def _output_text(output: Output, job: Job) -> str:
    """All of the output, or else its start and its end."""
    kept, half = output.since(), _MOST_OUTPUT_BYTES // 2
    if len(kept) > _MOST_OUTPUT_BYTES:
        kept = Output(kept[:half], kept[-half:], output.size).since()
    return _as_text(kept, job)


def _as_text(output: bytes, job: Job) -> str:
    return without_values(output.decode(errors="replace").replace("\0", ""), job.env)


# Runs


def report_end(work: UnitOfWork, run: Run, attempt: Attempt | None, output: Output, job: Job) -> None:
    """A run has finished: ping, alert, and update its schedule's health. `attempt` is its last, if any."""
    schedule = work.loaded(run.schedule)
    if schedule and schedule.series.number != run.series:
        schedule = None  # a run of an earlier series counts for nothing in this one
    if attempt and job.notify_output and output.size:
        title = f"{run.name} output, run {run.id} on {attempt.host}"
        title += "" if run.state is RunState.SUCCEEDED else f" ({run.state})"
        send_alert(work, job, AlertKind.OUTPUT, run.schedule, run.id, title, _output_text(output, job))
    if attempt and run.state is not RunState.CANCELLED:
        has_failed = run.state is RunState.FAILED
        tail = tail_of(output, job) if job.ping or (job.notify and has_failed) else ""
        send_ping(work, job, run, PingSignal.FAIL if has_failed else PingSignal.SUCCESS, tail)
        if has_failed and schedule and _is_failure_news(schedule.health, job):
            send_failure(work, job, run, attempt, tail, in_a_row=schedule.health.failures + 1)
        elif has_failed and run.schedule and not schedule:  # of an earlier series
            send_failure(work, job, run, attempt, tail)
    if schedule and (attempt or run.state in (RunState.SKIPPED, RunState.BLOCKED)):
        work.save(with_next_check(replace(schedule, health=_health_after(work, schedule, run, job)), job))


def send_failure(
    work: UnitOfWork, job: Job, run: Run, attempt: Attempt, tail: str, in_a_row: int = 1
) -> None:
    slot, how = local(run.slot, work.zone_of(run)), without_values(ending(attempt), job.env)
    body = f"Run {run.id}, for {slot}, failed on {attempt.host}: {how}."
    body += f" That is {in_a_row:,} failures in a row." if in_a_row > 1 else ""
    labels = " ".join(f"{key}={value}" for key, value in (run.labels or {}).items())
    body += (f"\nKey: {run.key}" if run.key else "") + (f"\nLabels: {labels}" if labels else "")
    body += f"\n\nIts output ended:\n{tail}" if tail else ""
    if job.notify and (blocked := _blocked_by(work, run)):
        body += f"\n\nIt blocks {some_of(blocked, most=10)}, which will go on once it succeeds."
    body += f"\n\nTo run it again: {program()} requeue {run.id}"
    send_alert(work, job, AlertKind.FAILED, run.schedule, run.id, f"{run.name} failed", body)


def _blocked_by(work: UnitOfWork, run: Run) -> list[str]:
    """A trigger stands for no slot, so it blocks only those that it reached."""
    below = dependencies.downstream_of(work.db, run.schedule) if run.schedule else []
    if below and run.origin is Origin.TRIGGER:
        reached = {each.name for each in dependents.of_heads(work.db, [run.flow])}
        return [name for name in below if name in reached]
    return below


def _is_failure_news(health: Health, job: Job) -> bool:
    """`health` is from before the failure. An edit may have lowered `notify_after` below the count."""
    failures = health.failures + 1
    return failures == job.notify_after or (failures > job.notify_after and health.last_alert_at is None)


def _health_after(work: UnitOfWork, schedule: AnySchedule, run: Run, job: Job) -> Health:
    health = schedule.health
    recent = (*health.recent, run.state)[-RECENT_RESULTS:]
    if run.state is RunState.FAILED:
        alerted_at = work.now if _is_failure_news(health, job) else health.last_alert_at
        return replace(
            health, recent=recent, failures=health.failures + 1, failed_run=run.id, last_alert_at=alerted_at
        )
    if run.state is not RunState.SUCCEEDED:
        return replace(health, recent=recent)
    if (health.failures and health.last_alert_at is not None) or health.overdue:
        after = f", after {plural(health.failures, 'failure')}" if health.failures else ""
        title, body = f"{run.name} recovered", f"Run {run.id} succeeded{after}."
        if work.has_dependencies and dependents.blocks_slots(work.db, run.name):
            body += f"\n\nIt still blocks runs of other slots. To repair those: {program()} gaps"
        send_alert(work, job, AlertKind.RECOVERED, run.schedule, run.id, title, body)
    return replace(
        health,
        recent=recent,
        last_success_at=run.ended,
        failures=0,
        failed_run=None,
        overdue=False,
        last_alert_at=None,
    )


# Reminders, and deadlines for a success


def with_next_check(schedule: ScheduleT, job: Job) -> ScheduleT:
    health, times = schedule.health, []
    is_overdue = health.overdue and bool(job.expect_success_every)
    is_failing = health.failures and schedule.is_live
    if job.notify and health.last_alert_at is not None and (is_failing or is_overdue):
        times.append(health.last_alert_at + DAY)
    if not is_overdue and (deadline := _success_deadline(schedule, job)) is not None:
        times.append(deadline)
    check_at = min(times, default=None)
    if (is_overdue, check_at) == (health.overdue, health.check_at):
        return schedule
    return replace(schedule, health=replace(health, overdue=is_overdue, check_at=check_at))


def _success_deadline(schedule: AnySchedule, job: Job) -> float | None:
    if not job.expect_success_every or schedule.is_finished:
        return None
    return (
        max(schedule.health.last_success_at or schedule.series.started_at, schedule.hold.enabled_at or 0)
        + job.expect_success_every
    )


def check_health(work: UnitOfWork, schedule: Schedule, job: Job) -> Schedule:
    """Its `check_at` has come."""
    name, health, deadline = schedule.name, schedule.health, _success_deadline(schedule, job)
    success = health.last_success_at
    last = f"last succeeded at {local(success, schedule.zone)}" if success else "has never succeeded"
    if schedule.is_live:
        no_success = f"It {last}.\n\nTo see why: {program()} why {name}"
    else:
        no_success = f"It {last}, and is cancelled.\n\nTo start it again: {program()} restart {name}"
    is_failing = bool(health.failures) and schedule.is_live
    if deadline is not None and work.now >= deadline and not health.overdue:
        what = f"no success in {format_duration(job.expect_success_every or 0)}"
        work.emit(EventKind.SCHEDULE_OVERDUE, what, name, level=Level.ERROR)
        send_alert(work, job, AlertKind.OVERDUE, name, None, f"{name} has had {what}", no_success)
        health = replace(health, overdue=True, last_alert_at=work.now)
    elif (is_failing or health.overdue) and work.now >= (health.last_alert_at or work.now) + DAY:
        if is_failing:
            title = f"{name} is still failing"
            body = f"It has had {plural(health.failures, 'failure')} in a row, and {last}."
            body += f"\n\nTo run it again: {program()} requeue {health.failed_run}"
        else:
            title, body = f"{name} has still had no success", no_success
        send_alert(work, job, AlertKind.REMINDER, name, health.failed_run, title, body)
        health = replace(health, last_alert_at=work.now)
    return with_next_check(replace(schedule, health=health), job)


# Slots that did not run as they should


def report_broken(work: UnitOfWork, schedule: BrokenSchedule, job: Job) -> BrokenSchedule:
    name, message = schedule.name, f"broken: {schedule.fault}; `recur sync` repairs it"
    work.emit(EventKind.SCHEDULE_BROKEN, message, name, level=Level.ERROR)
    send_alert(work, job, AlertKind.BROKEN, name, None, f"{name} is broken", addressed(f"It is {message}."))
    return replace(schedule, health=replace(schedule.health, fault_reported=True))


def report_stall(work: UnitOfWork, schedule: Schedule, job: Job, stall: Stall, **data: object) -> None:
    """`schedule` is as it was before this failure."""
    name, earlier = schedule.name, schedule.cursor.stall
    if stall.kind is StallKind.PROVIDER:
        event, alert, title = EventKind.PROVIDER_FAILED, AlertKind.PROVIDER, f"{name}'s provider failed"
        outlook = "Nothing runs until it answers. It is asked again within 15 minutes."
    else:
        event, alert, title = EventKind.SCHEDULE_ERROR, AlertKind.INTERNAL, f"{name} met a bug in recur"
        outlook = "The runner's log has the traceback. It is tried again within 15 minutes."
    if not earlier or earlier.cause != stall.cause:
        work.emit(event, stall.cause, name, None, Level.ERROR, of_job=None, **data)
    if not earlier:
        send_alert(
            work, job, alert, name, None, title, f"{without_values(stall.cause, job.env)}\n\n{outlook}"
        )


def report_halt(work: UnitOfWork, schedule: Schedule, job: Job, due: SlotRange) -> None:
    name, owed = schedule.name, due.count()
    message = (
        f"halted: it owes {owed.words('run')}, and max_backlog is {job.max_backlog:,}; "
        f"`recur resume {name}` runs them, `recur resume {name} --skip` drops them"
    )
    work.emit(EventKind.SCHEDULE_HALTED, message, name, level=Level.ERROR, count=owed.size, exact=owed.exact)
    send_alert(work, job, AlertKind.HALTED, name, None, f"{name} is halted", addressed(f"It is {message}."))


def report_missed(
    work: UnitOfWork, schedule: Schedule, job: Job, decision: Decision, cause: Cause, *, is_skipped: bool
) -> Schedule:
    """`is_skipped` is whether the run that was decided on is skipped for overlap."""
    slots = decision.missed
    assert slots
    name, count = schedule.name, slots.count()
    what = f"missed {count.words()} {circumstances(cause, schedule.zone)}"
    reasons = {reason for reason, _ in decision.passed}
    remedy = _REMEDIES[
        Misfire.SKIP if decision.run is None and MissReason.COALESCED not in reasons else job.misfire
    ]
    if decision.run is not None and job.misfire is not Misfire.SKIP:
        remedy = "it runs late" if count.size == 1 and decision.run == slots.last else remedy
        remedy += ", up to max_runs" if job.misfire is Misfire.ALL and schedule.runs_left is not None else ""
        remedy += "".join(
            f", but for those past {key}" for reason, key in _LIMITS.items() if reason in reasons
        )
        remedy += "; an unfinished run is in its way, so it is skipped" if is_skipped else ""
    work.emit(
        EventKind.SLOTS_MISSED,
        f"{what}; misfire is {job.misfire}, so {remedy}",
        name,
        level=Level.WARNING,
        count=count.size,
        exact=count.exact,
        policy=job.misfire,
        first=format_utc(slots.first),
        last=format_utc(slots.last),
    )

    # People are told when no run stands for the slots, and at most once a day.
    alerted_at = schedule.health.last_missed_alert_at
    first, last = schedule.due_time(slots.first), schedule.due_time(slots.last)
    is_intended = (
        job.misfire is Misfire.SKIP and isinstance(cause, BlackoutPeriod) and cause.covers(first, last)
    )
    is_loss = is_skipped or (bool(reasons - {MissReason.COALESCED}) and not is_intended)
    if not (is_loss and job.notify) or (alerted_at is not None and abs(work.now - alerted_at) < DAY):
        return schedule
    body = f"It {what}.\n\nTo list them: {program()} gaps {name}"
    send_alert(work, job, AlertKind.MISSED, name, None, f"{name} missed slots", body)
    return replace(schedule, health=replace(schedule.health, last_missed_alert_at=work.now))


# A restored backup


def report_unknown(work: UnitOfWork, schedule: Schedule, slots: SlotRange) -> None:
    count = slots.count()
    work.emit(
        EventKind.SLOTS_UNKNOWN,
        f"{count.words()} may have run since the backup, and will not run; see `recur gaps {schedule.name}`",
        schedule.name,
        level=Level.WARNING,
        count=count.size,
        exact=count.exact,
        first=format_utc(slots.first),
        last=format_utc(slots.last),
    )


def report_restore(work: UnitOfWork, lost: LostHistory, missing_tokens: Sequence[str]) -> None:
    made_at, now = local(lost.start or 0, "UTC"), local(work.now, "UTC")
    what = f"restored from a backup of {made_at}"
    work.emit(
        EventKind.STATE_RESTORED,
        f"the state was {what}; nothing that came due before now will run, and `recur gaps` lists it",
        level=Level.WARNING,
        backed_up_at=format_utc(lost.start or 0),
    )
    body = (
        f"It was {what}. What came due before {now} may have run already, so recur will not run it."
        f"\n\nTo list it, with the commands that run it: {program()} gaps"
    )
    if missing_tokens:
        names = some_of(missing_tokens, most=10)
        message = f"a backup holds no tokens; `recur token create` replaces those still wanted: {names}"
        work.emit(EventKind.TOKEN_REVOKED, message, level=Level.WARNING, names=missing_tokens)
        body += f"\n\nA backup holds no tokens. The state had {names}."
        body += f" To replace one: {program()} token create NAME"
    send_to_everyone(work, AlertKind.RESTORED, "the state was restored", body)
