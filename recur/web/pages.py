"""The pages that only read."""

from dataclasses import dataclass

from starlette.responses import JSONResponse, PlainTextResponse, Response

from recur.config.display import key_facts
from recur.errors import Invalid, Unreadable
from recur.model.keys import NO_KEYS, KeyValues
from recur.model.problem import NoRunner
from recur.model.timing import Instant, Seconds
from recur.queries import gaps, history
from recur.queries.details import schedule_details
from recur.queries.events import EventFilter, list_events
from recur.queries.gaps import Gap
from recur.queries.status import Group, StatusPage, get_schedule, status_page
from recur.queries.timeline import Window, activity_of
from recur.queries.upcoming import known_slots
from recur.render.output import excerpt
from recur.render.words import what_next
from recur.units import DAY, HOUR
from recur.web import plots
from recur.web.context import RequestContext
from recur.web.timeline import Chart


@dataclass(frozen=True)
class Span:
    words: str
    reach: Seconds


ROWS, LANES = 50, 30
_RUNS, _EVENTS, _GAPS, _SLOTS = 10, 8, 10, 5
_GAPS_REACH_SECONDS = 30 * DAY
_SPANS = {"day": Span("day", DAY), "6h": Span("6 hours", 6 * HOUR), "hour": Span("hour", HOUR)}


def overview(context: RequestContext) -> Response:
    page, query = _status_page(context, ROWS)
    return context.render("overview.html", page=page, query=query)


def timeline(context: RequestContext) -> Response:
    span = _SPANS[context.choice("span", _SPANS)]
    page, query = _status_page(context, LANES)
    activity = activity_of(context.session, page.status.schedules, Window(page.status.now, span.reach))
    query["span"] = context.params.get("span", "")
    return context.render("timeline.html", page=page, query=query, spans=_SPANS, chart=Chart(activity))


def _status_page(context: RequestContext, size: int) -> tuple[StatusPage, dict[str, str]]:
    """With the part of the query that links keep."""
    search, group = context.params.get("q", "").strip(), context.choice("show", Group)
    page = status_page(context.db, search=search, group=group, number=context.number("page") or 1, size=size)
    return page, {"q": search, "show": context.params.get("show", "")}


def schedule(context: RequestContext, name: str) -> Response:
    db, before = context.db, context.number("before")
    details = schedule_details(context.session, name)
    row, now = details.row, details.status.now
    runs = details.recent_runs[: plots.PLOTTED_RUNS]
    if before:
        runs = history.history(db, name, before_id=before, limit=plots.PLOTTED_RUNS).runs
    stored = row.stored
    timing = KeyValues.of(stored.timing) if stored.timing else NO_KEYS
    shared_job = [("job", stored.job)] if stored.job != name else []
    gaps_since = gaps.recent_start(db, name, now - _GAPS_REACH_SECONDS)
    return context.render(
        "schedule.html",
        row=row,
        problems=[
            *(problem for problem in details.status.problems if isinstance(problem, NoRunner)),
            *row.record.problems,
        ],
        what_next=what_next(row.stored, now),
        track_record=details.track_record,
        plot=plots.plot(runs),
        runs=runs[:_RUNS],
        before=before,
        older=runs[_RUNS - 1].id if len(runs) > _RUNS else None,
        definition=[*key_facts(timing), *shared_job, *key_facts(details.job_keys)],
        declared=KeyValues.of(stored.definition.timing) if stored.definition else NO_KEYS,
        events=list_events(db, EventFilter(schedule=name), limit=_EVENTS)[::-1],
        slots=known_slots(context.session, row.stored, _SLOTS),
        gaps=_newest_gaps(context, name, gaps_since),
        gaps_since=gaps_since,
        most_gaps=_GAPS,
    )


def _newest_gaps(context: RequestContext, name: str, since: Instant) -> list[Gap] | None:
    """None if the schedule is too broken to tell. Its page must still be shown."""
    try:
        return gaps.gaps(context.db, name, since)[::-1]
    except (Invalid, Unreadable):
        return None


def run(context: RequestContext, run_id: int) -> Response:
    details = history.run_details(context.db, run_id, context.number("attempt"))
    name, shown = details.run.schedule, details.shown
    return context.render(
        "run.html",
        run=details.run,
        schedule=get_schedule(context.db, name) if name else None,
        shown=shown,
        excerpt=excerpt(shown.output, 0, ended=shown.has_ended) if shown else None,
    )


def output(context: RequestContext, run_id: int) -> Response:
    """What a page that follows the run has yet to show."""
    attempt = history.attempt_output(context.db, run_id, context.number("attempt"))
    more = excerpt(attempt.output, context.number("offset") or 0, ended=attempt.has_ended)
    return JSONResponse(vars(more) | {"ended": attempt.has_ended})


def whole_output(context: RequestContext, run_id: int) -> Response:
    return PlainTextResponse(
        history.attempt_output(context.db, run_id, context.number("attempt")).output.since()
    )
