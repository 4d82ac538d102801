"""The pages of all schedules, of one, of one slot and of one run."""

from contextlib import suppress
from math import inf

from msgspec import Struct
from starlette.responses import Response

from recur.config.display import key_facts
from recur.errors import Invalid, Unreadable
from recur.model.keys import NO_KEYS, KeyValues
from recur.model.problem import FrozenRunner, Late, NoRunner
from recur.model.timing import Instant, Seconds
from recur.queries import find, gaps, history
from recur.queries.details import schedule_details
from recur.queries.events import EventFilter, list_events
from recur.queries.explain import Explanation, explain
from recur.queries.gaps import Gap
from recur.queries.health import wait_reasons
from recur.queries.records import RunRecord
from recur.queries.selector import EVERY_SCHEDULE
from recur.queries.status import StatusGroup, StatusPage, status_page
from recur.queries.timeline import Window, activity_of
from recur.queries.upcoming import known_slots
from recur.render.explain import ExplanationText
from recur.rules.starts import start_of
from recur.units import DAY, HOUR
from recur.web import plots
from recur.web.context import RequestContext
from recur.web.output import excerpt
from recur.web.pipeline import MOST_STEPS, pipeline_of
from recur.web.search import read_search
from recur.web.timeline import Chart


class Span(Struct, frozen=True):
    words: str
    reach: Seconds


ROWS, LANES = 50, 30
_RUNS, _EVENTS, _SLOTS = 10, 8, 5
_GAPS_REACH_SECONDS = 30 * DAY
_SPANS = {"day": Span("day", DAY), "6h": Span("6 hours", 6 * HOUR), "hour": Span("hour", HOUR)}


def overview(context: RequestContext) -> Response:
    page, query, error = _status_page(context, ROWS)
    rows = page.status.schedules
    first_pending = {row.schedule.name: row.pending[0] for row in rows if row.pending}
    reasons = wait_reasons(context.db, list(first_pending.values()))
    return context.render(
        "overview.html",
        page=page,
        query=query,
        error=error,
        waits={name: reasons[run.id] for name, run in first_pending.items()},
        # On SQLite, a runner that hangs shows only by the slots that it leaves.
        is_stuck=any(isinstance(problem, Late) for row in rows for problem in row.problems),
    )


def timeline(context: RequestContext) -> Response:
    span = _SPANS[context.choice("span", _SPANS)]
    page, query, error = _status_page(context, LANES)
    activity = activity_of(context.session, page.status.schedules, Window(page.status.now, span.reach))
    query["span"] = context.params.get("span", "")
    return context.render(
        "timeline.html", page=page, query=query, error=error, spans=_SPANS, chart=Chart(activity)
    )


def _status_page(context: RequestContext, size: int) -> tuple[StatusPage, dict[str, str], Invalid | None]:
    """With the part of the query that links keep. A search that is at fault is not applied."""
    typed, group, number = context.text("q"), context.choice("show", StatusGroup), context.number("page") or 1
    try:
        (search, selector), error = read_search(typed), None
    except Invalid as fault:
        search, selector, error = "", EVERY_SCHEDULE, fault
    page = status_page(context.db, search=search, selector=selector, group=group, number=number, size=size)
    return page, {"q": typed, "show": context.params.get("show", "")}, error


def schedule(context: RequestContext, name: str) -> Response:
    db = context.db
    details = schedule_details(context.session, name, most_steps=MOST_STEPS)
    row, stored = details.row, details.row.schedule
    timing = KeyValues.of(stored.timing) if stored.timing else NO_KEYS
    shared_job = [("job", stored.job)] if stored.job != name else []
    gaps_since = gaps.recent_start(db, name, details.status.now - _GAPS_REACH_SECONDS)
    return context.render(
        "schedule.html",
        row=row,
        schedule=details.record,
        problems=[
            *(problem for problem in details.status.problems if isinstance(problem, NoRunner | FrozenRunner)),
            *row.problems,
        ],
        pipeline=pipeline_of(context, name, details.graph) if details.graph else None,
        track_record=details.track_record,
        plots=plots.plots(details.recent_runs),
        runs=details.recent_runs[:_RUNS],
        definition=[*key_facts(timing), *shared_job, *key_facts(details.job_keys)],
        declared=KeyValues.of(stored.definition.timing) if stored.definition else NO_KEYS,
        events=list_events(db, EventFilter(schedule=name), limit=_EVENTS)[::-1],
        starts=[
            start_of(stored, slot, now=details.status.now)
            for slot in known_slots(context.session, stored, _SLOTS)
        ],
        gaps=gaps_between(context, name, gaps_since),
        gaps_since=gaps_since,
        is_catching_up=bool(gaps.catching_up(db, name)),
    )


def gaps_between(context: RequestContext, name: str, start: Instant, end: Instant = inf) -> list[Gap] | None:
    """Newest first. None if the schedule is too broken to tell; its pages must still be shown."""
    try:
        found = [gap for gap in gaps.gaps(context.db, name, start) if gap.first < end]
    except (Invalid, Unreadable):
        return None
    return sorted(found, key=lambda gap: gap.first)[::-1]


def why(context: RequestContext, name: str) -> Response:
    """The answer of `recur why`, and the rest of the gap that the slot is in."""
    db, asked = context.db, context.text("at")
    with db.reading():
        stored = find.schedule(db, name)
        try:
            explanation = explain(db, name, context.moment("at", stored.zone))
        except Invalid as error:
            return context.render("why.html", schedule=stored, asked=asked, error=error, status_code=422)
        outcome = explanation.outcome
        slot = outcome.slot if outcome.repair else None
        around = None if slot is None else gaps_between(context, name, slot, slot + 1)
    return context.render(
        "why.html",
        schedule=stored,
        asked=asked,
        error=None,
        outcome=outcome,
        next_slot=explanation.next_slot,
        text=ExplanationText(explanation),
        gaps=[gap for gap in around or () if gap.repair != outcome.repair],
    )


def run(context: RequestContext, run_id: int) -> Response:
    db = context.db
    with db.reading():
        details = history.run_details(db, run_id, context.number("attempt"))
        record, shown = details.run, details.shown
        stored = find.schedule_if_any(db, record.schedule) if record.schedule else None
        explanation = _explanation_of(context, record) if stored else None
    return context.render(
        "run.html",
        run=record,
        schedule=stored,
        why=explanation and ExplanationText(explanation),
        repair=explanation and explanation.outcome.repair,
        shown=shown,
        excerpt=excerpt(shown.output, 0, ended=shown.has_ended) if shown else None,
    )


def _explanation_of(context: RequestContext, run: RunRecord) -> Explanation | None:
    """None unless it is the run that `recur why` gives for its slot. A triggered one is not."""
    with suppress(Invalid, Unreadable):
        explanation = explain(context.db, run.name, run.slot.timestamp())
        if explanation.outcome.run and explanation.outcome.run.id == run.id:
            return explanation
    return None
