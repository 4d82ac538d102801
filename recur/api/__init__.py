"""recur from Python: `Recur` does what the commands do. Its failures are those of `recur.errors`."""

from recur.api.arguments import ScheduleKeys
from recur.api.client import Recur
from recur.api.values import Attempt, Run, Schedule

__all__ = ["Attempt", "Recur", "Run", "Schedule", "ScheduleKeys"]
