"""The verbs, for all the schedules that names, globs and labels select."""

from collections.abc import Sequence
from functools import partial

from recur.actions import pause as pausing
from recur.actions import reschedule, runs, schedules
from recur.actions.common import Result, unscheduled_runs
from recur.actions.one_offs import cancel_selected
from recur.actions.selection import ActionByName, for_each
from recur.api.arguments import KeyValue, Moment, as_flags, as_text
from recur.api.connection import Connection
from recur.queries.records import RunRecord as Run
from recur.queries.records import ScheduleRecord as Schedule
from recur.queries.records import run_records, schedule_records
from recur.queries.selector import Scope, Selector
from recur.session import Session


class Selection:
    """What `Recur.select` returns. Each method selects afresh, and changes all that it finds or none."""

    def __init__(self, connection: Connection, selector: Selector) -> None:
        self._connection = connection
        self._selector = selector

    def pause(self, *, until: Moment | None = None, reason: str | None = None) -> list[Schedule]:
        end = None if until is None else as_text("until", until)
        with self._connection.session() as session:
            return _schedules_of(session, [pausing.pause(session, self._selector, until=end, reason=reason)])

    def resume(self, *, skip: bool = False) -> list[Schedule]:
        with self._connection.session() as session:
            return _schedules_of(session, [pausing.resume(session, self._selector, skip=skip)])

    def reschedule(
        self, *, rebase: bool = False, reset: bool = False, dry_run: bool = False, **keys: KeyValue
    ) -> list[Schedule]:
        with self._connection.session() as session:
            act = partial(
                reschedule.reschedule,
                flags=as_flags(session, keys),
                rebase=rebase,
                reset=reset,
                dry_run=dry_run,
            )
            return _schedules_of(
                session, for_each(session, self._selector, Scope.UNFINISHED, act, dry_run=dry_run)
            )

    def cancel(self, *, kill: bool = False) -> list[Schedule | Run]:
        """Labels also select one-offs, which are listed after the schedules."""
        with self._connection.session() as session:
            results = cancel_selected(session, self._selector, kill=kill)
            return [*_schedules_of(session, results), *run_records(session.db, unscheduled_runs(results))]

    def restart(self) -> list[Schedule]:
        return self._change_each(Scope.RESTARTABLE, schedules.restart)

    def remove(self) -> list[Schedule]:
        return self._change_each(Scope.REMOVABLE, schedules.remove)

    def trigger(self) -> list[Run]:
        with self._connection.session() as session:
            results = for_each(session, self._selector, Scope.LIVE, runs.trigger)
            return run_records(session.db, [run for result in results for run in result.runs])

    def requeue_failed(self) -> list[Run]:
        with self._connection.session() as session:
            return run_records(session.db, runs.requeue_failed(session, self._selector).runs)

    def _change_each(self, scope: Scope, act: ActionByName[Result]) -> list[Schedule]:
        with self._connection.session() as session:
            return _schedules_of(session, for_each(session, self._selector, scope, act))


def _schedules_of(session: Session, results: Sequence[Result]) -> list[Schedule]:
    return schedule_records(session.db, [each for result in results for each in result.schedules])
