"""The form that changes a schedule's timing: first a preview, then the change that was previewed."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

from recur.actions.reschedule import reschedule
from recur.config.display import value_text
from recur.errors import RecurError
from recur.model.keys import Group, names_in
from recur.model.schedule import AnySchedule
from recur.model.timing import TIMING_KEYS, TIMING_KINDS, Timing
from recur.queries import find
from recur.queries.upcoming import known_slots
from recur.render.replies import describe_result
from recur.web.context import Notice, RequestContext
from recur.web.templating import url

_KEYS = (*names_in(TIMING_KEYS, Group.CADENCE, Group.PHASE), "until")  # the form has a field for each
_PREVIEWED_SLOTS = 5


def show(context: RequestContext, name: str) -> Response:
    schedule = find.schedule(context.db, name)
    return _form(context, schedule, fields_of(schedule) | {"version": str(schedule.version)})


def submit(context: RequestContext, name: str) -> Response:
    schedule, form = find.schedule(context.db, name), context.params
    reset, rebase = "reset" in form, "rebase" in form
    flags = {} if reset else changed_flags(fields_of(schedule), form)
    asked = json.dumps([flags, reset, rebase])
    # A form edited since its preview gets another preview.
    applies = "apply" in form and form.get("previewed") == asked
    try:
        result = reschedule(
            context.session,
            name,
            flags,
            reset=reset,
            rebase=rebase,
            dry_run=not applies,
            if_version=context.number("version"),
        )
    except RecurError as error:
        return _form(context, schedule, form, error=error, status_code=422)
    if applies:
        return context.redirect(
            url("", "schedules", name), Notice(text=describe_result(context.session, result))
        )
    slots = known_slots(context.session, result.new, _PREVIEWED_SLOTS)
    return _form(
        context,
        schedule,
        form,
        preview=result,
        message=describe_result(context.session, result),
        slots=slots,
        previewed=asked,
    )


def fields_of(schedule: AnySchedule) -> dict[str, str]:
    timing = schedule.timing or Timing(every="day")
    fields = {key: value_text(key, value) if (value := getattr(timing, key)) else "" for key in _KEYS}
    return fields | {"kind": timing.kind, "rule": getattr(timing, timing.kind)}


def changed_flags(before: Mapping[str, str], form: Mapping[str, str]) -> dict[str, str]:
    """The flags that one would give `recur reschedule` to get from these fields to the form's."""
    after = {key: form.get(key, value).strip() for key, value in before.items()}
    flags = {key: after[key] or "none" for key in _KEYS if after[key] != before[key]}
    if (after["kind"], after["rule"]) != (before["kind"], before["rule"]):
        flags[after["kind"]] = after["rule"]
    return flags


def _form(context: RequestContext, schedule: AnySchedule, form: Mapping[str, str], **values: Any) -> Response:
    values = {"error": None, "preview": None} | values
    return context.render("reschedule.html", schedule=schedule, form=form, kinds=TIMING_KINDS, **values)
