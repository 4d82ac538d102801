"""A named pipe for each runner on this host.

Writing to it wakes the runner. The kernel refuses to open it for writing once its reader is gone, so
it also tells a live runner from a dead one, whatever became of the pid.
"""

import errno
import os
from contextlib import suppress


def _bells(folder: str) -> str:
    return os.path.join(folder, "runners")


class Doorbell:
    def __init__(self, folder: str, runner: str) -> None:
        self._folder = folder
        self._path = os.path.join(_bells(folder), runner)
        self._pipe = self._hang()

    def _hang(self) -> int:
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        os.makedirs(_bells(self._folder), mode=0o700, exist_ok=True)
        # It gets its name only once it has a reader, or we could be taken for dead.
        draft = f"{self._path}.new"
        with suppress(FileExistsError):
            os.mkfifo(draft, 0o600)
        # Open for writing too, or it would read as ended after the first ring.
        pipe = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
        try:
            os.rename(draft, self._path)
        except OSError:
            os.close(pipe)
            raise
        return pipe

    def is_hanging(self) -> bool:
        return os.access(self._path, os.F_OK)

    def rehang(self) -> bool:
        """Put it back if someone has deleted it. Returns whether they had."""
        if self.is_hanging():
            return False
        with suppress(OSError):
            pipe = self._hang()
            os.dup2(pipe, self._pipe, inheritable=False)
            os.close(pipe)
        return True

    def fileno(self) -> int:
        return self._pipe

    def ring(self) -> None:
        with suppress(OSError):  # it is full, or closed
            os.write(self._pipe, b"\0")

    def answer(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._pipe, 65536)

    def take_down(self) -> None:
        take_down(self._folder, os.path.basename(self._path))

    def close(self) -> None:
        os.close(self._pipe)
        self._pipe = -1


def ring_all(folder: str, *, but: str | None = None) -> None:
    with suppress(OSError):
        for runner in os.listdir(_bells(folder)):
            if runner != but:
                with suppress(OSError):
                    pipe = os.open(os.path.join(_bells(folder), runner), os.O_WRONLY | os.O_NONBLOCK)
                    try:
                        os.write(pipe, b"\0")
                    finally:
                        os.close(pipe)


def is_home(folder: str, runner: str) -> bool | None:
    """Whether the runner lives. None if it has no doorbell here."""
    try:
        os.close(os.open(os.path.join(_bells(folder), runner), os.O_WRONLY | os.O_NONBLOCK))
    except FileNotFoundError:
        return None
    except OSError as error:
        # Only this error proves a death; running out of descriptors does not.
        return error.errno != errno.ENXIO
    return True


def take_down(folder: str, runner: str) -> None:
    with suppress(OSError):
        os.unlink(os.path.join(_bells(folder), runner))
