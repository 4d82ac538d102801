"""Whoever can write a schedules file can run commands as the user who syncs it."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from shlex import quote

from recur.config import sources
from recur.errors import Diagnostic, Invalid


def open_files(path: str, includes: Iterable[str]) -> list[Diagnostic]:
    """Those of the file and its includes that others than their owner can write."""
    paths = [os.path.abspath(path)]
    for pattern in includes:
        with suppress(Invalid):  # reading the file reports that
            paths += sources.matching(pattern)
    return [problem for name in dict.fromkeys(paths) for problem in _check(name)]


def refused_files(path: str, includes: Iterable[str]) -> list[Diagnostic]:
    """Only root refuses them, so a mount whose modes can't be changed still serves any other user."""
    return open_files(path, includes) if os.geteuid() == 0 else []


def _check(path: str) -> Iterator[Diagnostic]:
    try:
        status = os.stat(path)
    except OSError:
        return
    # Under umask 002 a checkout is writable by its owner's own group, which Docker's COPY makes root's.
    is_own_group = status.st_gid in (0, status.st_uid)
    if status.st_mode & stat.S_IWOTH:
        who = "any user"
    elif status.st_mode & stat.S_IWGRP and not is_own_group:
        who = f"group {status.st_gid}"
    else:
        return
    mode = stat.S_IMODE(status.st_mode)
    cause = f"{who} can write {path!r} (mode {mode:o}), and so choose the commands that recur runs"
    fix = f"chmod go-w {quote(path)}"
    if os.geteuid() == 0:
        fix += "; in a Dockerfile, COPY --chmod=644; on a mount with fixed modes, run recur as another user"
    yield Diagnostic(path, 0, cause, fix)
