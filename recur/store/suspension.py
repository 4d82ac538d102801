"""Putting Ctrl-Z off while the state is in use.

A suspended writer would stop every schedule, and a suspended reader would keep old rows from being reused.
"""

import signal
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def uninterrupted_by_ctrl_z() -> Iterator[None]:
    """It holds for this thread, and for those that it starts meanwhile."""
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
    try:
        yield
    finally:
        if signal.SIGTSTP not in blocked:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTSTP])
