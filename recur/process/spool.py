"""The spool: a private folder for each runner, with a record of each process until its end is committed.

OWNER/BOOT.lock     held while the runner, or a supervisor of its, may still start something
OWNER/KEY           a process's record
OWNER/N.control     the FIFO of the runner's Nth supervisor, which takes the keys to stop, one a line
OWNER/N.stdin       the empty input of its commands
OWNER/*.json        the upstreams' results that a job reads

Like a record's format, this layout is shared with the supervisors of earlier versions.
"""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO

from recur.model.outcome import Output
from recur.process.record import DamagedRecord, Record
from recur.process.system import boot_id


def lock_path(folder: str) -> str:
    """Its name holds the boot, because only within one boot does a missing record prove anything."""
    return f"{folder}/{boot_id()}.lock"


def control_path(folder: str, supervisor: int) -> str:
    return f"{folder}/{supervisor}.control"


def stdin_path(folder: str, supervisor: int) -> str:
    return f"{folder}/{supervisor}.stdin"


def read_output(spool: str, owner: str, key: str, *, at_least: int = 0) -> Output | None:
    """What a process has printed so far. None if that is under `at_least` bytes, or can't be read now."""
    with suppress(OSError, DamagedRecord), open_record(f"{spool}/{owner}/{key}") as record:
        if record and record.saved >= at_least:
            return record.read_output()
    return None


def read_pid(spool: str, owner: str, key: str) -> int | None:
    """None if it has none yet, or no record that can be read just now."""
    with suppress(OSError, DamagedRecord), open_record(f"{spool}/{owner}/{key}") as record:
        if record:
            return record.pid or None
    return None


@contextmanager
def open_record(path: str, flags: int = os.O_RDONLY) -> Iterator[Record | None]:
    try:
        fd = os.open(path, flags)
    except FileNotFoundError:
        yield None
        return
    try:
        yield Record.load(fd)
    finally:
        os.close(fd)


def make_folder(folder: str) -> None:
    os.makedirs(os.path.dirname(folder), 0o700, exist_ok=True)
    os.makedirs(folder, 0o700, exist_ok=True)


def lock_folder(folder: str) -> FileIO:
    make_folder(folder)
    lock = FileIO(os.open(lock_path(folder), os.O_RDONLY | os.O_CREAT, 0o600))
    fcntl.flock(lock, fcntl.LOCK_SH)
    return lock


def is_locked(path: str) -> bool:
    try:
        with FileIO(path) as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


def contact_supervisor(control: str, stop_key: str | None = None) -> bool:
    """Returns whether it is alive: the FIFO has a reader for exactly that long."""
    try:
        fd = os.open(control, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno in (errno.ENXIO, errno.ENOENT):
            return False
        raise
    try:
        if stop_key:
            os.write(fd, f"{stop_key}\n".encode())
    finally:
        os.close(fd)
    return True


def remove(path: str) -> None:
    with suppress(OSError):  # a later sweep gets what is left
        os.unlink(path)


def owners(spool: str) -> set[str]:
    return _list(spool)


def sweep(spool: str, keep: set[str], dead_owners: set[str]) -> None:
    """Remove what these owners left, except the records of the keys to keep."""
    contents = {owner: _list(f"{spool}/{owner}") for owner in owners(spool)}
    # Any dead owner's lock may be the proof that a key with no record never began.
    all_have_records = not keep.difference(*contents.values())
    for owner in contents.keys() & dead_owners:
        folder, names = f"{spool}/{owner}", contents[owner]
        with suppress(OSError):
            if is_locked(lock_path(folder)):
                continue
            records = {name for name in names if "." not in name}
            is_needed = not all_have_records or not keep.isdisjoint(names)
            # The lock goes first: beside it, a missing record would read as "never began".
            for name in (*(() if is_needed else names - records), *(records - keep)):
                remove(f"{folder}/{name}")
            os.rmdir(folder)


def _list(folder: str) -> set[str]:
    try:
        return set(os.listdir(folder))
    except OSError:
        return set()
