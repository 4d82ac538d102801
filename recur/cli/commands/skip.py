"""recur skip"""

from typing import Annotated

import typer

from recur.cli import replies, state
from recur.cli.options import IfVersion, Json, Name
from recur.ops.reschedule import skip


def command(
    name: Name,
    count: Annotated[int, typer.Option("--count", "-n", metavar="N", help="How many slots.")] = 1,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Discard a schedule's next slot, or its next few.

    Examples:
      recur skip backup
      recur skip daily-report -n 5
    """
    with state.opened() as session:
        replies.of_schedules(session.db, skip(session, name, count, if_version=if_version), as_json=as_json)
