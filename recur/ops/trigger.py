"""Running a schedule, or a job, now."""

from recur.errors import Refused
from recur.model.recorded import Run
from recur.ops.by_hand import as_they_stand, outlook
from recur.ops.engine import lines
from recur.ops.shared import find
from recur.ops.shared.change import Change
from recur.ops.shared.reply import Reply
from recur.ops.shared.session import transaction
from recur.store import jobs, runs, schedules


@transaction
def trigger(change: Change, name: str, *, if_version: int | None = None) -> Reply:
    """Run a schedule, or a job, now. No cursor moves."""
    db, now = change.db, change.now
    found = find.schedule_if_any(db, name)
    schedule = None
    if found and not (found.removed and find.has_job(db, name)):
        schedule = find.live(change, name, if_version)
    elif not find.has_job(db, name):
        raise find.no_such(
            "schedule or job", name, schedules.names(db) + jobs.names(db), "`recur status` lists them"
        )
    elif if_version is not None:
        raise Refused(f"{name} is a job, which has no version", "leave --if-version out")
    job_name = schedule.job if schedule else name
    run = Run(0, None, 0, job_name, int(now), "trigger", now, patient=True, ready=now)
    if schedule:
        run = run._replace(schedule=name, series=schedule.series, number=schedule.run_count)
    [run] = runs.TABLE.add(db, [lines.in_line(change, run, change.job(job_name, schedule), schedule)])
    if schedule:
        schedule = change.save(schedule.next_version()._replace(last_run=run.id))
    change.emit_for(run, "triggered", "triggered", job=job_name)
    [run] = as_they_stand(change, [run])
    return Reply(
        f"Run {run.id} of {name} is triggered. {outlook(change.db, run)}",
        (schedule,) if schedule else (),
        (run,),
    )
