"""The commands' verbs, as methods."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack, get_args, overload

from recur.api.arguments import Moment, ScheduleKeys, as_args, as_flags, as_name, as_run_id, as_text
from recur.api.connection import Connection
from recur.errors import Invalid
from recur.model.recorded import RunState
from recur.ops import dynamic, pausing, reschedule
from recur.ops.cancel import cancel_run, cancel_series
from recur.ops.requeue import requeue
from recur.ops.restart import restart
from recur.ops.shared.reply import Reply
from recur.ops.shared.session import Session
from recur.ops.shared.wording import printable
from recur.ops.trigger import trigger
from recur.queries import history, status
from recur.queries.location import locate
from recur.queries.records import RunRecord as Run
from recur.queries.records import ScheduleRecord as Schedule
from recur.queries.records import run_records, schedule_records
from recur.queries.selector import Scope

_log = logging.getLogger("recur")


class Recur:
    """A state that `recur sync` has made: `db` is its path or URL, found by default as commands find it.

    Each method is one transaction, and one that raises has written nothing. `if_version` refuses the
    change when the schedule's version is another. Events name `actor` as the one who acted.
    One instance may be shared by threads, and made before a fork.
    """

    def __init__(self, db: str | os.PathLike[str] | None = None, *, actor: str | None = None) -> None:
        self._connection = Connection(locate(os.fspath(db or "")), actor and printable(actor))

    def add(
        self,
        name: str,
        *,
        job: str,
        args: Sequence[Any] | Mapping[str, Any] | None = None,
        env: Mapping[str, str] | None = None,
        if_version: int | None = None,
        **keys: Unpack[ScheduleKeys],
    ) -> Schedule:
        """Add or replace a dynamic schedule of a job in the file. Adding the same again changes nothing."""
        with self._connection.session() as session:
            flags = as_flags(session, {key: value for key, value in keys.items() if value is not None})
            reply = dynamic.add(
                session,
                as_name(name),
                as_name(job),
                flags,
                args=as_args(args),
                env=env,
                if_version=if_version,
            )
            schedule = _schedule_of(session, reply)
        data = reply.data or {}
        for warning in () if data["action"] == "kept" else data["warnings"]:
            _log.warning("%s: %s", name, warning)
        return schedule

    def remove(self, name: str, *, if_version: int | None = None) -> Schedule:
        """Remove a dynamic schedule and cancel its pending runs. Its history stays."""
        with self._connection.session() as session:
            return _schedule_of(session, dynamic.remove(session, as_name(name), if_version=if_version))

    def trigger(self, name: str, *, if_version: int | None = None) -> Run:
        """Ask for a run of a schedule, or of a job, now. It is pending until a runner starts it."""
        with self._connection.session() as session:
            reply = trigger(session, as_name(name), if_version=if_version)
            return _run_of(session, reply)

    def pause(
        self,
        name: str,
        *,
        until: Moment | None = None,
        reason: str | None = None,
        if_version: int | None = None,
    ) -> Schedule:
        """Stop new slots until `resume`, or until a time or the end of a duration."""
        end = None if until is None else as_text("until", until)
        with self._connection.session() as session:
            return _schedule_of(
                session,
                pausing.pause(session, [as_name(name)], until=end, reason=reason, if_version=if_version),
            )

    def resume(self, name: str, *, skip: bool = False, if_version: int | None = None) -> Schedule:
        """Release a pause or a halt. What came due goes to the misfire policy; `skip` discards it."""
        with self._connection.session() as session:
            return _schedule_of(
                session, pausing.resume(session, [as_name(name)], skip=skip, if_version=if_version)
            )

    def reschedule(
        self,
        name: str,
        *,
        rebase: bool = False,
        reset: bool = False,
        dry_run: bool = False,
        if_version: int | None = None,
        **keys: Unpack[ScheduleKeys],
    ) -> Schedule:
        """Override the keys given; None unsets one. `rebase` keeps the schedule's place in its period."""
        with self._connection.session() as session:
            reply = reschedule.reschedule(
                session,
                as_name(name),
                as_flags(session, keys),
                rebase=rebase,
                reset=reset,
                dry_run=dry_run,
                if_version=if_version,
            )
            return _schedule_of(session, reply)

    def requeue(self, run_id: int, *, force: bool = False, if_version: int | None = None) -> Run:
        """Run a failed, cancelled or skipped run again; with `force`, one that succeeded."""
        with self._connection.session() as session:
            reply = requeue(session, [as_run_id(run_id)], force=force, if_version=if_version)
            return _run_of(session, reply)

    @overload
    def cancel(self, which: int, /, *, if_version: int | None = None) -> Run: ...

    @overload
    def cancel(self, which: str, /, *, kill: bool = False, if_version: int | None = None) -> Schedule: ...

    def cancel(
        self, which: int | str, /, *, kill: bool = False, if_version: int | None = None
    ) -> Run | Schedule:
        """Cancel one run by its id, or end a schedule's series by its name. `kill` stops its run too."""
        with self._connection.session() as session:
            if isinstance(which, str):
                return _schedule_of(
                    session, cancel_series(session, as_name(which), kill=kill, if_version=if_version)
                )
            reply = cancel_run(session, as_run_id(which), if_version=if_version)
            return _run_of(session, reply)

    def restart(self, name: str, *, if_version: int | None = None) -> Schedule:
        """Begin a new series of a cancelled or finished schedule."""
        with self._connection.session() as session:
            return _schedule_of(session, restart(session, as_name(name), if_version=if_version))

    def get(self, name: str) -> Schedule | None:
        """One schedule, even a removed one, or None if there never was one of that name."""
        with self._connection.session() as session:
            return status.get_schedule(session.db, as_name(name))

    def schedules(self, *, job: str | None = None, removed: bool = False) -> list[Schedule]:
        """Every schedule, or those of one job, by name."""
        with self._connection.session() as session:
            return status.list_schedules(session.db, Scope.ALL if removed else Scope.LISTED, job=job)

    def get_run(self, run_id: int) -> Run | None:
        """One run, or None if it never was or has been pruned."""
        with self._connection.session() as session:
            return history.get_run(session.db, as_run_id(run_id))

    def history(
        self,
        name: str | None = None,
        *,
        state: RunState | None = None,
        since: Moment | None = None,
        before_id: int | None = None,
        limit: int | None = 100,
    ) -> list[Run]:
        """Runs of a schedule, a job or all, newest first. To page, give the last id as `before_id`."""
        if state not in (None, *get_args(RunState)):
            raise Invalid(f"{state!r} is not a run's state", f"use one of {', '.join(get_args(RunState))}")
        if limit is not None and limit < 1:
            raise Invalid(f"a limit of {limit} leaves no runs", "give 1 or more, or None for all")
        with self._connection.session() as session:
            return history.history(
                session.db,
                None if name is None else as_name(name),
                state=state,
                since=None if since is None else as_text("since", since),
                before_id=before_id,
                limit=limit,
                default_zone="UTC",
            ).runs

    def close(self) -> None:
        """Drop the connection. A later call opens another."""
        with self._connection.lock:
            self._connection.drop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _schedule_of(session: Session, reply: Reply) -> Schedule:
    return schedule_records(session.db, reply.schedules[:1])[0]


def _run_of(session: Session, reply: Reply) -> Run:
    return run_records(session.db, reply.runs[:1])[0]
