"""The runs that @reboot schedules owe to each boot of each host."""

from recur.errors import RecurError
from recur.model.declared import Slot, Timing
from recur.model.recorded import Run, Runner, Schedule
from recur.ops.engine import course, lines
from recur.ops.shared.change import Change
from recur.store import runners, runs, schedules
from recur.timing.timeline import timeline
from recur.units import HOUR


def owe_boot_runs(change: Change, runner: Runner, boot: str) -> None:
    _drop_those_of_lost_hosts(change)
    for schedule in change.remember(schedules.not_yet_booted(change.db, runner.host, boot)):
        if schedule.state != "active":
            continue
        job = change.job_if_any(schedule.job, schedule)
        slot = int(change.now)
        while course.is_taken(change, schedule, slot):
            slot += 1  # another host booted in the same second
        if not runner.takes(job.queue) or not _is_within_bounds(schedule, slot):
            continue
        count = schedule.run_count + 1
        run = Run(0, schedule.name, schedule.series, schedule.job, slot, "schedule", change.now, count)
        run = run._replace(
            host=runner.host if change.db.shared else None, ready=slot + schedule.jitter_offset, patient=True
        )
        [run] = runs.TABLE.add(change.db, [lines.in_line(change, run, job, schedule)])
        finished = schedule.runs_left == 1
        schedule = course.with_accounted(schedule, slot)
        change.save(schedule._replace(run_count=count, last_run=run.id, finished=finished))
        schedules.mark_booted(change.db, schedule.name, runner.host, boot)


def _drop_those_of_lost_hosts(change: Change) -> None:
    """A boot run that only a vanished host may start would hold its lock for ever."""
    if not change.db.shared:
        return
    hosts = {runner.host for runner in runners.up_since(change.db, change.now - HOUR)}
    lost = [run for run in runs.unfinished(change.db) if run.host and run.host not in hosts]
    for run in lines.withdraw(change, lost, "cancelled"):
        change.emit_for(run, "cancelled", f"cancelled: {run.host} is gone", "warning")


def _is_within_bounds(schedule: Schedule, slot: Slot) -> bool:
    """Whether `start`, `until` and `exclude` would let a slot fall here."""
    try:
        any_second = Timing.from_keys(schedule.timing)._replace(cron=None, every="1s")
        return timeline(any_second).after(slot - 1) == slot
    except (RecurError, TypeError, ValueError):
        return False  # a damaged row, which `doctor` reports
