"""What became of each action. It is kept here, so that no link can put words on a page."""

import secrets
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import TypeVar

from msgspec import Struct, field

from recur.model.timing import Instant

Key = TypeVar("Key")
Value = TypeVar("Value")

DONE_SECONDS = 10
REFUSED_SECONDS = 120
_MOST_KEPT = 1000


class Refusal(Struct, frozen=True, kw_only=True):
    fix: str
    verb: str  # of the action
    form: Mapping[str, str]  # as it was typed
    field: str | None  # the one at fault


class Notice(Struct, frozen=True, kw_only=True):
    text: str
    run: int | None = None
    versions: Mapping[str, int] = field(default_factory=dict)  # at which it left its schedules
    refusal: Refusal | None = None


class _Submission(Struct):
    lock: threading.Lock = field(default_factory=threading.Lock)
    notice: Notice | None = None


class Notices:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._shown: dict[str, tuple[Notice, Instant]] = {}  # each with the time at which it expires
        self._submissions: dict[Hashable, _Submission] = {}

    def once(self, form: Hashable, act: Callable[[], Notice]) -> Notice:
        """A form that is sent again waits for the first, and gets its notice. If that raised, it acts."""
        submission = self._remember(self._submissions, form, _Submission())
        with submission.lock:
            submission.notice = submission.notice or act()
            return submission.notice

    def keep(self, notice: Notice, now: Instant) -> str:
        key = secrets.token_hex(8)
        self._remember(
            self._shown, key, (notice, now + (REFUSED_SECONDS if notice.refusal else DONE_SECONDS))
        )
        return key

    def get(self, key: str, now: Instant) -> Notice | None:
        notice, expires = self._shown.get(key, (None, now))
        return notice if now < expires else None

    def _remember(self, kept: dict[Key, Value], key: Key, value: Value) -> Value:
        with self._lock:
            value = kept.setdefault(key, value)
            if len(kept) > _MOST_KEPT:
                del kept[next(iter(kept))]
            return value
