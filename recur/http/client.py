"""The Python API on one request's session, with the forms that HTTP needs of some methods.

A method's docstring is its description in the OpenAPI document.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from msgspec import Meta, Struct, to_builtins
from msgspec.structs import asdict

from recur.api.arguments import LabelValues, Moment, as_selector
from recur.api.client import Recur
from recur.api.connection import Connection
from recur.errors import NotFound
from recur.http.shapes import OneOffInput, ScheduleInput
from recur.model.run import RunState
from recur.queries import history, selector
from recur.queries.events import EventRecord
from recur.queries.paging import schedules_page
from recur.queries.records import RunRecord
from recur.queries.selector import Scope
from recur.queries.status import StatusGroup, status_page
from recur.render.json import ScheduleReport, StatusRecord, schedule_report, status_record
from recur.render.output import OutputRecord
from recur.render.plan import RevisionRecord
from recur.session import Session

Limit = Annotated[int, Meta(ge=1, le=1000)]


class SchedulePage(Struct, frozen=True):
    items: list[ScheduleReport]
    next_cursor: str | None


class RunPage(Struct, frozen=True):
    items: list[RunRecord]
    next_cursor: int | None


class EventPage(Struct, frozen=True):
    items: list[EventRecord]
    next_cursor: int | None


class Dismissed(Struct, frozen=True):
    dismissed: int


class Discarded(Struct, frozen=True):
    discarded: int


class Released(Struct, frozen=True):
    released: str
    runs: list[int]


class _Borrowed(Connection):
    def __init__(self, session: Session) -> None:
        self._borrowed = session

    @contextmanager
    def session(self, *, create: bool = False) -> Iterator[Session]:
        yield self._borrowed


class Client(Recur):
    def __init__(self, session: Session) -> None:
        self._connection = _Borrowed(session)
        self._db = session.db

    def list_schedules(
        self,
        *names: str,
        labels: LabelValues | None = None,
        removed: bool = False,
        cursor: str = "",
        limit: Limit = 100,
    ) -> SchedulePage:
        """Every schedule, or those that the names, jobs, globs and labels select, by name."""
        scope = Scope.ALL if removed else Scope.LISTED
        records = schedules_page(self._db, as_selector(names, labels), scope, after=cursor, limit=limit + 1)
        now = self._db.now()
        items = [schedule_report(record, now) for record in records[:limit]]
        return SchedulePage(items, items[-1].name if records[limit:] else None)

    def list_runs(
        self,
        *names: str,
        labels: LabelValues | None = None,
        state: RunState | None = None,
        since: Moment | None = None,
        cursor: int | None = None,
        limit: Limit = 100,
    ) -> RunPage:
        """Runs of all schedules, or of some schedules, jobs, globs or labels, newest first."""
        runs = self.history(
            *names, labels=labels, state=state, since=since, before_id=cursor, limit=limit + 1
        )
        return RunPage(runs[:limit], runs[limit - 1].id if runs[limit:] else None)

    def list_events(
        self,
        *names: str,
        labels: LabelValues | None = None,
        kind: str | None = None,
        since: Moment | None = None,
        cursor: int | None = None,
        limit: Limit = 100,
    ) -> EventPage:
        """What happened and who did it, newest first."""
        events = self.events(*names, labels=labels, kind=kind, since=since, before_id=cursor, limit=limit + 1)
        events.reverse()
        return EventPage(events[:limit], events[limit - 1].id if events[limit:] else None)

    def trouble(self) -> StatusRecord:
        """The status, with only the schedules that are in trouble. The others are not loaded."""
        with self._connection.session() as session, session.db.reading():
            page = status_page(session.db, group=StatusGroup.TROUBLE, size=sys.maxsize)
            return status_record(session, page.status)

    def list_jobs(self) -> list[str]:
        """The names of the file's jobs, which are all that can be run."""
        return selector.job_names(self._db)

    def show_run(self, run_id: int) -> RunRecord:
        """One run, with its attempts and its result."""
        return history.run_details(self._db, run_id).run

    def run_logs(self, run_id: int, attempt: int | None = None) -> OutputRecord:
        """A run's output so far: of that attempt, or of the last."""
        return self.logs(run_id, attempt=attempt)

    def latest_logs(self, name: str, attempt: int | None = None) -> OutputRecord:
        """The output of the latest run that has started."""
        return self.logs(name, attempt=attempt)

    def apply_schedules(
        self, schedules: list[ScheduleInput], labels: LabelValues, rebase: bool = False, dry_run: bool = False
    ) -> list[RevisionRecord]:
        """Make the dynamic schedules with these labels match a list, and return the plan, by name."""
        return self.apply(to_builtins(schedules), labels=labels, rebase=rebase, dry_run=dry_run)

    def book(self, one_offs: list[OneOffInput], replace: bool = False) -> list[RunRecord]:
        """Book one-offs, all or none. A key that the job already has gives that run; `replace` moves it."""
        return self.trigger_many(map(asdict, one_offs), replace=replace)

    def cancel_schedule(self, name: str, kill: bool = False, if_version: int | None = None) -> ScheduleReport:
        """End a schedule's series, until a restart. `kill` stops its run too."""
        return self.cancel(name, kill=kill, if_version=if_version)

    def cancel_run(self, run_id: int, if_version: int | None = None) -> RunRecord:
        """Cancel one run, stopping it if it is running."""
        return self.cancel(run_id, if_version=if_version)

    def show_one_off(self, job: str, key: str) -> RunRecord:
        """The job's run with that key, in any state."""
        if run := self.get_one_off(job, key):
            return run
        raise NotFound(f"no one-off of {job!r} has the key {key!r}", "check the job and the key")

    def cancel_one_off(self, key: str | int, job: str | None = None) -> RunRecord:
        """Cancel a one-off by its key. `job` is needed only if several jobs have the key."""
        return self.cancel(job, key=key)

    def dismiss_failures(self, *names: str, labels: LabelValues | None = None) -> Dismissed:
        """Stop counting failed hooks, and failed runs that have no schedule, as trouble."""
        return Dismissed(self.dismiss(*names, labels=labels))

    def discard_undelivered(self) -> Discarded:
        """Give up on the alerts that keep failing."""
        return Discarded(self.discard_alerts())

    def release(self, id_or_host: str) -> Released:
        """Give up on a silent runner: its runs end, and free their locks."""
        return Released(id_or_host, self.release_runner(id_or_host))
