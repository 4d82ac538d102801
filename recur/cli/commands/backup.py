"""recur backup"""

import os
from typing import Annotated

import typer

from recur.cli import state
from recur.cli.options import Json
from recur.cli.terminal import print_json, say
from recur.ops import copying


def command(
    destination: Annotated[str, typer.Argument(metavar="FILE", help="The SQLite file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    as_json: Json = False,
) -> None:
    """Copy one moment of the state to a file that only you can read. Runners may be up.

    The copy is itself a state: `recur --db FILE status` reads it.

    Examples:
      recur backup /var/backups/recur.db --force
    """
    with state.opened() as session:
        path = copying.backup(session.db, destination, force=force)
    size = os.path.getsize(path)
    if as_json:
        print_json({"path": path, "bytes": size})
    else:
        say(f"Backed up {session.db.label} to {path} ({size / 1e6:,.1f} MB).")
