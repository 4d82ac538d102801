"""The slots to come."""

from heapq import merge
from itertools import chain, islice

from recur.errors import RecurError
from recur.model.declared import Instant, Slot
from recur.model.recorded import Schedule
from recur.ops.engine import course
from recur.ops.engine.provided import Unasked
from recur.ops.shared.session import Session, answer
from recur.ops.shared.view import View
from recur.store import schedules
from recur.timing import search


def slots_of(session: Session, schedule: Schedule, count: int, after: Instant | None = None) -> list[Slot]:
    """From its cursor, which may be past, or else later than `after`. Skipped slots are left out."""
    if schedule.state in ("removed", "cancelled", "broken"):
        return []
    cursor, left = schedule.cursor, schedule.runs_left
    start = after if after is not None else cursor if cursor is not None else schedule.ask_after
    if start is None:
        return []
    view = View(session.db, session.db.now())
    try:
        ahead = course.course_of(view, schedule, start, start, count)
    except Unasked:
        view.answers = {topic: answer(session.ask, question) for topic, question in view.questions.items()}
        ahead = course.course_of(view, schedule, start, start, count)
    if after is not None and after < view.now - 1:
        return list(islice(search.slots(ahead.whole, after), count))  # whatever became of them
    if left is not None:
        used = 0 if after is None or cursor is None else search.count(ahead.line, cursor, after, left)
        count = min(count, left - used)
    first = [cursor] if after is None and cursor is not None else []
    return list(islice(chain(first, search.slots(ahead.line, start)), count))


def agenda(session: Session, count: int, after: Instant | None = None) -> list[tuple[Slot, Schedule]]:
    """The next slots of all active schedules together. A failing provider's are left out."""
    active = [one for one in schedules.every(session.db) if one.state == "active" and one.cursor is not None]
    now = session.db.now()
    if after is None:
        # No later cursor can be among the first `count`; the slots that are owed are not "to come".
        ahead = sorted((one for one in active if (one.cursor or 0) > now), key=lambda one: one.cursor or 0)
        active = [*(one for one in active if (one.cursor or 0) <= now), *ahead[:count]]

    def coming(schedule: Schedule) -> list[tuple[Slot, Schedule]]:
        start = now if after is None and (schedule.cursor or 0) <= now else after
        try:
            return [(slot, schedule) for slot in slots_of(session, schedule, count, start)]
        except (RecurError, TypeError, ValueError):
            return []

    return list(islice(merge(*map(coming, active), key=lambda pair: (pair[0], pair[1].name)), count))
