"""recur resume"""

from typing import Annotated

import typer

from recur.cli import replies, state
from recur.cli.options import IfVersion, Json, Names, names_or_all
from recur.ops.pausing import resume


def command(
    names: Names = None,
    every: Annotated[bool, typer.Option("--all", help="Those that `pause --all` paused.")] = False,
    skip: Annotated[bool, typer.Option("--skip", help="Discard what came due meanwhile.")] = False,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Release a pause or a halt, and say what will now run.

    Examples:
      recur resume backup
      recur resume --all --skip
    """
    chosen = names_or_all(names, every, if_version)
    with state.opened() as session:
        reply = resume(session, chosen, skip=skip, if_version=if_version)
        replies.of_schedules(session.db, reply, as_json=as_json)
