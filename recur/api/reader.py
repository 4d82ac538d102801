"""The methods of `Recur` that change nothing."""

import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from uuid import UUID

from recur.api.arguments import (
    LabelValues,
    Moment,
    as_count,
    as_key,
    as_later,
    as_moment,
    as_moment_or_none,
    as_name,
    as_run_id,
    as_selector,
    as_text,
)
from recur.api.connection import Connection
from recur.errors import Invalid
from recur.model.run import RunState
from recur.queries import gaps, history, outlook, status, upcoming, waiting
from recur.queries.details import schedule_details
from recur.queries.events import EventFeed, EventFilter, list_events
from recur.queries.events import EventRecord as Event
from recur.queries.explain import explain
from recur.queries.metrics import samples
from recur.queries.records import RunRecord as Run
from recur.queries.schedule_records import RunnerRecord as Runner
from recur.queries.selector import Scope, read_time
from recur.render.details import DetailsRecord as Details
from recur.render.details import details_record
from recur.render.explain import ExplanationRecord as Explanation
from recur.render.explain import explanation_record
from recur.render.gaps import GapRecord as Gap
from recur.render.gaps import gap_record
from recur.render.json import ScheduleReport as Schedule
from recur.render.json import StatusRecord as Status
from recur.render.json import schedule_report, status_record
from recur.render.metrics import metrics_text
from recur.render.outlook import OutlookRecord as Outlook
from recur.render.outlook import outlook_records
from recur.render.output import OutputRecord as Output
from recur.render.output import output_record
from recur.render.slots import SlotRecord as Slot
from recur.render.slots import slot_records
from recur.units import plural

_ZONE = "UTC"  # of a time that names none, unless it is about one schedule


class Reader:
    _connection: Connection

    def get(self, name: str) -> Schedule | None:
        """One schedule, even a removed one, or None if there never was one of that name."""
        with self._connection.session() as session:
            record = status.get_schedule(session.db, as_name(name))
            return schedule_report(record, session.db.now()) if record else None

    def schedules(
        self, *names: str, labels: LabelValues | None = None, job: str | None = None, removed: bool = False
    ) -> list[Schedule]:
        """Every schedule, or those that the names, globs, labels and job select, by name."""
        selector, scope = as_selector(names, labels), Scope.ALL if removed else Scope.LISTED
        with self._connection.session() as session:
            records, now = status.list_schedules(session.db, selector, scope, job=job), session.db.now()
        return [schedule_report(record, now) for record in records]

    def show(self, name: str) -> Details:
        """One schedule with its job's keys, masked, and how its runs have gone."""
        with self._connection.session() as session:
            return details_record(schedule_details(session, as_name(name)))

    def status(self, *names: str, labels: LabelValues | None = None, removed: bool = False) -> Status:
        """The runners, the schedules, and all that is wrong with either."""
        selector, scope = as_selector(names, labels), Scope.ALL if removed else Scope.LISTED
        with self._connection.session() as session, session.db.reading():
            return status_record(session, status.status(session.db, selector, scope))

    def runners(self) -> list[Runner]:
        """Those that are up, are silent, or have left jobs behind."""
        with self._connection.session() as session:
            return status.status_of(session.db, []).runners

    def metrics(self) -> str:
        """In Prometheus's text format."""
        with self._connection.session() as session:
            return metrics_text(samples(session.db))

    def next(
        self, *names: str, labels: LabelValues | None = None, count: int = 10, after: Moment | None = None
    ) -> list[Slot]:
        """The slots to come: of one schedule, or of several or all together."""
        selector, count = as_selector(names, labels), as_count("count", count, upcoming.MOST_SLOTS)
        with self._connection.session() as session:
            return slot_records(
                upcoming.next_slots(session, selector, count, as_later("after", after), _ZONE)
            )

    def outlook(
        self, *names: str, to: Moment, labels: LabelValues | None = None, after: Moment | None = None
    ) -> list[Outlook]:
        """All that runs up to a time, with usual durations, and which runs would wait for each other."""
        with self._connection.session() as session:
            subjects = outlook.stored_subjects(session.db, as_selector(names, labels))
            start, end = outlook.read_range(subjects, as_later("after", after), as_moment("to", to), _ZONE)
            return outlook_records(outlook.outlook(session.db, subjects, start, end))

    def why(self, name: str, when: Moment | None = None) -> Explanation:
        """What became of the slot at or before a time, by default now."""
        with self._connection.session() as session:
            return explanation_record(explain(session.db, as_name(name), as_moment_or_none("when", when)))

    def gaps(self, *names: str, labels: LabelValues | None = None, since: Moment | None = None) -> list[Gap]:
        """The slots that no successful run stands for."""
        selector = as_selector(names, labels)
        with self._connection.session() as session:
            db = session.db
            listed = gaps.gaps(
                db, selector, read_time(db, as_moment_or_none("since", since), selector.name, _ZONE)
            )
            now = db.now()
        return [gap_record(gap, now) for gap in listed]

    def get_run(self, run_id: int) -> Run | None:
        """One run, or None if it never was or has been pruned."""
        with self._connection.session() as session:
            return history.get_run(session.db, as_run_id(run_id))

    def get_one_off(self, job: str, key: str | int | UUID) -> Run | None:
        """The job's run with that key, in any state; or None if it never was or has been pruned."""
        with self._connection.session() as session:
            return history.get_one_off(session.db, as_name(job), as_key(key))

    def history(
        self,
        *names: str | None,
        name: str | None = None,
        labels: LabelValues | None = None,
        state: RunState | str | None = None,
        since: Moment | None = None,
        before_id: int | None = None,
        limit: int | None = 100,
    ) -> list[Run]:
        """Runs of schedules, jobs or globs, newest first. To page, give the last id as `before_id`."""
        if state not in (None, *RunState):
            raise Invalid(f"{state!r} is not a run's state", f"use one of {', '.join(RunState)}")
        with self._connection.session() as session:
            return history.history(
                session.db,
                as_selector([each for each in (*names, name) if each is not None], labels),
                state=None if state is None else RunState(state),
                since=as_moment_or_none("since", since),
                before_id=_bound("before_id", before_id),
                limit=_bound("limit", limit),
                default_zone=_ZONE,
            ).runs

    def logs(self, which: int | str, /, *, attempt: int | None = None) -> Output:
        """A run's output so far, by its id. A name stands for its latest run that has started."""
        with self._connection.session() as session:
            db = session.db
            run_id = history.latest_run(db, as_name(which)).id if isinstance(which, str) else as_run_id(which)
            shown = history.attempt_output(db, run_id, _bound("attempt", attempt))
        return output_record(run_id, shown.number, shown.output.since())

    def events(
        self,
        *names: str,
        labels: LabelValues | None = None,
        kind: str | None = None,
        since: Moment | None = None,
        before_id: int | None = None,
        limit: int | None = 100,
    ) -> list[Event]:
        """The newest events, oldest first. To page back, give the first id as `before_id`."""
        selector = as_selector(names, labels)
        with self._connection.session() as session:
            return list_events(
                session.db,
                EventFilter(schedule=selector, kind=kind and as_text("kind", kind)),
                since=read_time(session.db, as_moment_or_none("since", since), selector.name, _ZONE),
                before_id=_bound("before_id", before_id),
                limit=_bound("limit", limit),
            )

    def follow_events(
        self,
        *names: str,
        labels: LabelValues | None = None,
        kind: str | None = None,
        timeout: float | timedelta | None = None,
    ) -> Iterator[Event]:
        """Each event that is recorded after this call, until the timeout."""
        wanted = EventFilter(schedule=as_selector(names, labels), kind=kind and as_text("kind", kind))
        pauses = waiting.pauses(_seconds(timeout))
        with self._connection.session() as session:
            feed = EventFeed(session.db, wanted, limit=1)

        def follow() -> Iterator[Event]:
            for pause in pauses:
                time.sleep(pause)
                with self._connection.session() as session:
                    new = feed.poll(session.db)
                yield from new

        return follow()

    def wait(self, run: Run | int, *, timeout: float | timedelta | None = None) -> Run:
        """The run, once it has ended in any state, retries included. A runner must be up to run it."""
        return self.wait_all([run], followers=False, timeout=timeout)[0]

    def wait_all(
        self, runs: Iterable[Run | int], *, followers: bool = True, timeout: float | timedelta | None = None
    ) -> list[Run]:
        """The runs and those that follow them, oldest first, once all have ended.

        Other threads can use this object meanwhile.
        """
        asked = [as_run_id(run.id if isinstance(run, Run) else run) for run in runs]
        pauses = waiting.pauses(_seconds(timeout))
        while True:
            with self._connection.session() as session, session.db.reading():
                ids = waiting.awaited(session.db, asked, followers=followers)
                if not (left := waiting.count_unfinished(session.db, ids)):
                    return history.runs_in(session.db, ids)
            if (pause := next(pauses, None)) is None:
                raise TimeoutError(f"{plural(left, 'run')} did not end in time")
            time.sleep(pause)


def _bound(key: str, value: int | None) -> int | None:
    return None if value is None else as_count(key, value)


def _seconds(timeout: float | timedelta | None) -> float | None:
    if not isinstance(timeout, float | int | timedelta | None):
        raise Invalid(f"`timeout` can't be {timeout!r:.80}", "give seconds, or a timedelta", key="timeout")
    return timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
