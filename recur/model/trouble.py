"""What the state remembers of trouble, beyond each schedule's `Health`."""

from msgspec import Struct

from recur.model.job import HookName
from recur.model.timing import Instant


class Failure(Struct, frozen=True, kw_only=True):
    """The latest failure of a hook, or of a run with no schedule. The next success deletes it."""

    id: int = 0
    run: int
    schedule: str | None
    job: str
    lock: str | None  # of a failed run: only a success under the same lock is the same work
    hook: HookName | None
    in_a_row: int = 1
    ending: str
    last_line: str  # of its output


class Episode(Struct, frozen=True, kw_only=True):
    """A problem that a runner has noticed, until it is over."""

    id: int = 0
    kind: str  # a ProblemKind
    schedule: str | None
    job: str | None  # with no schedule either, it is of the whole state
    since: Instant
    alerted_at: Instant | None = None
