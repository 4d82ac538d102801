"""The runs that @reboot schedules owe to each start of process 1 on each host."""

from recur.engine import complete, cursor, locks, restore
from recur.errors import Invalid
from recur.model.event import Actor, EventKind, Level
from recur.model.run import Origin, Reason, Run
from recur.model.runner import Boot, Runner
from recur.model.schedule import NoSlot, Schedule
from recur.model.timing import Slot
from recur.store import claims, meta, runners, runs, schedules
from recur.store.database import Database
from recur.store.unit_of_work import UnitOfWork, unit_of_work
from recur.structs import replace
from recur.timing.timeline import timeline
from recur.units import HOUR

_YOUNG_SECONDS = 600  # a boot is owed a run even by schedules that are added in this time


def create_boot_runs(db: Database, runner: Runner, boot: Boot) -> None:
    with unit_of_work(db, Actor.runner(runner.host)) as work:
        if db.shared:
            _cancel_runs_of_lost_hosts(work)
        _create_runs(work, runner, boot)


def cancel_boot_runs_of_backup(work: UnitOfWork, runner: Runner, boot: Boot) -> None:
    """This boot came before the restore, so the state that was lost may have run them."""
    if work.is_backup and runner.keeps_schedules:
        restore.reconcile(work)
        earlier = {run.id for run in runs.unfinished(work.db)}
        _create_runs(work, runner, boot)
        restore.cancel_due(work, [run for run in runs.unfinished(work.db) if run.id not in earlier])


def _create_runs(work: UnitOfWork, runner: Runner, boot: Boot) -> None:
    runner = runner.knowing(meta.SETTINGS.get(work.db).dedicated)
    marks = schedules.boot_marks(work.db, runner.host)
    mark = boot.kernel if boot.init_born is None else f"{boot.kernel} {boot.init_born:.2f}"
    unmarked = [schedule for schedule in schedules.of_boots(work.db) if marks.get(schedule.name) != mark]
    for schedule in work.remember(unmarked):
        if not isinstance(schedule, Schedule) or not schedule.state.is_on_schedule:
            continue
        kernel, _, init_born = marks.get(schedule.name, "").partition(" ")
        if schedule.name not in marks or kernel != boot.kernel:
            is_owed = _is_in_time(work, schedule, boot)
        elif boot.init_born is None:
            continue  # the mark says more than we can see
        elif not init_born:
            # Version 0.1.0 marked only the kernel's boot, so the mark may well be of this process 1.
            is_owed = boot.age < _YOUNG_SECONDS and not _has_run_in(work, schedule, boot)
        elif float(init_born) > boot.init_born:
            continue  # a later container has the same state and name; keep its mark
        else:
            is_owed = _is_in_time(work, schedule, boot)
        if not is_owed or _create_run(work, schedule, runner):
            schedules.mark_booted(work.db, schedule.name, runner.host, mark)


def _is_in_time(work: UnitOfWork, schedule: Schedule, boot: Boot) -> bool:
    """One that is added long after a boot waits for the next: what it starts is probably up already."""
    return boot.age < _YOUNG_SECONDS or schedule.created < work.now - boot.age


def _has_run_in(work: UnitOfWork, schedule: Schedule, boot: Boot) -> bool:
    recent = runs.history(work.db, schedule=schedule.name, since=work.now - boot.age)
    return any(run.origin is Origin.SCHEDULE for run in recent)


def _create_run(work: UnitOfWork, schedule: Schedule, runner: Runner) -> bool:
    job, slot = work.job_or_default(schedule.job, schedule), int(work.now)
    while cursor.has_record(work, schedule, slot):
        slot += 1  # another host booted in the same second
    if not runner.takes(job.queue) or not _is_within_bounds(schedule, slot):
        return False
    run = Run(
        schedule=schedule.name,
        series=schedule.series.number,
        job=schedule.job,
        slot=slot,
        origin=Origin.SCHEDULE,
        created=work.now,
        number=schedule.series.run_count + 1,
        host=runner.host if work.db.shared else None,
        always_queue=True,
        ready_at=schedule.due_time(slot),
    )
    [run] = runs.TABLE.add(
        work.db, [locks.enqueue(work, locks.behind_upstreams(run, schedule), job, schedule)]
    )
    work.flow.add_new([run])
    claims.add(work.db, [(run, [slot])])
    schedule = replace(schedule, series=replace(schedule.series, run_count=run.number))
    schedule = schedule.accounting_for(slot).with_last_run(run.id)
    work.save(schedule.moved_to(NoSlot.FINISHED) if schedule.runs_left == 0 else schedule)
    return True


def _cancel_runs_of_lost_hosts(work: UnitOfWork) -> None:
    """A boot run that only a vanished host may start would hold its lock for ever."""
    hosts = {runner.host for runner in runners.up_since(work.db, work.now - HOUR)}
    lost = [run for run in runs.unfinished_of_schedules(work.db) if run.host and run.host not in hosts]
    for run in complete.cancel_pending(work, lost, Reason.CANCELLED):
        work.emit_for(run, EventKind.RUN_CANCELLED, f"cancelled: {run.host} is gone", Level.WARNING)


def _is_within_bounds(schedule: Schedule, slot: Slot) -> bool:
    """Whether `start`, `until` and `exclude` would let a slot fall here."""
    try:
        return timeline(replace(schedule.timing, cron=None, every="1s")).after(slot - 1) == slot
    except Invalid:
        return False  # a damaged row, which `doctor` reports
