"""Commands that say what became of slots."""

from typing import Annotated

import typer

from recur.cli import state
from recur.cli.options import Having, Json, Names, Since, complete_name, selector_of
from recur.cli.terminal import print_blocks, print_json
from recur.queries import gaps as queries
from recur.queries.selector import names_of, read_time, split_names
from recur.render.blocks import Line, Style
from recur.render.gaps import gap_record, gaps_blocks


def why(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME [T]",
            help="Schedules, jobs or globs; then a time in their zone, or 2h for ago. Default: now.",
            autocompletion=complete_name,
        ),
    ] = None,
    having: Having = None,
    as_json: Json = False,
) -> None:
    """Say what became of the slot at or before a time, and how to repair it.

    With --json, anything but one schedule's name gives a list.

    Examples:
      recur why backup
      recur why backup last tuesday 03:00
      recur why backup 2027-03-09 03:00
      recur why -l tenant=42 yesterday
    """
    from recur.queries.explain import explain
    from recur.render.explain import explanation_blocks, explanation_record

    with state.opened() as session:
        patterns, when = split_names(session.db, words or [], at_least=0 if having else 1)
        selector = selector_of(patterns, having)
        names = names_of(session.db, selector)
        answers = [explain(session.db, name, " ".join(when) or None) for name in names]
    is_one = names == [selector.name]
    if as_json:
        print_json(explanation_record(answers[0]) if is_one else list(map(explanation_record, answers)))
    elif is_one:
        print_blocks(explanation_blocks(answers[0]))
    else:
        headed = (("", Line((each.schedule.name, Style.BOLD)), *explanation_blocks(each)) for each in answers)
        print_blocks([block for blocks in headed for block in blocks][1:])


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
            print_json([gap_record(gap, now) for gap in listed])
        else:
            print_blocks(gaps_blocks(listed, queries.catching_up(db, selector), now))
