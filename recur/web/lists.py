"""The lists of runs, of one-offs and of events, filtered and paged."""

from collections.abc import Iterable
from math import inf
from typing import Generic, TypeVar

from starlette.responses import Response

from recur.errors import Invalid, NotFound
from recur.model.event import Level
from recur.model.run import RunState
from recur.model.schedule import AnySchedule
from recur.queries import find
from recur.queries.paging import PageRequest, events_page, one_offs_page, pending_one_offs, runs_page
from recur.queries.selector import EVERY_SCHEDULE, Selector, owner_named, zone_of
from recur.web.context import RequestContext
from recur.web.pages import gaps_between
from recur.web.search import read_selector

Choice = TypeVar("Choice", RunState, Level)

PAGE_SIZE = 50
MOST_PENDING = 10


def runs(context: RequestContext) -> Response:
    """Of one schedule from a given time, it lists the gaps too, since those may have no run."""
    form = _Filters(context, "state", RunState)
    if not (wanted := form.wanted):
        return form.render("runs.html")
    gaps = None
    if form.schedule and wanted.start is not None and not form.choice:
        gaps = gaps_between(context, form.schedule.name, wanted.start, wanted.end or inf)
    return form.render("runs.html", page=runs_page(context.db, wanted, form.selector, form.choice), gaps=gaps)


def one_offs(context: RequestContext) -> Response:
    """The newest page begins with the pending ones that are due first."""
    form = _Filters(context, "state", RunState)
    if not (wanted := form.wanted):
        return form.render("one_offs.html")
    page = one_offs_page(context.db, wanted, form.selector, form.choice)
    is_narrowed = page.has_newer or wanted.start or wanted.end or form.choice not in (None, RunState.PENDING)
    pending = [] if is_narrowed else pending_one_offs(context.db, form.selector, MOST_PENDING + 1)
    return form.render(
        "one_offs.html", page=page, pending=pending[:MOST_PENDING], has_more=len(pending) > MOST_PENDING
    )


def events(context: RequestContext) -> Response:
    form = _Filters(context, "level", Level)
    if not form.wanted:
        return form.render("events.html")
    return form.render("events.html", page=events_page(context.db, form.wanted, form.selector, form.choice))


class _Filters(Generic[Choice]):
    """The form above a list. `wanted` is None if a field is at fault."""

    def __init__(self, context: RequestContext, name: str, choices: Iterable[Choice]) -> None:
        self._context, self._name = context, name
        self._choices: list[Choice] = list(choices)
        self._zone = zone_of(context.db, context.text("schedule"))
        self.selector = EVERY_SCHEDULE
        self.schedule: AnySchedule | None = None  # if just one is named
        self._error: Invalid | None = None
        self.choice: Choice | None = context.choice(name, self._choices) if context.text(name) else None
        self.wanted: PageRequest | None = None
        before, after = context.number("before"), context.number("after")
        try:
            self.selector = self._read_selector()
            self.schedule = find.schedule_if_any(context.db, only) if (only := self.selector.name) else None
            self.wanted = PageRequest(
                start=context.moment("from", self._zone),
                end=context.moment("to", self._zone),
                before_id=before,
                after_id=after,
                size=PAGE_SIZE,
            )
        except Invalid as error:
            self._error = error

    def _read_selector(self) -> Selector:
        try:
            selector = read_selector(self._context.text("schedule"))
            for word in selector.patterns:
                if Selector((word,)).is_plain:
                    owner_named(self._context.db, word)  # it refuses a name that is unknown
            return selector
        except (Invalid, NotFound) as error:
            raise Invalid(error.cause, error.fix, key="schedule") from None

    def render(self, template: str, **values: object) -> Response:
        return self._context.render(
            template,
            status_code=422 if self._error else 200,
            error=self._error,
            form={name: self._context.text(name) for name in ("schedule", self._name, "from", "to")},
            choice_name=self._name,
            choices=self._choices,
            schedule=self.schedule,
            zone=self._zone,
            **values,
        )
