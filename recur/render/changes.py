"""The records that answer an action."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from recur.actions.common import Result, unscheduled_runs
from recur.actions.reschedule import Rescheduled
from recur.queries.records import RunRecord, run_records
from recur.queries.schedule_records import schedule_records
from recur.render.json import ScheduleReport, schedule_report
from recur.session import Session
from recur.units import time_or_none


@dataclass(frozen=True, kw_only=True)
class MoveRecord(ScheduleReport):
    """A schedule after `reschedule` or `reevaluate`, with what that did."""

    mode: str
    from_version: int
    from_next_run: datetime | None
    halt_released: bool
    discarded: int  # slots that it owed
    discarded_exact: bool
    reopened: int  # slots that could run again, after a forced `reevaluate`


def changed_runs(session: Session, results: Sequence[Result]) -> list[RunRecord]:
    return run_records(session.db, [run for result in results for run in result.runs])


def changed_schedules(session: Session, results: Sequence[Result]) -> list[ScheduleReport]:
    records = schedule_records(session.db, [each for result in results for each in result.schedules])
    return [schedule_report(record, results[0].now) for record in records]


def changed_with_one_offs(session: Session, results: Sequence[Result]) -> list[ScheduleReport | RunRecord]:
    """The one-offs come after the schedules."""
    return [*changed_schedules(session, results), *run_records(session.db, unscheduled_runs(results))]


def move_records(session: Session, results: Sequence[Rescheduled]) -> list[MoveRecord]:
    records = schedule_records(session.db, [result.new for result in results])
    return [
        MoveRecord(
            **vars(schedule_report(record, result.now)),
            mode=str(result.facts["mode"]),
            from_version=result.old.version,
            from_next_run=time_or_none(result.old.next_run),
            halt_released=result.halt_released,
            discarded=result.discarded.size,
            discarded_exact=result.discarded.exact,
            reopened=result.reopened.count().size if result.reopened else 0,
        )
        for result, record in zip(results, records, strict=True)
    ]
