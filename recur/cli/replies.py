"""What a command prints after an action."""

from collections.abc import Sequence

from recur.actions.common import Result
from recur.actions.reschedule import Rescheduled
from recur.cli.terminal import print_json, say
from recur.queries.records import run_records
from recur.queries.selector import Selector
from recur.render.replies import describe_result
from recur.session import Session


def of_runs(session: Session, *results: Result, as_json: bool) -> None:
    if as_json:
        print_json(run_records(session.db, [run for result in results for run in result.runs]))
    else:
        _describe(session, results)


def of_schedules(session: Session, *results: Result, as_json: bool) -> None:
    if as_json:
        from recur.render.changes import changed_with_one_offs  # schedules' records are slow to define

        print_json(changed_with_one_offs(session, results))
    else:
        _describe(session, results)


def of_moves(session: Session, selector: Selector, results: Sequence[Rescheduled], *, as_json: bool) -> None:
    """In JSON, one name gets an object, and any other selector a list."""
    if as_json:
        moves = [{"name": result.new.name, **result.facts} for result in results]
        print_json(results[0].facts if selector.name else moves)
    else:
        _describe(session, results)


def _describe(session: Session, results: Sequence[Result]) -> None:
    for result in results:
        say(describe_result(session, result))
