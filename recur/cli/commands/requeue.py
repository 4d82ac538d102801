"""recur requeue"""

from typing import Annotated

import typer

from recur.cli import replies, state
from recur.cli.options import IfVersion, Json, Since, complete_name, not_empty
from recur.cli.zones import read_time
from recur.errors import Invalid, Refused
from recur.ops.requeue import requeue, requeue_failed
from recur.ops.shared import find


def command(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ID|NAME",
            help="Runs' ids; or with --failed, one schedule's name.",
            autocompletion=complete_name,
        ),
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Every failed run, oldest first.")] = False,
    since: Since = None,
    force: Annotated[bool, typer.Option("--force", help="Even a run that succeeded.")] = False,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Run failed, cancelled or skipped runs again, with the same ids and slots, and their retries renewed.

    Examples:
      recur requeue 412 415
      recur requeue --failed backup --since 2d
    """
    targets = targets or []
    with state.opened() as session:
        if failed:
            name = _one_name(targets, if_version)
            start = read_time(session.db, since, name)
            reply = requeue_failed(session, name, since=start, if_version=if_version)
        elif since is not None:
            raise Invalid("--since chooses among failed runs", "add --failed")
        else:
            reply = requeue(session, _ids(targets), force=force, if_version=if_version)
        replies.of_runs(session.db, reply, as_json=as_json)


def _one_name(targets: list[str], if_version: int | None) -> str | None:
    if len(targets) > 1 or any(map(find.is_run_id, targets)):
        raise Invalid("--failed takes one schedule's name, or none", "for runs by id, leave --failed out")
    if if_version is not None and not targets:
        raise Invalid("--if-version needs a schedule's name", "name one, or leave it out")
    return not_empty(targets[0]) if targets else None


def _ids(targets: list[str]) -> list[int]:
    if not targets:
        raise Invalid("no run was given", "give ids from `recur history`, or --failed")
    for name in targets:
        if not find.is_run_id(name):
            raise Refused(
                f"requeue takes a run's id, not a name such as {name!r}",
                f"`recur requeue --failed {name}` repeats its failed runs; "
                f"`recur trigger {name}` makes a new one",
            )
    return list(map(int, targets))
