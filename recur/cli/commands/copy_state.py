"""recur copy-state"""

from typing import Annotated

import typer

from recur.cli import state
from recur.cli.options import Json
from recur.cli.terminal import print_json, say
from recur.ops import copying
from recur.units import plural


def command(
    destination: Annotated[
        str, typer.Argument(metavar="URL|PATH", help="An empty PostgreSQL database, or a new SQLite file.")
    ],
    force: Annotated[
        bool, typer.Option("--force", help="Copy runs that are recorded as running, as a backup's may be.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Copy the whole state to another store, history and ids included. Stop the runners first.

    The original is left as it is. Keep a password out of the command line with PGPASSWORD or ~/.pgpass.

    Examples:
      recur copy-state postgresql://recur@db.example.org/recur
      recur --db postgresql://recur@db.example.org/recur copy-state state.db
    """
    with state.opened() as session:
        label, counts = copying.copy_state(session.db, destination, force=force)
    if as_json:
        print_json({"from": session.db.label, "to": label, "rows": counts})
    else:
        what = f"{plural(counts['schedules'], 'schedule')} and {plural(counts['runs'], 'run')}"
        say(
            f"Copied {what} to {label}.\n"
            "Point RECUR_DB there, and start the runners. One started on the old state would run slots twice."
        )
