"""recur from Python: `Recur` does what the commands do. Its failures are those of `recur.errors`."""

from recur.api.client import Recur
from recur.api.selection import Selection
from recur.queries.records import AttemptRecord as Attempt
from recur.queries.records import RunRecord as Run
from recur.queries.records import ScheduleRecord as Schedule
from recur.render.plan import RevisionRecord as Revision

__all__ = ["Attempt", "Recur", "Revision", "Run", "Schedule", "Selection"]
