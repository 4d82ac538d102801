"""Importing a function without calling it. ../imports.py is the other side."""

from __future__ import annotations

import inspect
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import NoReturn

    from recur.process.child.call import exception_text, find_function, reply_and_exit, set_up


def main(target: str, setup: str | None, preload: Sequence[str]) -> NoReturn:
    """The last line printed is `ok`, or `fault` and why."""
    reply = os.dup(1)
    os.dup2(2, 1)
    line = "ok"
    try:
        set_up(setup, preload)
        function = find_function(target)
        if not callable(function):
            line = "fault it is not a function"
        elif inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            line = "fault it is a generator function, whose body would never run"
    except BaseException as error:  # the module is users' code
        line = f"fault {exception_text(error)}"
    reply_and_exit(reply, line)
