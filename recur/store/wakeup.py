"""A named pipe for each runner on this host.

Writing to it wakes the runner. The kernel refuses to open it for writing once its reader is gone, so
it also tells a live runner from a dead one, whatever became of the pid.
"""

import errno
import os
from contextlib import suppress


class WakeupPipe:
    def __init__(self, folder: str, runner: str) -> None:
        self._folder = folder
        self._path = _path(folder, runner)
        self._pipe = self._create()

    def _create(self) -> int:
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        os.makedirs(os.path.dirname(self._path), mode=0o700, exist_ok=True)
        # It gets its name only once it has a reader, or we could be taken for dead.
        draft = f"{self._path}.new"
        with suppress(FileExistsError):
            os.mkfifo(draft, 0o600)
        # Open for writing too, or it would read as ended after the first wake-up.
        pipe = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
        try:
            os.rename(draft, self._path)
        except OSError:
            os.close(pipe)
            raise
        return pipe

    def exists(self) -> bool:
        return os.access(self._path, os.F_OK)

    def restore(self) -> bool:
        """Create it again if someone has deleted it. Returns whether they had."""
        if self.exists():
            return False
        with suppress(OSError):
            pipe = self._create()
            os.dup2(pipe, self._pipe, inheritable=False)
            os.close(pipe)
        return True

    def fileno(self) -> int:
        return self._pipe

    def notify(self) -> None:
        with suppress(OSError):  # it is full, or closed
            os.write(self._pipe, b"\0")

    def drain(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._pipe, 65536)

    def remove(self) -> None:
        remove(self._folder, os.path.basename(self._path))

    def close(self) -> None:
        os.close(self._pipe)
        self._pipe = -1


def notify_all(folder: str, *, but: str | None = None) -> None:
    with suppress(OSError):
        for runner in os.listdir(_path(folder)):
            if runner != but:
                with suppress(OSError), open(_open_to_write(folder, runner), "wb", buffering=0) as pipe:
                    pipe.write(b"\0")


def is_alive(folder: str, runner: str) -> bool | None:
    """None if the runner has no pipe on this host."""
    try:
        os.close(_open_to_write(folder, runner))
    except FileNotFoundError:
        return None
    except OSError as error:
        # Only this error proves a death; running out of descriptors does not.
        return error.errno != errno.ENXIO
    return True


def remove(folder: str, runner: str) -> None:
    with suppress(OSError):
        os.unlink(_path(folder, runner))


def _path(folder: str, runner: str = "") -> str:
    return os.path.join(folder, "runners", runner)


def _open_to_write(folder: str, runner: str) -> int:
    return os.open(_path(folder, runner), os.O_WRONLY | os.O_NONBLOCK)
