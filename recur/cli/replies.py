"""What a command prints after an action."""

from collections.abc import Sequence

from recur.actions.common import Result, unscheduled_runs
from recur.actions.reschedule import Rescheduled
from recur.cli.terminal import print_json, say
from recur.queries.records import run_records, schedule_records
from recur.queries.selector import Selector
from recur.render.json import schedule_json
from recur.render.replies import describe_result
from recur.session import Session


def of_runs(session: Session, *results: Result, as_json: bool) -> None:
    if as_json:
        print_json(run_records(session.db, [run for result in results for run in result.runs]))
    else:
        _describe(session, results)


def of_schedules(session: Session, *results: Result, as_json: bool) -> None:
    """One-offs that were acted on come after the schedules."""
    if as_json:
        records = schedule_records(session.db, [each for result in results for each in result.schedules])
        one_offs = unscheduled_runs(results)
        print_json(
            [
                *(schedule_json(record, results[0].now) for record in records),
                *run_records(session.db, one_offs),
            ]
        )
    else:
        _describe(session, results)


def of_moves(session: Session, selector: Selector, results: Sequence[Rescheduled], *, as_json: bool) -> None:
    if not as_json:
        _describe(session, results)
    elif selector.name:
        print_json(results[0].facts)
    else:
        print_json([{"name": result.new.name, **result.facts} for result in results])


def _describe(session: Session, results: Sequence[Result]) -> None:
    for result in results:
        say(describe_result(session, result))
