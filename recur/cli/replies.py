"""What a command prints after an action."""

from recur.actions.common import Result
from recur.actions.reschedule import Rescheduled
from recur.cli.terminal import print_json, say
from recur.queries.records import run_records, schedule_records
from recur.render.json import schedule_json
from recur.render.replies import describe_result
from recur.session import Session


def of_runs(session: Session, result: Result, *, as_json: bool) -> None:
    if as_json:
        print_json(run_records(session.db, result.runs))
    else:
        say(describe_result(session, result))


def of_schedules(session: Session, result: Result, *, as_json: bool) -> None:
    if as_json:
        print_json(
            [schedule_json(record, result.now) for record in schedule_records(session.db, result.schedules)]
        )
    else:
        say(describe_result(session, result))


def of_move(session: Session, result: Rescheduled, *, as_json: bool) -> None:
    if as_json:
        print_json(result.facts)
    else:
        say(describe_result(session, result))
