"""recur from Python: `Recur` does what the commands do. Its failures are those of `recur.errors`."""

from recur.actions.notify import Delivery
from recur.api.client import Recur
from recur.api.selection import Selection
from recur.queries.events import EventRecord as Event
from recur.queries.records import AttemptRecord as Attempt
from recur.queries.records import RunRecord as Run
from recur.queries.schedule_records import RunnerRecord as Runner
from recur.queries.validation import Verdict
from recur.render.changes import MoveRecord as Move
from recur.render.details import DetailsRecord as Details
from recur.render.doctor import CheckupRecord as Checkup
from recur.render.doctor import FindingRecord as Finding
from recur.render.explain import ExplanationRecord as Explanation
from recur.render.gaps import GapRecord as Gap
from recur.render.json import ScheduleReport as Schedule
from recur.render.json import StatusRecord as Status
from recur.render.json import TroubleRecord as Trouble
from recur.render.json import dumps
from recur.render.outlook import OutlookRecord as Outlook
from recur.render.output import OutputRecord as Output
from recur.render.plan import RevisionRecord as Revision
from recur.render.slots import SlotRecord as Slot

__all__ = [
    "Attempt",
    "Checkup",
    "Delivery",
    "Details",
    "Event",
    "Explanation",
    "Finding",
    "Gap",
    "Move",
    "Outlook",
    "Output",
    "Recur",
    "Revision",
    "Run",
    "Runner",
    "Schedule",
    "Selection",
    "Slot",
    "Status",
    "Trouble",
    "Verdict",
    "dumps",
]
