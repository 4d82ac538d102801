"""Which files make up the schedules, and whether any of them has changed."""

import glob
import hashlib
import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress

from recur.config.nodes import MAX_BYTES
from recur.errors import Invalid

_ESCAPED = re.compile(r"\[([*?[])\]")  # as `glob.escape` writes it


def absolute(path: str, folder: str) -> str:
    """Symlinks stay unresolved, so that a `current` link follows each deploy."""
    return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))


def from_here(path: str) -> str:
    """From the current folder as the shell names it, so that a `current` link stays a link."""
    with suppress(OSError, KeyError):
        folder = os.environ["PWD"]
        if os.path.isabs(folder) and os.path.samefile(folder, ".") and ".." not in path.split("/"):
            return os.path.normpath(os.path.join(folder, os.path.expanduser(path)))
    return os.path.abspath(os.path.expanduser(path))


def absolute_pattern(pattern: str, folder: str) -> str:
    return absolute(pattern, glob.escape(folder))


def fixed_folder(pattern: str) -> str:
    """The deepest folder of an absolute pattern that no wildcard leads to."""
    folder = os.path.dirname(pattern)
    while glob.has_magic(_ESCAPED.sub("", folder)):
        folder = os.path.dirname(folder)
    return _ESCAPED.sub(r"\1", folder)


def folders_modified(patterns: Iterable[str]) -> float:
    """When a name last came or went in any folder that these patterns look in."""
    times = [0.0]
    for pattern in patterns:
        for folder in (fixed_folder(pattern), *glob.glob(os.path.dirname(pattern))):
            with suppress(OSError):
                times.append(os.stat(folder).st_mtime)
    return max(times)


def matching(pattern: str) -> list[str]:
    """The files that an absolute pattern names. Without a wildcard, it names one that must exist."""
    if "**" in pattern:
        raise Invalid("`**` is not supported", "give each level a pattern, such as conf.d/*/*.yaml")
    # glob finds nothing in a folder that it can't read, and sync would then remove those schedules.
    folder = fixed_folder(pattern)
    if os.path.isdir(folder) and not os.access(folder, os.R_OK | os.X_OK):
        raise Invalid(f"can't read the folder {folder!r}", "check its permissions")
    if not glob.has_magic(pattern):
        return [pattern]
    return sorted(path for path in glob.glob(pattern) if not os.path.isdir(path))


def read_bytes(path: str, room: int = MAX_BYTES) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or a device"
            raise Invalid(f"{path!r} is {kind}, not a file", "name a YAML file")
        if status.st_size > room:
            raise Invalid(
                f"{path!r} takes the schedules past the limit of {MAX_BYTES // 10**6} MB",
                "share settings through `defaults` and `jobs`, or create schedules with `recur add`",
            )
        with open(path, "rb") as file:
            return file.read()
    except FileNotFoundError:
        raise Invalid(f"there is no file {path!r}", "check the path") from None
    except OSError as error:
        raise Invalid(
            f"can't read {path!r}: {error.strerror}", "check the path and its permissions"
        ) from None


def fingerprint(path: str, includes: Iterable[str]) -> str:
    """A hash of the names and bytes of every file that `load` would read, given its last `includes`."""
    return digests(path, includes)[0]


def digests(path: str, includes: Iterable[str]) -> tuple[str, tuple[str, ...]]:
    """The fingerprint, and a hash of each file."""
    digest, of_files = hashlib.blake2b(digest_size=32), []
    for pattern in (None, *includes):
        try:
            for name in [os.path.abspath(path)] if pattern is None else matching(pattern):
                data = read_bytes(name)
                digest.update(os.fsencode(f"{name}\0{len(data)}\0"))
                digest.update(data)
                of_files.append(hashlib.blake2b(data, digest_size=8).hexdigest())
        except Invalid as error:
            digest.update(error.cause.encode())
    return digest.hexdigest(), tuple(of_files)
