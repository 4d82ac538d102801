"""recur show"""

from recur.cli import state
from recur.cli.options import Json, NameOrId
from recur.cli.terminal import Screen, print_json, print_lines
from recur.cli.views.runs import run_lines
from recur.cli.views.schedule import schedule_lines
from recur.cli.views.timings import clock_note, in_words
from recur.model.declared import Keys
from recur.ops.reports import details, shapes
from recur.ops.reports.overview import Overview, overview
from recur.ops.shared import find
from recur.store.database import Database


def command(target: NameOrId, as_json: Json = False) -> None:
    """Show one schedule or one run in full. `env` values and alert targets are masked.

    Examples:
      recur show backup
      recur show 412 --json
    """
    with state.opened() as session, session.db.reading():
        db = session.db
        if find.is_run_id(target):
            run = find.run(db, int(target))
            if as_json:
                print_json(shapes.runs_json(db, [run])[0])
            else:
                print_lines(run_lines(Screen(), db, run))
        elif as_json:
            print_json(_schedule_json(db, overview(db, [target])))
        else:
            print_lines(schedule_lines(Screen(), session, overview(db, [target])))


def _schedule_json(db: Database, found: Overview) -> Keys:
    schedule = found.schedules[0].schedule
    record = details.track_record(db, schedule.name)
    return shapes.schedules_json(db, found.schedules)[0] | {
        "description": in_words(schedule.timing),
        "clock_change": clock_note(schedule.timing, found.now),
        "job_keys": details.masked_job(details.job_keys_of(db, schedule)),
        "success_rate": record.success_rate,
        "typical_duration": record.typical_duration,
    }
