"""The commands' verbs, as methods."""

import logging
import os
from collections.abc import Iterable, Mapping
from datetime import time
from typing import Self, overload
from uuid import UUID

from recur.actions.apply import apply
from recur.actions.common import Result
from recur.actions.dismiss import dismiss
from recur.actions.notify import Delivery, send_tests
from recur.actions.one_offs import book, cancel_by_key
from recur.actions.revise import Action
from recur.actions.runs import cancel_run, requeue, trigger
from recur.actions.schedules import add, cancel_series, remove, restart
from recur.actions.state import discard_undelivered, release_runner
from recur.api.arguments import (
    Args,
    KeyValue,
    LabelValues,
    Moment,
    Path,
    as_flags,
    as_key,
    as_labels,
    as_name,
    as_one_off,
    as_registration,
    as_run_id,
    as_selector,
)
from recur.api.connection import Connection
from recur.api.maintenance import Maintenance
from recur.api.reader import Reader
from recur.api.selection import Selection
from recur.errors import Invalid
from recur.model.event import Actor
from recur.queries import find
from recur.queries.location import locate
from recur.queries.records import RunRecord as Run
from recur.queries.records import run_records
from recur.queries.selector import EVERY_SCHEDULE, Selector
from recur.render.changes import MoveRecord as Move
from recur.render.changes import changed_runs, changed_schedules
from recur.render.json import ScheduleReport as Schedule
from recur.render.plan import RevisionRecord as Revision
from recur.render.plan import revision_record
from recur.render.replies import warnings_of_add
from recur.session import Session
from recur.wording import printable

_log = logging.getLogger("recur")


class Recur(Reader, Maintenance):
    """A state: `db` is its path or URL, found by default as commands find it.

    A call that is refused has written nothing, unless it works in batches and met a change midway.
    `if_version` refuses the change when the schedule's version is another. Events name `actor` as who acted.
    One instance may be shared by threads, and made before a fork.
    """

    def __init__(self, db: Path | None = None, *, actor: str | None = None) -> None:
        self._connection = Connection(
            locate(os.fspath(db or "")), Actor.user(printable(actor)) if actor else None
        )

    def add(
        self,
        name: str,
        *,
        job: str,
        args: Args | None = None,
        env: Mapping[str, str] | None = None,
        labels: LabelValues | None = None,
        rebase: bool = False,
        restart: bool = False,
        if_version: int | None = None,
        **keys: KeyValue,
    ) -> Schedule:
        """Add or replace a dynamic schedule of a job in the file. Adding the same again changes nothing.

        One that is cancelled stays so, unless `restart` begins a new series.
        """
        with self._connection.session() as session:
            result = add(
                session,
                as_name(name),
                as_name(job),
                as_flags(session, {key: value for key, value in keys.items() if value is not None}),
                args=args,
                env=env,
                labels=as_labels(labels),
                rebase=rebase,
                restart=restart,
                if_version=if_version,
            )
            schedule = _schedule_of(session, result)
        for warning in () if result.action is Action.KEPT else warnings_of_add(result):
            _log.warning("%s: %s", name, warning)
        return schedule

    def apply(
        self,
        schedules: Iterable[Mapping[str, object]],
        *,
        labels: LabelValues,
        rebase: bool = False,
        dry_run: bool = False,
    ) -> list[Revision]:
        """Make the dynamic schedules with these labels match a list, and return the plan, by name.

        Each entry has the `name`, `job`, `args`, `env`, `labels` and keys that `add` takes.
        """
        entries = list(schedules)  # a generator may call this object, whose lock is held below
        with self._connection.session() as session:
            listed = [as_registration(session, entry) for entry in entries]
            plan = apply(session, listed, as_labels(labels), rebase=rebase, dry_run=dry_run)
        return list(map(revision_record, plan.revisions))

    def remove(self, name: str, *, if_version: int | None = None) -> Schedule:
        """Remove a dynamic schedule and cancel its pending runs. Its history stays."""
        with self._connection.session() as session:
            return _schedule_of(session, remove(session, as_name(name), if_version=if_version))

    def trigger(
        self,
        name: str,
        *,
        args: Args | None = None,
        at: Moment | time | None = None,
        key: str | int | UUID | None = None,
        labels: LabelValues | None = None,
        replace: bool = False,
        only: bool = False,
        if_version: int | None = None,
    ) -> Run:
        """Ask for a run of a schedule, or of a job, now. It is pending until a runner starts it.

        With `args`, `at`, `key` or `labels` it is a one-off of a job. If the job has a run with that key,
        that is returned; `replace` first gives it this time, and any `args` and `labels`.
        """
        one_off = {"args": args, "at": at, "key": key, "labels": labels}
        if replace or any(value is not None for value in one_off.values()):
            if if_version is not None:
                raise Invalid("a one-off has no version", "leave `if_version` out")
            return self.trigger_many([{"job": name, **one_off}], replace=replace)[0]
        with self._connection.session() as session:
            result = trigger(session, as_name(name), only=only, if_version=if_version)
            return _run_of(session, result)

    def trigger_many(self, one_offs: Iterable[Mapping[str, object]], *, replace: bool = False) -> list[Run]:
        """Book one-offs, all or none. Each has a `job`, and any of `args`, `at`, `key` and `labels`."""
        asked = list(map(as_one_off, one_offs))
        with self._connection.session() as session:
            return run_records(session.db, book(session, asked, replacing=replace, default_zone="UTC").runs)

    def pause(
        self,
        name: str,
        *,
        start: Moment | None = None,
        until: Moment | None = None,
        reason: str | None = None,
        if_version: int | None = None,
    ) -> Schedule:
        """Stop new slots until `resume`, or until a time or the end of a duration. `start` plans it."""
        return self._exactly(name, if_version).pause(start=start, until=until, reason=reason)[0]

    def resume(self, name: str, *, skip: bool = False, if_version: int | None = None) -> Schedule:
        """Release a pause or a halt. What came due goes to the misfire policy; `skip` discards it."""
        return self._exactly(name, if_version).resume(skip=skip)[0]

    def pause_all(
        self, *, start: Moment | None = None, until: Moment | None = None, reason: str | None = None
    ) -> list[Schedule]:
        """Pause every schedule, any that is added meanwhile, and one-offs."""
        return Selection(self._connection, EVERY_SCHEDULE).pause(start=start, until=until, reason=reason)

    def resume_all(self, *, skip: bool = False) -> list[Schedule]:
        """Release what `pause_all` paused."""
        return Selection(self._connection, EVERY_SCHEDULE).resume(skip=skip)

    def reschedule(
        self,
        name: str,
        *,
        rebase: bool = False,
        reset: bool = False,
        dry_run: bool = False,
        if_version: int | None = None,
        **keys: KeyValue,
    ) -> Move:
        """Override the keys given; None unsets one. `rebase` keeps the schedule's place in its period."""
        return self._exactly(name, if_version).reschedule(
            rebase=rebase, reset=reset, dry_run=dry_run, **keys
        )[0]

    def reevaluate(
        self, name: str, *, force: bool = False, dry_run: bool = False, if_version: int | None = None
    ) -> Move:
        """Work out the next run afresh from now, discarding any slots that are owed."""
        return self._exactly(name, if_version).reevaluate(force=force, dry_run=dry_run)[0]

    def skip(self, name: str, count: int = 1, *, if_version: int | None = None) -> Schedule:
        """Discard the next slots."""
        return self._exactly(name, if_version).skip(count)[0]

    def backfill(
        self,
        name: str,
        start: Moment,
        end: Moment,
        *,
        force: bool = False,
        rerun: bool = False,
        only: bool = False,
        dry_run: bool = False,
        if_version: int | None = None,
    ) -> list[Run]:
        """Run the past slots that have no run, from `start` up to `end`. In a dry run each id is 0."""
        one = self._exactly(name, if_version)
        return one.backfill(start, end, force=force, rerun=rerun, only=only, dry_run=dry_run)

    def requeue(self, run_id: int, *, force: bool = False, if_version: int | None = None) -> Run:
        """Run a failed, cancelled or skipped run again; with `force`, one that succeeded."""
        with self._connection.session() as session:
            result = requeue(session, [as_run_id(run_id)], force=force, if_version=if_version)
            return _run_of(session, result)

    def requeue_failed(self, *, since: Moment | None = None) -> list[Run]:
        """Run every failed run again, oldest first."""
        return Selection(self._connection, EVERY_SCHEDULE).requeue_failed(since=since)

    @overload
    def cancel(self, which: int, /, *, if_version: int | None = None) -> Run: ...

    @overload
    def cancel(self, which: str, /, *, kill: bool = False, if_version: int | None = None) -> Schedule: ...

    @overload
    def cancel(self, which: str | None = None, /, *, key: str | int | UUID) -> Run: ...

    def cancel(
        self,
        which: int | str | None = None,
        /,
        *,
        key: str | int | UUID | None = None,
        kill: bool = False,
        if_version: int | None = None,
    ) -> Run | Schedule:
        """Cancel one run by its id, or a job's one-off by its key; or end a schedule's series by its name.

        `kill` stops the schedule's run too.
        """
        with self._connection.session() as session:
            if key is not None:
                job = None if which is None else as_name(which)
                return _run_of(session, cancel_by_key(session, as_key(key), job))
            if isinstance(which, str):
                return _schedule_of(
                    session, cancel_series(session, as_name(which), kill=kill, if_version=if_version)
                )
            result = cancel_run(session, as_run_id(which), if_version=if_version)
            return _run_of(session, result)

    def restart(self, name: str, *, if_version: int | None = None) -> Schedule:
        """Begin a new series of a cancelled or finished schedule."""
        with self._connection.session() as session:
            return _schedule_of(session, restart(session, as_name(name), if_version=if_version))

    def select(self, *names: str, labels: LabelValues | None = None) -> Selection:
        """To act on all the schedules that a name or a glob fits, and that have every label."""
        selector = as_selector(names, labels)
        if selector.is_empty:
            raise Invalid("no name or label was given", 'for every schedule, give "*"')
        return Selection(self._connection, selector)

    def dismiss(self, *names: str, labels: LabelValues | None = None) -> int:
        """Stop counting failed hooks, and failed runs that have no schedule, as trouble. Returns how many."""
        with self._connection.session() as session:
            return dismiss(session, as_selector(names, labels))

    def notify_test(
        self, *names: str, labels: LabelValues | None = None, pings: bool = False
    ) -> list[Delivery]:
        """Send a test alert to each target, or with `pings` a test to each `ping` URL."""
        with self._connection.session() as session:
            return send_tests(session, as_selector(names, labels), pings=pings)

    def discard_alerts(self) -> int:
        """Give up on the alerts that keep failing. Returns how many."""
        with self._connection.session() as session:
            return discard_undelivered(session)

    def release_runner(self, id_or_host: str) -> list[int]:
        """Give up on a silent runner. Returns the ids of the runs that it held."""
        with self._connection.session() as session:
            return release_runner(session, as_name(id_or_host))

    def _exactly(self, name: str, if_version: int | None) -> Selection:
        """These methods return one schedule, so they take no job and no glob."""
        with self._connection.session() as session:
            selector = Selector((find.schedule(session.db, as_name(name)).name,))
        return Selection(self._connection, selector, if_version)

    def close(self) -> None:
        """Drop the connection. A later call opens another."""
        with self._connection.lock:
            self._connection.drop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _schedule_of(session: Session, result: Result) -> Schedule:
    return changed_schedules(session, [result])[0]


def _run_of(session: Session, result: Result) -> Run:
    return changed_runs(session, [result])[0]
