"""The form that changes a schedule's timing: first a preview, then the change that was previewed."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response

from recur.errors import RecurError
from recur.model.declared import TIMING_KINDS
from recur.model.recorded import Schedule
from recur.ops.reports.activity import known_slots
from recur.ops.reschedule import reschedule
from recur.ops.shared import find
from recur.rules.merge import CADENCE_KEYS
from recur.timing.phrases import short_time
from recur.web import phrases
from recur.web.rendering import url
from recur.web.visit import Notice, Visit

_KEYS = (*CADENCE_KEYS, "timezone", "start", "until")
_PREVIEWED_SLOTS = 5


def show(visit: Visit, name: str) -> Response:
    schedule = find.schedule(visit.db, name)
    return _form(visit, schedule, fields_of(schedule) | {"version": str(schedule.version)})


def submit(visit: Visit, name: str) -> Response:
    schedule, form = find.schedule(visit.db, name), visit.given
    reset, rebase = "reset" in form, "rebase" in form
    flags = {} if reset else changed_flags(fields_of(schedule), form)
    asked = json.dumps([flags, reset, rebase])
    # A form edited since its preview gets another preview.
    applies = "apply" in form and form.get("previewed") == asked
    try:
        reply = reschedule(
            visit.session,
            name,
            flags,
            reset=reset,
            rebase=rebase,
            dry_run=not applies,
            if_version=visit.number("version"),
        )
    except RecurError as error:
        return _form(visit, schedule, form, error=error, status=422)
    if applies:
        return visit.redirect(url("", "schedules", name), Notice(reply.message))
    slots = known_slots(visit.session, reply.schedules[0], _PREVIEWED_SLOTS)
    return _form(visit, schedule, form, preview=reply, slots=slots, previewed=asked)


def fields_of(schedule: Schedule) -> dict[str, str]:
    timing = schedule.timing | {"timezone": schedule.zone}
    timing["at"] = list(map(short_time, timing.get("at", ())))
    kind = next((kind for kind in TIMING_KINDS if kind in timing), "every")
    fields = {key: phrases.value(timing.get(key, "")) for key in _KEYS}
    return fields | {"kind": kind, "rule": timing.get(kind, "")}


def changed_flags(before: Mapping[str, str], form: Mapping[str, str]) -> dict[str, str]:
    """The flags that one would give `recur reschedule` to get from these fields to the form's."""
    after = {key: form.get(key, value).strip() for key, value in before.items()}
    flags = {key: after[key] or "none" for key in _KEYS if after[key] != before[key]}
    if (after["kind"], after["rule"]) != (before["kind"], before["rule"]):
        flags[after["kind"]] = after["rule"]
    return flags


def _form(visit: Visit, schedule: Schedule, form: Mapping[str, str], **context: Any) -> Response:
    context = {"error": None, "preview": None} | context
    return visit.render("reschedule.html", schedule=schedule, form=form, **context)
