"""Commands that check or copy the state."""

import os
from contextlib import suppress
from typing import Annotated

import typer

from recur.actions import state as actions
from recur.cli import state
from recur.cli.options import Json
from recur.cli.terminal import print_blocks, print_json, say
from recur.errors import Invalid, RecurError
from recur.units import plural


def doctor(as_json: Json = False) -> None:
    """Check the state, the file, the clock, zone data, permissions, disk space, and what each job needs.

    Exits 1 on any fault. It looks for programs on this shell's PATH, which may not be the runner's.

    Examples:
      recur doctor
      recur doctor --json
    """
    from recur.cli import schedules_file
    from recur.queries.doctor import Severity, examine, unopened
    from recur.render.doctor import checkup_blocks, checkup_record

    try:
        with state.opened() as session:
            checkup = examine(session.db)
    except RecurError as error:
        file = None
        with suppress(RecurError):
            file = schedules_file.find(None)
        checkup = unopened(error, file)
    if as_json:
        print_json(checkup_record(checkup))
    else:
        print_blocks(checkup_blocks(checkup))
    if checkup.count(Severity.FAULT):
        raise typer.Exit(1)


def backup(
    destination: Annotated[str, typer.Argument(metavar="FILE", help="The SQLite file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: Json = False,
) -> None:
    """Copy one moment of the state to a file that only you can read. Runners may be up.

    `recur --db FILE status` reads the copy. A runner started on it runs nothing that came due before.

    Examples:
      recur backup /var/backups/recur.db --force
    """
    with state.opened() as session:
        path = actions.backup(session.db, destination, force=force)
    size = os.path.getsize(path)
    if as_json:
        print_json({"path": path, "bytes": size})
    else:
        say(f"Backed up {session.db.label} to {path} ({size / 1e6:,.1f} MB).")


def copy_state(
    destination: Annotated[
        str | None,
        typer.Argument(metavar="URL|PATH", help="An empty PostgreSQL database, or a new SQLite file."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Copy runs that are recorded as running.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Let runners start on the original again.")] = False,
    as_json: Json = False,
) -> None:
    """Copy the whole state to another store, history and ids included. Stop the runners first.

    Runners then refuse the original, where they would repeat the copy's slots. Keep a password out of the
    command line with PGPASSWORD or ~/.pgpass.

    Examples:
      recur copy-state postgresql://recur@db.example.org/recur
      recur --db postgresql://recur@db.example.org/recur copy-state state.db
    """
    if undo == (destination is not None):
        raise Invalid("give either a place to copy to, or `undo`", "`recur copy-state --help` has examples")
    if destination is None:
        _undo_copy(as_json=as_json)
    else:
        _copy(destination, force=force, as_json=as_json)


def _copy(destination: str, *, force: bool, as_json: bool) -> None:
    with state.opened() as session:
        copied = actions.copy_state(session.db, destination, force=force)
    if as_json:
        print_json({"from": session.db.label, "to": copied.label, "rows": copied.rows})
    else:
        what = f"{plural(copied.rows['schedules'], 'schedule')} and {plural(copied.rows['runs'], 'run')}"
        original = (
            "They now refuse the original." if copied.is_original_marked else "Start none on the original."
        )
        say(f"Copied {what} to {copied.label}.\nPoint RECUR_DB there, and start the runners. {original}")


def _undo_copy(*, as_json: bool) -> None:
    with state.opened() as session:
        undone = actions.undo_move(session)
    if as_json:
        print_json({"from": undone.to, "to": session.db.label})
    else:
        say(
            f"Runners may start on {session.db.label} again. Start none on {undone.to}.\n"
            "As after a restore, what came due meanwhile will not run, and `recur gaps` lists it.\n"
            "Any tokens are revoked; `recur token create` replaces them."
        )
