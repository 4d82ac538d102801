"""Where a call's interpreter differs from `python -c`: it logs at INFO, and a stop raises an exception."""

from __future__ import annotations

import logging
import os
import signal
import sys
from contextlib import contextmanager, suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import NoReturn


class Stopped(SystemExit):
    """As a SystemExit, it passes through `except Exception` and through asyncio's loop."""


def log_at_info() -> None:
    """Unless logging is set up. This adds no handler, or a later `basicConfig` would do nothing."""
    if not logging.root.handlers and logging.root.level == logging.WARNING and logging.lastResort:
        logging.root.setLevel(logging.INFO)
        logging.lastResort.setLevel(logging.INFO)


@contextmanager
def unwinding_at_sigterm() -> Iterator[None]:
    """SIGTERM still ends the process, but only after the body's `finally` blocks have run."""
    if signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:  # a preloaded module has its own handler
        yield
        return
    is_stopping = False

    def raise_once(*_: object) -> None:
        nonlocal is_stopping
        if not is_stopping:
            is_stopping = True
            raise Stopped(128 + signal.SIGTERM)

    def restore_default() -> None:
        if signal.getsignal(signal.SIGTERM) is raise_once:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    signal.signal(signal.SIGTERM, raise_once)
    os.register_at_fork(after_in_child=restore_default)  # multiprocessing ends its workers with SIGTERM
    try:
        yield
    except Stopped:
        die_of_sigterm()
    finally:
        restore_default()


def die_of_sigterm() -> NoReturn:
    """A normal exit would wait for threads that were never told to stop, and would hide the signal."""
    with suppress(OSError, ValueError, AttributeError):  # the job may have closed or replaced them
        sys.stdout.flush()
        sys.stderr.flush()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTERM)
    os._exit(128 + signal.SIGTERM)  # the job has blocked the signal
