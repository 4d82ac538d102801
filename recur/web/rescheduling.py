"""The form that changes a schedule's timing: first a preview, then the change that was previewed."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

from recur.errors import RecurError
from recur.model.declared import TIMING_KINDS
from recur.model.recorded import Schedule
from recur.ops.reschedule import reschedule
from recur.ops.shared import find
from recur.queries.upcoming import known_slots
from recur.render.keys import value_text
from recur.rules.merge import CADENCE_KEYS
from recur.web.context import Notice, RequestContext
from recur.web.templating import url

_KEYS = (*CADENCE_KEYS, "timezone", "start", "until")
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
        reply = reschedule(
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
        return context.redirect(url("", "schedules", name), Notice(text=reply.message))
    slots = known_slots(context.session, reply.schedules[0], _PREVIEWED_SLOTS)
    return _form(context, schedule, form, preview=reply, slots=slots, previewed=asked)


def fields_of(schedule: Schedule) -> dict[str, str]:
    timing = schedule.timing | {"timezone": schedule.zone}
    kind = next((kind for kind in TIMING_KINDS if kind in timing), "every")
    fields = {key: value_text(key, timing.get(key, "")) for key in _KEYS}
    return fields | {"kind": kind, "rule": timing.get(kind, "")}


def changed_flags(before: Mapping[str, str], form: Mapping[str, str]) -> dict[str, str]:
    """The flags that one would give `recur reschedule` to get from these fields to the form's."""
    after = {key: form.get(key, value).strip() for key, value in before.items()}
    flags = {key: after[key] or "none" for key in _KEYS if after[key] != before[key]}
    if (after["kind"], after["rule"]) != (before["kind"], before["rule"]):
        flags[after["kind"]] = after["rule"]
    return flags


def _form(context: RequestContext, schedule: Schedule, form: Mapping[str, str], **values: Any) -> Response:
    values = {"error": None, "preview": None} | values
    return context.render("reschedule.html", schedule=schedule, form=form, **values)
