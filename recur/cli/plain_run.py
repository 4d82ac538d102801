"""`recur run` as units and containers spell it, read without Typer, whose import would treble a restart.

Help, errors and every other spelling are left to Typer.
"""

import os
from collections.abc import Sequence
from typing import Any, get_args

from recur.runner.options import OnStop, ShownLog

_SWITCHES = {"--once": "once", "--no-sync": "no_sync"}
_CHOICES = {"--on-stop": ("on_stop", get_args(OnStop)), "--log-format": ("log_format", get_args(ShownLog))}
_PLACES = {"--db": "RECUR_DB", "--file": "RECUR_FILE"}


def recognise(arguments: Sequence[str]) -> dict[str, Any] | None:
    """The arguments for `start`, with --db and --file set as their variables. None leaves it to Typer."""
    words = iter(arguments)
    if next(words, None) != "run":
        return None
    given: dict[str, Any] = {}
    places = {}
    for flag in words:
        if flag in _SWITCHES:
            given[_SWITCHES[flag]] = True
        elif not (value := next(words, "")) or "://" in value:  # a password must not stay in our arguments
            return None
        elif flag in _PLACES:
            places[_PLACES[flag]] = value
        elif flag == "--queue":
            given.setdefault("queue", []).append(value)
        elif flag in _CHOICES and value in _CHOICES[flag][1]:
            given[_CHOICES[flag][0]] = value
        else:
            return None
    os.environ.update(places)
    return given
