"""The file's JSON Schema, with which editors complete and check it."""

from recur.config import keys
from recur.config.keys import FORMS, Field, Fields, Schema
from recur.model.codec import Json
from recur.model.job import Retry
from recur.model.keys import Syntax
from recur.model.timing import TIMING_KINDS
from recur.units import format_duration, format_size


def json_schema() -> Schema:
    kinds: list[Json] = [{"required": [kind]} for kind in TIMING_KINDS]
    follower: Json = {"required": ["after"], "not": {"anyOf": kinds}}
    return _mapping(keys.FILE_FIELDS) | {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "recur schedules",
        "type": ["object", "null"],
        "patternProperties": {"^x-": {"description": "Ignored by recur: a place for anchors."}},
        "$defs": {
            "ScheduleKeys": _mapping(keys.SCHEDULE_FIELDS) | {"oneOf": [*kinds, follower]},
            "JobKeys": _mapping(keys.JOB_FIELDS),
            "DefaultKeys": _mapping(keys.DEFAULT_FIELDS),
            "CalendarKeys": _mapping(keys.CALENDAR_FIELDS),
            "RetryKeys": _mapping(keys.RETRY_FIELDS) | {"required": ["times"]},
            "LimitKeys": _mapping(keys.LIMIT_FIELDS),
            "QueueKeys": _mapping(keys.QUEUE_FIELDS) | {"required": ["limit"]},
            "HookKeys": _mapping(keys.HOOK_FIELDS),
            "ConditionKeys": _mapping(keys.CONDITION_FIELDS),
            "CommandTarget": _mapping(keys.TARGET_FIELDS) | {"required": ["command"]},
        },
    }


def _mapping(fields: Fields) -> Schema:
    properties: Schema = {name: _property(field) for name, field in fields.items()}
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _property(field: Field) -> Schema:
    schema = field.form.schema
    if field.unsettable:
        schema = {"anyOf": [schema, {"enum": ["none", "None", "NONE", None]}]}
    default = written_default(field)
    if default is None:
        return schema | {"description": field.doc}
    return schema | {"description": f"{field.doc} Default: {default}.", "default": default}


def written_default(field: Field) -> str | float | None:
    """As a user would write it. None if there is none, or if the doc gives one that depends on the file."""
    default = field.default.times if isinstance(field.default, Retry) else field.default
    if "Default:" in field.doc or not isinstance(default, str | int | float):
        return None
    if isinstance(default, str):
        return str(default)
    if field.form in (FORMS[Syntax.DURATION], FORMS[Syntax.PERIOD]):
        return format_duration(default)
    return format_size(int(default)) if field.form is FORMS[Syntax.SIZE] else default
