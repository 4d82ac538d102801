"""recur cancel"""

from typing import Annotated

import typer

from recur.cli import replies, state
from recur.cli.options import IfVersion, Json, NameOrId, Yes
from recur.cli.terminal import confirm
from recur.ops.cancel import cancel_run, cancel_series
from recur.ops.shared import find


def command(
    target: NameOrId,
    kill: Annotated[bool, typer.Option("--kill", help="With a name: stop its running run too.")] = False,
    yes: Yes = False,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Cancel one run, stopping it if it is running; or end a schedule's series, until `recur restart`.

    Examples:
      recur cancel 412
      recur cancel trial-reminder --kill
    """
    with state.opened() as session:
        db = session.db
        if find.is_run_id(target):
            replies.of_runs(db, cancel_run(session, int(target), if_version=if_version), as_json=as_json)
            return
        if find.schedule(db, target).state not in ("cancelled", "removed"):
            confirm(f"Cancel {target}? It won't run again until `recur restart {target}`.", yes=yes)
        reply = cancel_series(session, target, kill=kill, if_version=if_version)
        replies.of_schedules(db, reply, as_json=as_json)
