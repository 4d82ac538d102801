"""recur status"""

import sys
import time
from typing import Annotated, NoReturn

import typer

from recur.cli import state
from recur.cli.options import Json, Names
from recur.cli.terminal import Screen, print_json, print_lines
from recur.cli.views.status import check_lines, status_lines
from recur.errors import Invalid, Unavailable
from recur.model.declared import Keys
from recur.ops.reports import lookup, shapes
from recur.ops.reports.overview import Overview, overview
from recur.store.database import Database

_REFRESH = 1.0


def command(
    names: Names = None,
    check: Annotated[
        bool, typer.Option("--check", help="Print only trouble, and exit 1 if there is any.")
    ] = False,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep it up to date, until Ctrl-C.")] = False,
    removed: Annotated[
        bool, typer.Option("--all", "-a", help="List every schedule, even removed ones.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show the runners and the schedules, trouble first, with the commands that repair it.

    Examples:
      recur status
      recur status --check backup report
    """
    if check and watch:
        raise Invalid("--check exits and --watch does not", "give one of them")
    with state.opened() as session:
        db = session.db
        names = lookup.expanded(db, names or [], lambda one: removed or not one.removed)
        if watch:
            _watch(db, names, removed=removed, as_json=as_json)
        found = overview(db, names, removed=removed)
        if as_json:
            print_json(_json(db, found))
        elif check:
            print_lines(check_lines(Screen(), found))
        else:
            print_lines(status_lines(Screen(), db, found, everything=removed))
    if check and found.all_troubles:
        raise typer.Exit(1)


def _json(db: Database, found: Overview) -> Keys:
    return {
        "runners": list(map(shapes.runner_json, found.runners)),
        "schedules": shapes.schedules_json(db, found.schedules),
        "trouble": list(map(shapes.trouble_json, found.all_troubles)),
    }


def _watch(db: Database, names: list[str], *, removed: bool, as_json: bool) -> NoReturn:
    from recur.cli.live import live_page

    with live_page(redraws=not as_json) as show:
        while True:
            began, screen = time.monotonic(), Screen()
            try:
                found = overview(db, names, removed=removed)
                if as_json:
                    print_json(_json(db, found), one_line=True)
                else:
                    show(status_lines(screen, db, found, everything=removed))
            except Unavailable as error:
                if as_json:
                    raise
                show([screen.paint(error.cause, "bad")])
            sys.stdout.flush()
            # A large state is looked at less often, so that watching it never takes much of a core.
            time.sleep(max(_REFRESH, 4 * (time.monotonic() - began)))
