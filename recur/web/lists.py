"""The lists of runs and of events, filtered and paged."""

from collections.abc import Iterable
from math import inf
from typing import Generic, TypeVar

from starlette.responses import Response

from recur.errors import Invalid, NotFound
from recur.model.event import Level
from recur.model.run import RunState
from recur.model.schedule import AnySchedule
from recur.queries import find
from recur.queries.paging import PageRequest, events_page, runs_page
from recur.queries.selector import zone_of
from recur.web.context import RequestContext
from recur.web.pages import gaps_between

Choice = TypeVar("Choice", RunState, Level)

PAGE_SIZE = 50


def runs(context: RequestContext) -> Response:
    """Of one schedule from a given time, it lists the gaps too, since those may have no run."""
    form = _Filters(context, "state", RunState)
    if not (wanted := form.wanted):
        return form.render("runs.html")
    gaps = None
    if wanted.schedule and wanted.start is not None and not form.choice:
        gaps = gaps_between(context, wanted.schedule, wanted.start, wanted.end or inf)
    return form.render("runs.html", page=runs_page(context.db, wanted, form.choice), gaps=gaps)


def events(context: RequestContext) -> Response:
    form = _Filters(context, "level", Level)
    if not form.wanted:
        return form.render("events.html")
    return form.render("events.html", page=events_page(context.db, form.wanted, form.choice))


class _Filters(Generic[Choice]):
    """The form above a list. `wanted` is None if a field is at fault."""

    def __init__(self, context: RequestContext, name: str, choices: Iterable[Choice]) -> None:
        self._context, self._name = context, name
        self._choices: list[Choice] = list(choices)
        self._zone = zone_of(context.db, context.text("schedule"))
        self._schedule: AnySchedule | None = None
        self._error: Invalid | None = None
        self.choice: Choice | None = context.choice(name, self._choices) if context.text(name) else None
        self.wanted: PageRequest | None = None
        before, after = context.number("before"), context.number("after")
        try:
            self._schedule = self._named_schedule()
            self.wanted = PageRequest(
                schedule=self._schedule.name if self._schedule else None,
                start=context.moment("from", self._zone),
                end=context.moment("to", self._zone),
                before_id=before,
                after_id=after,
                size=PAGE_SIZE,
            )
        except Invalid as error:
            self._error = error

    def _named_schedule(self) -> AnySchedule | None:
        name = self._context.text("schedule")
        try:
            return find.schedule(self._context.db, name) if name else None
        except NotFound as error:
            raise Invalid(error.cause, error.fix, key="schedule") from None

    def render(self, template: str, **values: object) -> Response:
        return self._context.render(
            template,
            status_code=422 if self._error else 200,
            error=self._error,
            form={name: self._context.text(name) for name in ("schedule", self._name, "from", "to")},
            choice_name=self._name,
            choices=self._choices,
            schedule=self._schedule,
            zone=self._zone,
            **values,
        )
