"""Commands that say what became of slots."""

from typing import Annotated

import typer

from recur.cli import state
from recur.cli.options import Having, Json, Name, Names, Since, selector_of
from recur.cli.terminal import print_blocks, print_json
from recur.queries import gaps as queries
from recur.queries.selector import read_time
from recur.render.gaps import gap_json, gaps_blocks


def why(
    name: Name,
    when: Annotated[
        list[str] | None,
        typer.Argument(metavar="T", help="A time in the schedule's zone, or 2h for ago. Default: now."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Say what became of the slot at or before a time, and how to repair it.

    Examples:
      recur why backup
      recur why backup last tuesday 03:00
      recur why backup 2027-03-09 03:00
    """
    from recur.queries.explain import explain
    from recur.render.explain import explanation_blocks, explanation_json

    with state.opened() as session:
        explanation = explain(session.db, name, " ".join(when) if when else None)
    if as_json:
        print_json(explanation_json(explanation))
    else:
        print_blocks(explanation_blocks(explanation))


def gaps(names: Names = None, having: Having = None, since: Since = None, as_json: Json = False) -> None:
    """List the slots that no successful run stands for, with the commands that repair them.

    Cancelled and removed schedules are left out, unless one is named.

    Examples:
      recur gaps
      recur gaps backup --since 7d
    """
    with state.opened() as session:
        db, selector = session.db, selector_of(names, having)
        listed, now = queries.gaps(db, selector, read_time(db, since, selector.name)), db.now()
        if as_json:
            print_json([gap_json(gap, now) for gap in listed])
        else:
            print_blocks(gaps_blocks(listed, queries.catching_up(db, selector), now))
