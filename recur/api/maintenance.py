"""The methods of `Recur` that work with this machine's files. The HTTP API has none of them."""

import logging

from recur.actions import state, sync
from recur.api.arguments import Path, as_path
from recur.api.connection import Connection
from recur.config.sources import from_here
from recur.errors import RecurError
from recur.queries.doctor import examine, unopened
from recur.queries.validation import Verdict, validate_file
from recur.render.doctor import CheckupRecord as Checkup
from recur.render.doctor import checkup_record
from recur.render.plan import RevisionRecord as Revision
from recur.render.plan import revision_record
from recur.render.replies import warnings_of_sync

_log = logging.getLogger("recur")


class Maintenance:
    _connection: Connection

    def sync(
        self, file: Path, *, dry_run: bool = False, rebase: bool = False, force: bool = False
    ) -> list[Revision]:
        """Merge a schedules file into the state, which is made if need be. Returns the plan, by name."""
        copy = sync.read_file(from_here(as_path(file)))
        if self._connection.has_state():
            with self._connection.session() as session:
                plan = sync.sync(session, copy, dry_run=dry_run, rebase=rebase, force=force)
        else:
            plan = sync.first_sync(self._connection.session, copy, dry_run=dry_run)
        for warning in warnings_of_sync(plan.warnings):
            _log.warning("%s", warning)
        return list(map(revision_record, plan.revisions))

    def validate(self, file: Path, *, imports: bool = False, strict: bool = False) -> Verdict:
        """All that is wrong with a schedules file. It needs no state."""
        verdict, _ = validate_file(from_here(as_path(file)), imports=imports, strict=strict)
        return verdict

    def doctor(self) -> Checkup:
        """What is wrong with the state or this machine. A state that can't be opened is a finding."""
        try:
            with self._connection.session() as session:
                try:
                    checkup = examine(session.db)
                finally:
                    self._connection.drop()  # the checks cut its patience for the write lock
        except RecurError as error:
            checkup = unopened(error)
        return checkup_record(checkup)

    def backup(self, file: Path, *, force: bool = False) -> str:
        """Copy one moment of the state to a SQLite file, and return its path. `force` replaces a file."""
        with self._connection.session() as session:
            return state.backup(session.db, as_path(file), force=force)
