"""Pruning when the disk is too full for a runner to do anything else."""

import errno
import time
from contextlib import suppress

from recur.engine import retention
from recur.errors import ErrorCode, RecurError
from recur.model.event import Actor
from recur.session import this_host
from recur.store.location import is_url, locate, open_state
from recur.store.sqlite import SQLite

_LONGEST_PRUNING_SECONDS = 5  # at a time; the runner has jobs and signals to attend to


def make_room_after(error: Exception) -> bool:
    """Returns whether the error was a full disk under a SQLite state, so that another try may work."""
    is_full = (isinstance(error, RecurError) and error.code is ErrorCode.DISK_FULL) or (
        isinstance(error, OSError) and error.errno == errno.ENOSPC
    )
    if not is_full or is_url(location := locate()):
        return False
    deadline = time.monotonic() + _LONGEST_PRUNING_SECONDS
    with (
        suppress(RecurError, OSError),
        SQLite(location) as file,
        file.using_reserve(),
        open_state(location) as db,
    ):
        for _ in retention.prune(db, Actor.runner(this_host()), is_urgent=True):
            if time.monotonic() > deadline:
                break
    return True
