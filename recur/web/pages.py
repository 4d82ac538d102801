"""The pages that only look."""

from typing import Any, NamedTuple

from starlette.responses import JSONResponse, PlainTextResponse, Response

from recur.errors import NotFound, RecurError
from recur.model.declared import Keys, Seconds
from recur.model.recorded import Attempt, Run, Schedule
from recur.ops import by_hand
from recur.ops.reports import activity, details
from recur.ops.reports.gaps import gaps
from recur.ops.reports.listing import Listing, page_of
from recur.ops.reports.overview import overview_of
from recur.ops.shared import find
from recur.ops.shared.wording import relative, what_next
from recur.rules.merge import written_keys
from recur.rules.stretch import Tally
from recur.runner.output import output_of
from recur.store import attempts, events, runs
from recur.units import DAY, HOUR
from recur.web import drawing
from recur.web.chart import Chart
from recur.web.output import excerpt
from recur.web.visit import Visit


class Span(NamedTuple):
    words: str
    reach: Seconds


ROWS, LANES = 50, 30
_RUNS, _EVENTS, _GAPS, _SLOTS = 10, 8, 10, 5
_GAPS_REACH = 30 * DAY
_SPANS = {"day": Span("day", DAY), "6h": Span("6 hours", 6 * HOUR), "hour": Span("hour", HOUR)}
_GROUPS = {
    "all": "All",
    "trouble": "Trouble",
    "running": "Running",
    "paused": "Paused",
    "ended": "Ended",
    "removed": "Removed",
}


def overview(visit: Visit) -> Response:
    listing, query = _listing(visit, ROWS)
    return visit.render("overview.html", listing=listing, groups=_GROUPS, query=query)


def timeline(visit: Visit) -> Response:
    span = _SPANS[visit.choice("span", _SPANS)]
    with visit.db.reading():
        listing, query = _listing(visit, LANES)
        window = activity.Window(listing.overview.now, span.reach)
        lanes = activity.lanes(visit.session, listing.overview.schedules, window)
        chart = Chart(window, lanes, activity.outages(visit.db, window))
    query["span"] = visit.given.get("span", "")
    return visit.render(
        "timeline.html", listing=listing, groups=_GROUPS, query=query, spans=_SPANS, chart=chart
    )


def _listing(visit: Visit, size: int) -> tuple[Listing, dict[str, str]]:
    """With the part of the query that links carry on."""
    search, group = visit.given.get("q", "").strip(), visit.choice("show", _GROUPS)
    listing = page_of(visit.db, search=search, group=group, page=visit.number("page") or 1, size=size)
    return listing, {"q": search, "show": visit.given.get("show", "")}


def schedule(visit: Visit, name: str) -> Response:
    db, before = visit.db, visit.number("before")
    with db.reading():
        found = find.schedule(db, name)
        judged = overview_of(db, [found])
        [row] = judged.schedules
        history = runs.history(db, schedule=name, before_id=before, limit=drawing.PLOTTED_RUNS)
        tried = attempts.of_runs(db, (one.id for one in history))
        return visit.render(
            "schedule.html",
            row=row,
            troubles=[one for one in judged.all_troubles if one.schedule or one.kind == "no-runner"],
            what_next=what_next(found, judged.now),
            record=details.track_record(db, name),
            plot=drawing.plot(history, tried),
            runs=history[:_RUNS],
            attempts=tried,
            before=before,
            older=history[_RUNS - 1].id if len(history) > _RUNS else None,
            definition=_definition(visit, found),
            events=events.newest(db, schedule=name, limit=_EVENTS)[::-1],
            **_slots_and_gaps(visit, found),
        )


def _definition(visit: Visit, found: Schedule) -> Keys:
    shared = {"job": found.job} if found.job != found.name else {}
    return written_keys(found.timing) | shared | details.masked_job(details.job_keys_of(visit.db, found))


def _slots_and_gaps(visit: Visit, found: Schedule) -> dict[str, Any]:
    since = activity.recent_past(visit.db, found.name, _GAPS_REACH)
    try:
        slots = activity.known_slots(visit.session, found, _SLOTS)
        newest_first = gaps(visit.db, found.name, since)[::-1]
    except (RecurError, TypeError, ValueError):
        return {"slots": [], "gaps": None, "since": since}  # it is broken, and must still be shown
    shown = [(Tally(gap.count, gap.exact).words(), gap) for gap in newest_first[:_GAPS]]
    return {"slots": slots, "gaps": shown, "more_gaps": len(newest_first) - len(shown), "since": since}


def run(visit: Visit, run_id: int) -> Response:
    db = visit.db
    with db.reading():
        found = find.run(db, run_id)
        tried = attempts.of_runs(db, [run_id]).get(run_id, [])
        attempt = _attempt(visit, found) if tried else None
        return visit.render(
            "run.html",
            run=found,
            schedule=find.schedule_if_any(db, found.schedule) if found.schedule else None,
            outlook=_outlook(visit, found),
            attempts=tried,
            attempt=attempt,
            excerpt=attempt and excerpt(output_of(db, attempt), 0, ended=attempt.ended is not None),
        )


def _outlook(visit: Visit, found: Run) -> str | None:
    if found.state != "pending":
        return "It has been asked to stop." if found.stop else None
    now = visit.db.now()
    if found.ready > now + 1 and found.line != "held":
        return f"Its next attempt is due {relative(found.ready, now)}."
    return by_hand.outlook(visit.db, found)


def output(visit: Visit, run_id: int) -> Response:
    """What a page that follows the run has yet to show."""
    attempt = _attempt(visit, find.run(visit.db, run_id))
    ended = attempt.ended is not None
    more = excerpt(output_of(visit.db, attempt), visit.number("offset") or 0, ended=ended)
    return JSONResponse(more._asdict() | {"ended": ended})


def whole_output(visit: Visit, run_id: int) -> Response:
    return PlainTextResponse(output_of(visit.db, _attempt(visit, find.run(visit.db, run_id))).since())


def _attempt(visit: Visit, found: Run) -> Attempt:
    """The one that the query names, or the last."""
    number = visit.number("attempt") or found.attempts
    if attempt := attempts.get(visit.db, found.id, number):
        return attempt
    raise NotFound(f"run {found.id} has no attempt {number or 1}", f"`recur show {found.id}` lists them")
