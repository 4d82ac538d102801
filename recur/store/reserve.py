"""Disk space set aside beside a SQLite state. Deleting rows takes space too, until it is committed."""

import os
from contextlib import suppress

MOST_BYTES = 8_000_000  # the WAL grows to half of this, and the file by as much when that is checkpointed


def size(folder: str) -> int:
    try:
        return os.path.getsize(_path(folder))
    except OSError:
        return 0


def free_bytes(folder: str) -> int:
    disk = os.statvfs(os.path.dirname(folder))
    return disk.f_bavail * disk.f_frsize


def grow_to(folder: str, wanted_bytes: int) -> None:
    """As far as the disk allows. Random bytes, since a file system may compress others."""
    if (missing := min(wanted_bytes, MOST_BYTES) - size(folder)) <= 0:
        return
    with suppress(OSError), open(_path(folder), "ab", opener=_open_private) as file:
        while missing > 0:
            missing -= file.write(os.urandom(min(missing, 65536)))


def release(folder: str) -> int:
    """Returns the bytes that it held."""
    held = size(folder)
    with suppress(OSError):
        os.unlink(_path(folder))
    return held


def _path(folder: str) -> str:
    return os.path.join(folder, "reserve")


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
