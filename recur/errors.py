"""What can go wrong, each with its cause and the next step."""

from collections.abc import Iterable
from typing import NamedTuple


class RecurError(Exception):
    """A failure that a user can act on. Interfaces print it without a traceback."""

    exit_status = 1

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}\n  fix: {fix}" if fix else cause)
        self.cause = cause
        self.fix = fix


class Refused(RecurError):
    """The request is well formed, but the state does not allow it. Nothing was written."""


class NotFound(RecurError):
    """No state, schedule, job or run goes by that name."""


class Unavailable(RecurError):
    """The state can't be read or written just now. Trying again may work."""


class ProviderFailed(RecurError):
    """A timing provider raised, hung or gave an answer that can't be a slot."""


class Invalid(RecurError):
    """A value that a user wrote makes no sense. `key` names it, where the caller can't know."""

    exit_status = 2

    def __init__(self, cause: str, fix: str = "", *, key: str | None = None) -> None:
        super().__init__(cause, fix)
        self.key = key


class Pasteable(str):
    """A fix that is a command of our own making. It holds no secret, and is shown whole."""


class Problem(NamedTuple):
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

    exit_status = 2

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = sorted(problems)
        super().__init__("\n".join(map(str, self.problems)))


def nearest(word: str, known: Iterable[str]) -> str | None:
    """The known word that a mistyped one most likely stands for."""
    from difflib import get_close_matches

    by_lower_case = {name.lower(): name for name in known}
    matches = get_close_matches(word.lower()[:200], by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None
