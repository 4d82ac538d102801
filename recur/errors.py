"""What can go wrong, each with a code, its cause and the next step.

In a message, a key or an option is named in backticks, as in "add `force`". Each interface spells it in its
own way: the command line as `--force`.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import Self

from msgspec import Struct


class ErrorCode(StrEnum):
    """For programs to tell errors apart by. A code never changes its meaning."""

    ERROR = "error"

    INVALID = "invalid"
    INVALID_FILE = "invalid-file"
    MISSING_EXTRA = "missing-extra"
    NO_SLOTS = "no-slots"  # the timing would never fire
    UNSET_VARIABLE = "unset-variable"

    NOT_FOUND = "not-found"
    NO_STATE = "no-state"

    REFUSED = "refused"
    VERSION_CONFLICT = "version-conflict"
    NEEDS_FORCE = "needs-force"
    WRONG_STATE = "wrong-state"  # of the schedule or the run, for this action
    FROM_FILE = "from-file"  # the file owns that schedule
    CANNOT_REBASE = "cannot-rebase"
    OVER_LIMIT = "over-limit"
    UNREADABLE = "unreadable"  # something stored can't be read, or is missing
    NOT_A_STATE = "not-a-state"
    UNSUITABLE_DATABASE = "unsuitable-database"  # its encoding, version, rights or pooler
    MOVED = "moved"  # the state was copied, and goes on in the copy
    NEWER_FORMAT = "newer-format"
    UNAUTHORIZED = "unauthorized"  # over HTTP, like the next two
    READ_ONLY = "read-only"
    TOO_LARGE = "too-large"

    UNAVAILABLE = "unavailable"
    CORRUPT = "corrupt"  # the state's file
    DISK_FULL = "disk-full"
    PROVIDER_FAILED = "provider-failed"


class RecurError(Exception):
    """A failure that a user can act on. Interfaces print it without a traceback."""

    code = ErrorCode.ERROR
    exit_status = 1

    def __init__(self, cause: str, fix: str = "", *, code: ErrorCode | None = None) -> None:
        super().__init__(f"{cause}\n  fix: {fix}" if fix else cause)
        self.cause = cause
        self.fix = fix
        self.code = code or self.code


class Refused(RecurError):
    """The request is well formed, but the state does not allow it. Nothing was written."""

    code = ErrorCode.REFUSED


class Unreadable(Refused):
    """Something in the state can't be read, or is missing."""

    code = ErrorCode.UNREADABLE


class NewerFormat(Refused):
    """A later version of recur wrote the state."""

    code = ErrorCode.NEWER_FORMAT

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "upgrade recur, or restore a backup made before the newer version ran")

    def __reduce__(self) -> tuple[type[Self], tuple[object]]:
        return type(self), (self.cause,)


class NotFound(RecurError):
    """No state, schedule, job or run goes by that name."""

    code = ErrorCode.NOT_FOUND


class Unavailable(RecurError):
    """The state can't be read or written just now. Trying again may work."""

    code = ErrorCode.UNAVAILABLE


class ProviderFailed(RecurError):
    """A timing provider raised, hung or gave an answer that can't be a slot."""

    code = ErrorCode.PROVIDER_FAILED


class Invalid(RecurError):
    """A value that a user wrote makes no sense. `key` names it, where the caller can't know."""

    code = ErrorCode.INVALID
    exit_status = 2

    def __init__(
        self, cause: str, fix: str = "", *, key: str | None = None, code: ErrorCode | None = None
    ) -> None:
        super().__init__(cause, fix, code=code)
        self.key = key


class Diagnostic(Struct, frozen=True, order=True):
    """One error or warning about a place in a file."""

    path: str
    line: int
    cause: str
    fix: str = ""

    def __str__(self) -> str:
        place = f"{self.path}:{self.line}" if self.line else self.path
        text = self.cause if not self.line and repr(self.path) in self.cause else f"{place}: {self.cause}"
        return text + (f"\n  fix: {self.fix}" if self.fix else "")


class InvalidFile(RecurError):
    """Everything that is wrong with a schedules file."""

    code = ErrorCode.INVALID_FILE
    exit_status = 2

    def __init__(self, problems: Iterable[Diagnostic]) -> None:
        self.problems = sorted(problems)
        super().__init__("\n".join(map(str, self.problems)))

    def __reduce__(self) -> tuple[type[Self], tuple[object]]:
        return type(self), (self.problems,)


def missing_extra(extra: str, needed_for: str) -> Invalid:
    return Invalid(
        f"{needed_for} needs the `{extra}` extra, which is not installed",
        f"install recur again with it, as in: pipx install --force '.[{extra}]'",
        code=ErrorCode.MISSING_EXTRA,
    )


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that a mistyped one most likely stands for."""
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower()[:200], by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None
