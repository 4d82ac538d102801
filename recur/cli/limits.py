"""How many records a listing has, when nobody said."""

import sys
from typing import Annotated

import typer

from recur.cli.terminal import note

_ON_A_SCREEN, _IN_A_PIPE = 20, 1000

Limit = Annotated[
    int | None,
    typer.Option(
        "--limit",
        "-n",
        metavar="N",
        min=0,
        max=10**9,
        help=f"The newest N, or 0 for all. Without --since: {_ON_A_SCREEN} on a terminal, else {_IN_A_PIPE}.",
    ),
]


def chosen(limit: int | None, since: str | None) -> int | None:
    """None is no limit."""
    if limit is not None or since:
        return limit or None
    return _ON_A_SCREEN if sys.stdout.isatty() else _IN_A_PIPE


def note_if_reached(limit: int | None, since: str | None, count: int) -> None:
    if limit is None and count == chosen(limit, since):
        sys.stdout.flush()
        note(f"These are the newest {count:,}; --limit or --since gives more.")
