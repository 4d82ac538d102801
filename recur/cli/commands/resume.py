"""recur resume"""

from typing import Annotated

import typer

from recur.cli import replies, state
from recur.cli.options import IfVersion, Json, Names, names_or_all
from recur.model.recorded import Schedule
from recur.ops.pausing import resume
from recur.ops.reports import lookup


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
        chosen = chosen and lookup.expanded(session.db, chosen, _is_held, "paused or halted")
        reply = resume(session, chosen, skip=skip, if_version=if_version)
        replies.of_schedules(session.db, reply, as_json=as_json)


def _is_held(schedule: Schedule) -> bool:
    is_stopped = bool(schedule.pause) or schedule.halted is not None
    return is_stopped and schedule.state not in ("removed", "cancelled")
