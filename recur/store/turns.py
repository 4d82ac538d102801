"""Writers of one SQLite state take turns, by a lock on its spool folder."""

import fcntl
import os
import signal
import time
from contextlib import suppress

_COURTESY = 0.25  # the longest that we let another go first, since it may be frozen


class Turn:
    """It is held from its making until it is closed.

    Raises TimeoutError, or another OSError if the folder is unusable.
    Whoever is next holds the turnstile while waiting, so a busy writer can't take turn after turn.
    """

    def __init__(self, folder: str, patience: float) -> None:
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)
        self._lock = os.open(folder, os.O_RDONLY)
        # A writer that was suspended in its turn would stop every schedule.
        self._blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTSTP])
        try:
            turnstile = os.open(f"{folder}/turnstile", os.O_RDONLY | os.O_CREAT, 0o600)
            try:
                _lock(turnstile, _COURTESY)
                if not _lock(self._lock, patience):
                    raise TimeoutError
            finally:
                _release(turnstile)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        _release(self._lock)
        signal.pthread_sigmask(signal.SIG_SETMASK, self._blocked)


def _release(fd: int) -> None:
    fcntl.flock(fd, fcntl.LOCK_UN)  # said outright, since a child forked meanwhile shares the descriptor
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
