"""The commands' verbs, as methods."""

import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any, Self, Unpack, get_args, overload

from recur.api.arguments import Moment, ScheduleKeys, as_args, as_flags, as_name, as_run_id, as_text
from recur.api.connection import Connection
from recur.api.values import Run, Schedule, run_values, schedule_value
from recur.errors import Invalid
from recur.model.recorded import RunState
from recur.ops import dynamic, pausing, reschedule
from recur.ops.cancel import cancel_run, cancel_series
from recur.ops.requeue import requeue
from recur.ops.restart import restart
from recur.ops.shared import find
from recur.ops.shared.reply import Reply
from recur.ops.shared.wording import printable
from recur.ops.trigger import trigger
from recur.store import runs, schedules
from recur.store.location import locate
from recur.timing.moments import read_moment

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
        flags = as_flags({key: value for key, value in keys.items() if value is not None})
        with self._connection.session() as session:
            reply = dynamic.add(
                session,
                as_name(name),
                as_name(job),
                flags,
                args=as_args(args),
                env=env,
                if_version=if_version,
            )
        data = reply.data or {}
        for warning in () if data["action"] == "kept" else data["warnings"]:
            _log.warning("%s: %s", name, warning)
        return _schedule_of(reply)

    def remove(self, name: str, *, if_version: int | None = None) -> Schedule:
        """Remove a dynamic schedule and cancel its pending runs. Its history stays."""
        with self._connection.session() as session:
            return _schedule_of(dynamic.remove(session, as_name(name), if_version=if_version))

    def trigger(self, name: str, *, if_version: int | None = None) -> Run:
        """Ask for a run of a schedule, or of a job, now. It is pending until a runner starts it."""
        with self._connection.session() as session:
            reply = trigger(session, as_name(name), if_version=if_version)
            return run_values(session.db, reply.runs)[0]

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
                pausing.pause(session, [as_name(name)], until=end, reason=reason, if_version=if_version)
            )

    def resume(self, name: str, *, skip: bool = False, if_version: int | None = None) -> Schedule:
        """Release a pause or a halt. What came due goes to the misfire policy; `skip` discards it."""
        with self._connection.session() as session:
            return _schedule_of(pausing.resume(session, [as_name(name)], skip=skip, if_version=if_version))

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
                as_flags(keys),
                rebase=rebase,
                reset=reset,
                dry_run=dry_run,
                if_version=if_version,
            )
        return _schedule_of(reply)

    def requeue(self, run_id: int, *, force: bool = False, if_version: int | None = None) -> Run:
        """Run a failed, cancelled or skipped run again; with `force`, one that succeeded."""
        with self._connection.session() as session:
            reply = requeue(session, [as_run_id(run_id)], force=force, if_version=if_version)
            return run_values(session.db, reply.runs)[0]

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
                return _schedule_of(cancel_series(session, as_name(which), kill=kill, if_version=if_version))
            reply = cancel_run(session, as_run_id(which), if_version=if_version)
            return run_values(session.db, reply.runs)[0]

    def restart(self, name: str, *, if_version: int | None = None) -> Schedule:
        """Begin a new series of a cancelled or finished schedule."""
        with self._connection.session() as session:
            return _schedule_of(restart(session, as_name(name), if_version=if_version))

    def get(self, name: str) -> Schedule | None:
        """One schedule, even a removed one, or None if there never was one of that name."""
        with self._connection.session() as session:
            found = find.schedule_if_any(session.db, as_name(name))
        return None if found is None else schedule_value(found)

    def schedules(self, *, job: str | None = None, removed: bool = False) -> list[Schedule]:
        """Every schedule, or those of one job, by name."""
        with self._connection.session() as session:
            found = schedules.every(session.db)
        return [
            schedule_value(one) for one in found if job in (None, one.job) and (removed or not one.removed)
        ]

    def get_run(self, run_id: int) -> Run | None:
        """One run, or None if it never was or has been pruned."""
        with self._connection.session() as session, session.db.reading():
            found = runs.get(session.db, as_run_id(run_id))
            return None if found is None else run_values(session.db, [found])[0]

    def history(
        self,
        name: str | None = None,
        *,
        state: RunState | None = None,
        since: Moment | None = None,
        before_id: int | None = None,
        limit: int | None = 100,
    ) -> list[Run]:
        """Runs, newest first. For the next page, give the last one's id as `before_id`."""
        if state not in (None, *get_args(RunState)):
            raise Invalid(f"{state!r} is not a run's state", f"use one of {', '.join(get_args(RunState))}")
        if limit is not None and limit < 1:
            raise Invalid(f"a limit of {limit} leaves no runs", "give 1 or more, or None for all")
        with self._connection.session() as session, session.db.reading():
            db = session.db
            zone = "UTC" if name is None else find.schedule(db, as_name(name)).zone
            start = None if since is None else read_moment(as_text("since", since), zone, now=db.now())
            found = runs.history(
                db, schedule=name, state=state, since=start, before_id=before_id, limit=limit
            )
            return run_values(db, found)

    def close(self) -> None:
        """Drop the connection. A later call opens another."""
        with self._connection.turn:
            self._connection.drop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _schedule_of(reply: Reply) -> Schedule:
    return schedule_value(reply.schedules[0])
