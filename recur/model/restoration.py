"""The mark that a backup carries, and what is kept of it after a restore."""

from recur.model.cause import LostHistory
from recur.model.timing import Instant
from recur.structs import Stored


class Restoration(Stored, frozen=True, kw_only=True):
    backed_up_at: Instant
    is_pending: bool = True  # no runner has started on it
    through: Instant | None = None  # what was owed by then may have run; None until the first write
    later_runs: tuple[int, ...] = ()  # the backup's pending runs that were not due by then
    dropped_tokens: tuple[str, ...] = ()  # the names of those that the state had

    def as_cause(self) -> LostHistory:
        return LostHistory(start=self.backed_up_at, end=self.through)
