"""The forms that reschedule and backfill: first a preview, and then only the change that it showed."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any, Protocol

from msgspec import Struct
from starlette.responses import Response

from recur.actions import selected
from recur.actions.backfill import Backfilled
from recur.actions.common import Result
from recur.actions.reschedule import Rescheduled
from recur.config.display import value_text
from recur.errors import Invalid, RecurError
from recur.model.keys import Group, names_in
from recur.model.schedule import AnySchedule
from recur.model.timing import TIMING_KEYS, TIMING_KINDS, Instant, Slot, Timing
from recur.queries import find
from recur.queries.selector import Selector
from recur.queries.upcoming import known_slots
from recur.render.replies import describe_result
from recur.session import Session
from recur.structs import replace
from recur.web.context import RequestContext
from recur.web.links import url
from recur.web.notices import Notice

_KEYS = (*names_in(TIMING_KEYS, Group.CADENCE, Group.PHASE), "until")  # the form has a field for each
_COMING_SLOTS = 5
_BACKFILLED_SLOTS = 10


class _Action(Protocol):
    def __call__(self, session: Session, one: Selector, *, dry_run: bool) -> Sequence[Result]: ...


class Preview(Struct, frozen=True, kw_only=True):
    result: Result
    slots: list[Slot]
    more_slots: int = 0
    digest: str = ""  # of all that it promises; empty if there is nothing to apply


class _NotAsPreviewed(Exception):
    pass


def reschedule_form(context: RequestContext, name: str) -> Response:
    schedule = find.schedule(context.db, name)
    return _form(context, "reschedule.html", schedule, fields_of(schedule))


def submit_reschedule(context: RequestContext, name: str) -> Response:
    schedule, form = find.schedule(context.db, name), context.params
    fields, reset, rebase = fields_of(schedule), "reset" in form, "rebase" in form

    def action(session: Session, one: Selector, *, dry_run: bool) -> Sequence[Result]:
        flags, version = {} if reset else changed_flags(fields, form), context.number("version")
        return selected.reschedule(
            session, one, flags, reset=reset, rebase=rebase, dry_run=dry_run, if_version=version
        )

    return _submit(context, "reschedule.html", schedule, {**fields, **form}, action)


def backfill_form(context: RequestContext, name: str) -> Response:
    return _form(context, "backfill.html", find.schedule(context.db, name), context.params)


def submit_backfill(context: RequestContext, name: str) -> Response:
    schedule, force = find.schedule(context.db, name), "force" in context.params

    def bound(field: str) -> Instant:
        if (time := context.moment(field, schedule.zone)) is None:
            raise Invalid("no time was given", "write it like 2027-03-10 09:00, 2h or now", key=field)
        return time

    def action(session: Session, one: Selector, *, dry_run: bool) -> Sequence[Result]:
        start, end, version = bound("from"), bound("to"), context.number("version")
        return selected.backfill(session, one, start, end, force=force, dry_run=dry_run, if_version=version)

    return _submit(context, "backfill.html", schedule, context.params, action)


def _submit(
    context: RequestContext, template: str, schedule: AnySchedule, form: Mapping[str, str], action: _Action
) -> Response:
    session, previewed = context.session, "apply" in form and form.get("previewed")
    one = Selector((schedule.name,))

    def confirm(results: Sequence[Result]) -> None:
        if [_preview_of(session, result).digest for result in results] != [previewed]:
            raise _NotAsPreviewed

    def apply() -> Notice:
        [result] = action(replace(session, confirm=confirm), one, dry_run=False)
        return context.notice_of(result)

    try:
        if previewed:
            with suppress(_NotAsPreviewed):
                return context.redirect(url("", "schedules", schedule.name), context.act_once(apply))
        [plan] = action(session, one, dry_run=True)
        preview = _preview_of(session, plan)
    except RecurError as error:
        field = error.key if isinstance(error, Invalid) else None
        field = "rule" if field in TIMING_KINDS else field
        return _form(context, template, schedule, form, error=error, at_fault=field, status_code=422)
    message = describe_result(session, preview.result)
    return _form(context, template, schedule, form, preview=preview, message=message, differs=bool(previewed))


def _preview_of(session: Session, result: Result) -> Preview:
    match result:
        case Rescheduled(new=new):
            slots = known_slots(session, new, _COMING_SLOTS)
            promised = new.overrides, new.next_run, slots, result.move, result.effects, result.kept_skip
            return Preview(result=result, slots=slots, digest=_digest(promised))
        case Backfilled():
            slots = [run.slot for run in result.runs]
            return Preview(
                result=result,
                slots=slots[:_BACKFILLED_SLOTS],
                more_slots=len(slots[_BACKFILLED_SLOTS:]),
                digest=_digest((slots, result.stood_for_by)),
            )
    return Preview(result=result, slots=[])


def _digest(promised: object) -> str:
    return sha256(repr(promised).encode()).hexdigest()


def fields_of(schedule: AnySchedule) -> dict[str, str]:
    timing = schedule.timing or Timing(every="day")
    fields = {key: value_text(key, value) if (value := getattr(timing, key)) else "" for key in _KEYS}
    return fields | {"kind": timing.kind, "rule": getattr(timing, timing.kind)}


def changed_flags(before: Mapping[str, str], form: Mapping[str, str]) -> dict[str, str]:
    """The flags that one would give `recur reschedule` to get from these fields to the form's."""
    after = {key: form.get(key, value).strip() for key, value in before.items()}
    for key, example in (("rule", "day, 15m or 0 3 * * *"), ("timezone", "UTC or Europe/Rome")):
        if before[key] and not after[key]:
            raise Invalid("it can't be left empty", f"write it like {example}", key=key)
    flags = {key: after[key] or "none" for key in _KEYS if after[key] != before[key]}
    if (after["kind"], after["rule"]) != (before["kind"], before["rule"]):
        flags[after["kind"]] = after["rule"]
    return flags


def _form(
    context: RequestContext, template: str, schedule: AnySchedule, form: Mapping[str, str], **values: Any
) -> Response:
    values = {"error": None, "at_fault": None, "preview": None} | values
    return context.render(template, schedule=schedule, form=form, kinds=TIMING_KINDS, **values)
