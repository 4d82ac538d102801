"""The runs that @reboot schedules owe to each boot of each host."""

from dataclasses import replace

from recur.errors import RecurError
from recur.model.declared import Slot, Timing
from recur.model.recorded import Run, Runner, Schedule
from recur.ops import course, find, lines
from recur.ops.change import Change
from recur.store import runs, schedules
from recur.timing.timeline import timeline


def owe_boot_runs(change: Change, runner: Runner, boot: str) -> None:
    for schedule in change.remember(schedules.not_yet_booted(change.db, runner.host, boot)):
        if schedule.state != "active" or find.damage(schedule):
            continue
        job = change.job_if_any(schedule.job, schedule)
        slot = int(change.now)
        while course.is_taken(change, schedule, slot):
            slot += 1  # another host booted in the same second
        if job.queue not in runner.serves.get("queues", [job.queue]) or not _is_within_bounds(schedule, slot):
            continue
        count = schedule.run_count + 1
        run = Run(0, schedule.name, schedule.series, schedule.job, slot, "schedule", change.now, count)
        run = run._replace(host=runner.host, ready=slot + schedule.jitter, patient=True)
        [run] = runs.TABLE.add(change.db, [lines.in_line(change, run, job, schedule)])
        finished = count >= schedule.timing.get("max_runs", count + 1)
        schedule = course.accounted_through(schedule, slot)
        change.save(schedule._replace(run_count=count, last_run=run.id, finished=finished))
        schedules.mark_booted(change.db, schedule.name, runner.host, boot)


def _is_within_bounds(schedule: Schedule, slot: Slot) -> bool:
    """Whether `start`, `until` and `exclude` would let a slot fall here."""
    try:
        any_second = replace(Timing.from_keys(schedule.timing), cron=None, every="1s")
        return timeline(any_second).after(slot - 1) == slot
    except (RecurError, TypeError, ValueError):
        return False  # a damaged row, which `doctor` reports
