"""Turning a batch of due schedules into runs, and into ranges of slots not run."""

from recur.errors import RecurError, Refused, Unavailable
from recur.model.declared import Instant, Job, Keys
from recur.model.recorded import UNREADABLE_DEFINITION, Run, Schedule
from recur.ops.alerts import health, notices
from recur.ops.engine import lines
from recur.ops.engine.reckon import Reckoning, Situation, reckon
from recur.ops.shared.change import Change
from recur.ops.shared.wording import local
from recur.rules.overlap import lock_of
from recur.store import runs
from recur.store.runs import LineUp


def settle(change: Change, due: list[Schedule], through: Instant, absence: Keys, *, is_early: bool) -> bool:
    """Returns False if some were left for later.

    Those are under a lock that another runner holds or, if it `is_early`, whose runs may yet end in time.
    """
    db = change.db
    jobs = {schedule.name: change.job_if_any(schedule.job, schedule) for schedule in change.remember(due)}
    locks = {schedule.name: str(lock_of(schedule.job, jobs[schedule.name], schedule)) for schedule in due}
    held = db.try_hold(set(locks.values()))
    due = [_unpaused(change, schedule) for schedule in change.remember(due) if locks[schedule.name] in held]
    line_ups = runs.line_ups(db, held)
    if is_early:
        due = [schedule for schedule in due if locks[schedule.name] not in line_ups]
    blockers = {lock: line_up.first for lock, line_up in line_ups.items()}
    answered = {name for name, _, _ in change.answers}

    reckonings = []
    for schedule in due:
        lock = locks[schedule.name]
        situation = Situation(jobs[schedule.name], line_ups.get(lock), through, absence)
        reckoning = _reckon_safely(change, schedule, situation, was_asked=schedule.name in answered)
        reckonings.append(reckoning)
        if reckoning.run and reckoning.run.unfinished:
            waiting = situation.line_up.waiting if situation.line_up else 0
            line_ups[lock] = LineUp(0, waiting + (reckoning.run.line == "waiting"))
    _write(change, reckonings, jobs, blockers)
    return len(due) == len(locks)


def _unpaused(change: Change, schedule: Schedule) -> Schedule:
    until = schedule.pause and schedule.pause.get("until")
    if not isinstance(until, int | float) or until > change.now:
        return schedule
    change.emit("schedule.resumed", "resumed: its pause ran out", schedule.name)
    return lines.lift_pause(change, schedule, runs.unfinished_of(change.db, [schedule.name]))


def _reckon_safely(change: Change, schedule: Schedule, situation: Situation, *, was_asked: bool) -> Reckoning:
    """A schedule that can't be reckoned is broken, and spoils no other."""
    job = situation.job
    try:
        if schedule.damage:
            raise Refused(schedule.damage)
        if not (job.command or job.call):
            change.job(schedule.job, schedule)  # it says what is wrong with the job
        if schedule.health_due is not None and schedule.health_due <= change.now:
            schedule = health.checked(change, schedule, job)
        slot_due = schedule.slot_due
        if slot_due is None or (slot_due > situation.through and not was_asked):
            return Reckoning(schedule)
        return reckon(change, schedule, situation)
    except (Unavailable, OSError, MemoryError, ImportError):
        raise  # the machine's trouble, not this schedule's
    except Exception as error:  # whatever a damaged row leads to
        schedule = schedule._replace(
            fault=error.cause if isinstance(error, RecurError) else UNREADABLE_DEFINITION
        )
        notices.broken(change, schedule, job)
        return Reckoning(schedule)


def _write(
    change: Change, reckonings: list[Reckoning], jobs: dict[str, Job], blockers: dict[str, int]
) -> None:
    """`blockers` has the first unfinished run under each lock."""
    new_runs = runs.TABLE.add(change.db, [reckoning.run for reckoning in reckonings if reckoning.run])
    run_of = {run.schedule: run for run in new_runs}
    skipped = []
    for schedule, ranges, _, replaces in reckonings:
        run = run_of.get(schedule.name)
        change.ranges += [
            one._replace(run=run.id) if run and one.reason == "coalesced" else one for one in ranges
        ]
        if run and run.unfinished:
            blockers.setdefault(run.lock, run.id)
            awaiting = run.id if jobs[schedule.name].misfire == "all" else None
            schedule = schedule._replace(last_run=run.id, awaiting=awaiting)
        elif run:
            skipped.append(_skipped_behind(change, schedule, run, blockers[run.lock]))
        change.save(schedule)
        if run and replaces:
            lines.replace_earlier(change, run)
    runs.TABLE.update(change.db, skipped, "blocker")
    if new_runs:
        change.db.announce()  # another runner may have the room, or serve the queue


def _skipped_behind(change: Change, schedule: Schedule, run: Run, blocker: int) -> Run:
    message = f"run {run.id}, for {local(run.slot, schedule.zone)}, skipped: run {blocker} is unfinished"
    change.emit("run.skipped", message, run.schedule, run.id, "warning", blocker=blocker)
    return run._replace(blocker=blocker)
