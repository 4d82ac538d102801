"""Writers of one SQLite state take turns, by a lock on its spool folder."""

import fcntl
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_COURTESY = 0.25  # the longest that we let another go first, since it may be frozen


@contextmanager
def taken(folder: str, patience: float) -> Iterator[None]:
    """Raises TimeoutError, or another OSError if the folder is unusable.

    Whoever is next holds the turnstile while waiting, so a busy writer can't take turn after turn.
    """
    with suppress(FileExistsError):
        os.mkdir(folder, 0o700)
    with _ctrl_z_put_off(), _opened(folder) as lock:
        with _opened(f"{folder}/turnstile", os.O_CREAT) as turnstile:
            _lock(turnstile, _COURTESY)
            if not _lock(lock, patience):
                raise TimeoutError
        yield


@contextmanager
def _opened(path: str, flags: int = 0) -> Iterator[int]:
    fd = os.open(path, os.O_RDONLY | flags, 0o600)
    try:
        yield fd
    finally:
        # Said outright, since a child forked meanwhile shares the descriptor.
        fcntl.flock(fd, fcntl.LOCK_UN)
        os.close(fd)


def _lock(fd: int, patience: float) -> bool:
    began = time.monotonic()
    while True:
        with suppress(BlockingIOError):
            fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        if (waited := time.monotonic() - began) >= patience:
            return False
        time.sleep(min(0.0002 + waited / 20, 0.01))


@contextmanager
def _ctrl_z_put_off() -> Iterator[None]:
    """A writer that was suspended in its turn would stop every schedule."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
