"""The verbs, for all the schedules that names, globs and labels select."""

from recur.actions import pause as pausing
from recur.actions import runs, selected
from recur.actions.one_offs import cancel_selected
from recur.api.arguments import (
    KeyValue,
    Moment,
    as_count,
    as_flags,
    as_moment,
    as_moment_or_none,
    as_text,
)
from recur.api.connection import Connection
from recur.queries.details import schedule_details
from recur.queries.explain import explain
from recur.queries.history import attempt_output, latest_runs
from recur.queries.records import RunRecord as Run
from recur.queries.selector import Selector, names_of, read_time
from recur.render.changes import MoveRecord as Move
from recur.render.changes import changed_runs, changed_schedules, changed_with_one_offs, move_records
from recur.render.details import DetailsRecord as Details
from recur.render.details import details_record
from recur.render.explain import ExplanationRecord as Explanation
from recur.render.explain import explanation_record
from recur.render.json import ScheduleReport as Schedule
from recur.render.output import OutputRecord as Output
from recur.render.output import output_record


class Selection:
    """What `Recur.select` returns. Each method selects afresh, and checks all that it finds first."""

    def __init__(self, connection: Connection, selector: Selector, if_version: int | None = None) -> None:
        self._connection = connection
        self._selector = selector
        self._version = if_version

    def pause(
        self, *, start: Moment | None = None, until: Moment | None = None, reason: str | None = None
    ) -> list[Schedule]:
        with self._connection.session() as session:
            result = pausing.pause(
                session,
                self._selector,
                start=as_moment_or_none("start", start),
                until=as_moment_or_none("until", until),
                reason=None if reason is None else as_text("reason", reason),
                if_version=self._version,
            )
            return changed_schedules(session, [result])

    def resume(self, *, skip: bool = False) -> list[Schedule]:
        with self._connection.session() as session:
            result = pausing.resume(session, self._selector, skip=skip, if_version=self._version)
            return changed_schedules(session, [result])

    def reschedule(
        self, *, rebase: bool = False, reset: bool = False, dry_run: bool = False, **keys: KeyValue
    ) -> list[Move]:
        with self._connection.session() as session:
            results = selected.reschedule(
                session,
                self._selector,
                as_flags(session, keys),
                rebase=rebase,
                reset=reset,
                dry_run=dry_run,
                if_version=self._version,
            )
            return move_records(session, results)

    def reevaluate(self, *, force: bool = False, dry_run: bool = False) -> list[Move]:
        with self._connection.session() as session:
            results = selected.reevaluate(
                session, self._selector, force=force, dry_run=dry_run, if_version=self._version
            )
            return move_records(session, results)

    def skip(self, count: int = 1) -> list[Schedule]:
        with self._connection.session() as session:
            results = selected.skip(
                session, self._selector, as_count("count", count), if_version=self._version
            )
            return changed_schedules(session, results)

    def backfill(
        self,
        start: Moment,
        end: Moment,
        *,
        force: bool = False,
        rerun: bool = False,
        only: bool = False,
        dry_run: bool = False,
    ) -> list[Run]:
        with self._connection.session() as session:
            results = selected.backfill(
                session,
                self._selector,
                as_moment("start", start),
                as_moment("end", end),
                force=force,
                rerun=rerun,
                only=only,
                dry_run=dry_run,
                if_version=self._version,
            )
            return changed_runs(session, results)

    def cancel(self, *, kill: bool = False) -> list[Schedule | Run]:
        """Labels also select one-offs, which are listed after the schedules."""
        with self._connection.session() as session:
            return changed_with_one_offs(session, cancel_selected(session, self._selector, kill=kill))

    def restart(self) -> list[Schedule]:
        with self._connection.session() as session:
            return changed_schedules(session, selected.restart(session, self._selector))

    def remove(self) -> list[Schedule]:
        with self._connection.session() as session:
            return changed_schedules(session, selected.remove(session, self._selector))

    def trigger(self, *, only: bool = False) -> list[Run]:
        with self._connection.session() as session:
            return changed_runs(session, selected.trigger(session, self._selector, only=only))

    def requeue_failed(self, *, since: Moment | None = None) -> list[Run]:
        with self._connection.session() as session:
            start = read_time(session.db, as_moment_or_none("since", since), self._selector.name, "UTC")
            return changed_runs(session, [runs.requeue_failed(session, self._selector, since=start)])

    def show(self) -> list[Details]:
        with self._connection.session() as session:
            names = names_of(session.db, self._selector)
            return [details_record(schedule_details(session, name)) for name in names]

    def why(self, when: Moment | None = None) -> list[Explanation]:
        with self._connection.session() as session:
            db, text = session.db, as_moment_or_none("when", when)
            return [explanation_record(explain(db, name, text)) for name in names_of(db, self._selector)]

    def logs(self) -> list[Output]:
        """Of each schedule's latest run, and of the latest one-off."""
        with self._connection.session() as session:
            return [
                output_record(run.id, run.attempts, attempt_output(session.db, run.id).output.since())
                for run in latest_runs(session.db, self._selector)
            ]
