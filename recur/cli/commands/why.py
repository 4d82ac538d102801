"""recur why"""

from collections.abc import Iterator
from typing import Annotated

import typer

from recur.cli import state
from recur.cli.layout import wrapped
from recur.cli.options import Json, Name
from recur.cli.terminal import Screen, print_json, print_lines
from recur.ops.reports.why import Account, account_json, why


def command(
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
    with state.opened() as session:
        account = why(session.db, name, " ".join(when) if when else None)
        if as_json:
            print_json(account_json(session.db, account))
        else:
            print_lines(_lines(Screen(), account))


def _lines(screen: Screen, account: Account) -> Iterator[str]:
    fate = account.fate
    if account.preface:
        yield from wrapped(screen, " ".join(account.preface))
        yield ""
    for index, sentence in enumerate(fate.sentences):
        yield from wrapped(screen, sentence, "" if index else "bold")
    if fate.output:
        yield screen.paint("Its output ended:", "dim")
        yield from (f"    {screen.paint(line.expandtabs())}" for line in fate.output.split("\n"))
    if fate.command:
        yield f"  {screen.paint('fix:', 'dim')} {screen.paint(fate.command, 'accent')}"
    for sentence in account.outlook:
        yield ""
        yield from wrapped(screen, sentence)
