"""Records as the JSON that scripts rely on. Fields may be added here, and never changed."""

from collections.abc import Sequence

from recur.model.declared import Keys
from recur.model.recorded import Attempt, Event, Run
from recur.ops.reports.overview import RunnerRow, ScheduleRow, Trouble
from recur.ops.shared.wording import utc_or_none
from recur.rules.merge import written_keys
from recur.store import attempts, runs
from recur.store.database import Database
from recur.units import format_utc


def runs_json(db: Database, found: Sequence[Run]) -> list[Keys]:
    tried = attempts.of_runs(db, (run.id for run in found if run.attempts))
    return [
        {
            "id": run.id,
            "schedule": run.schedule,
            "job": run.job,
            "series": run.series,
            "slot": format_utc(run.slot),
            "origin": run.origin,
            "state": run.state,
            "reason": run.reason,
            "missed": run.missed,
            "blocker": run.blocker,
            "queue": run.queue,
            "attempts": list(map(_attempt_json, tried.get(run.id, ()))),
        }
        for run in found
    ]


def _attempt_json(attempt: Attempt) -> Keys:
    return {
        "number": attempt.number,
        "started": format_utc(attempt.started),
        "ended": utc_or_none(attempt.ended),
        "exit_code": attempt.exit_code,
        "host": attempt.host,
        "reason": attempt.reason,
        "detail": attempt.detail,
    }


def schedules_json(db: Database, rows: Sequence[ScheduleRow]) -> list[Keys]:
    last_ids = (row.schedule.last_run for row in rows if row.schedule.last_run)
    last_runs = {run["id"]: run for run in runs_json(db, list(runs.by_id(db, last_ids).values()))}
    return [
        {
            "name": schedule.name,
            "job": schedule.job,
            "source": schedule.source,
            "state": state,
            "overridden": bool(schedule.overrides),
            "version": schedule.version,
            "series": schedule.series,
            "run_count": schedule.run_count,
            "next_run": utc_or_none(schedule.cursor),
            "last_run": last_runs.get(schedule.last_run),
            "timezone": schedule.zone,
            "timing": written_keys(schedule.timing),
            "overrides": schedule.overrides,
            "pause": schedule.pause
            and schedule.pause | {key: utc_or_none(schedule.pause.get(key)) for key in ("from", "until")},
            "trouble": list(map(trouble_json, troubles)),
        }
        for schedule, state, _, troubles, _ in rows
    ]


def trouble_json(trouble: Trouble) -> Keys:
    return trouble._asdict()


def runner_json(row: RunnerRow) -> Keys:
    runner = row.runner
    return {
        "id": runner.id,
        "host": runner.host,
        "pid": runner.pid,
        "state": row.standing,
        "started": format_utc(runner.started),
        "seen": format_utc(runner.seen),
        "queues": runner.queues,
        "running": row.running,
        "file_differs": row.file_differs,
    }


def event_json(event: Event) -> Keys:
    return event._asdict() | {"time": format_utc(event.time)}
