"""Asking a provider for slots.

The last line printed is `slots` or `partial` with instants, or `fault` and why.
"""

from __future__ import annotations

import inspect
import math
import os
import signal
import time
from datetime import datetime
from zoneinfo import TZPATH, ZoneInfo, reset_tzpath

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import NoReturn

    from recur.process.child.call import exception_text, find_function, reply_and_exit, set_up

LONGEST_FAULT_CHARS = 50_000  # the parent shortens it, once it has masked it


class BadAnswer(Exception):
    pass


def answers(target: str, zone: ZoneInfo, after: float) -> Iterator[int]:
    provider = find_function(target)
    loop = None
    while True:
        moment = datetime.fromtimestamp(after, zone)
        answer = provider(moment)
        if inspect.isawaitable(answer):
            import asyncio

            loop = loop or asyncio.new_event_loop()  # one for all, since a provider may keep a connection
            answer = loop.run_until_complete(answer)
        if answer is None:
            return
        if not isinstance(answer, datetime):
            raise BadAnswer(f"returned {answer!r:.{LONGEST_FAULT_CHARS}}, which is not a datetime")
        if answer.utcoffset() is None:
            raise BadAnswer(f"returned {answer.isoformat()}, which has no time zone")
        if answer.timestamp() <= moment.timestamp():
            raise BadAnswer(f"returned {answer.isoformat()}, which is not later than {moment.isoformat()}")
        after = slot = math.ceil(answer.timestamp())
        if answer.year == datetime.max.year:  # no later date could be shown or computed from it
            raise BadAnswer(f"returned {answer.isoformat()}, which is too far off; None ends a series")
        yield slot


def main(
    target: str,
    setup: str | None,
    zone: str,
    zone_folders: list[str],
    after: float,
    through: float,
    at_least: int,
    at_most: int,
    limit: float,
    stop_by: float,
) -> NoReturn:
    signal.alarm(math.ceil(limit) + 1)  # the parent kills us sooner, unless it has died
    reply = os.dup(1)
    os.dup2(2, 1)
    verb, slots = "slots", []
    try:
        reset_tzpath([*zone_folders, *TZPATH])
        set_up(setup)
        for slot in answers(target, ZoneInfo(zone), after):
            slots.append(slot)
            if len(slots) >= at_least and slot > through:
                break
            if len(slots) >= at_most or time.time() > stop_by:
                verb = "partial"
                break
        line = " ".join([verb, *map(str, slots)])
    except BadAnswer as error:
        line = f"fault {error}"
    except BaseException as error:  # the provider is users' code
        line = f"fault raised {exception_text(error):.{LONGEST_FAULT_CHARS}}"
    reply_and_exit(reply, line)
