"""Validates one mapping of the file against its shape, keeping whatever in it is right."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from recur.config import parts, shapes
from recur.config.report import Place, Report
from recur.config.tree import Entries, find
from recur.errors import Invalid, nearest
from recur.model.declared import Keys

# What other schedulers, and habit, call our keys.
_KNOWN_ELSEWHERE = {
    **dict.fromkeys(("schedule", "crontab"), "cron"),
    **dict.fromkeys(("cmd", "run", "script", "exec"), "command"),
    **dict.fromkeys(("tz", "zone"), "timezone"),
    **dict.fromkeys(("dir", "workdir", "directory", "working_directory"), "cwd"),
    **dict.fromkeys(("function", "func"), "call"),
    "environment": "env",
    "interval": "every",
    "time": "at",
    "retries": "retry",
}


@dataclass(slots=True)
class Entry:
    path: str
    line: int
    node: Any
    keys: Keys
    faulty: frozenset[str] = frozenset()  # keys that were meant, and have been reported as wrong

    def place(self, *steps: str | int) -> Place:
        return self.path, find(self.node, self.line, *steps)[1]

    def has(self, key: str) -> bool:
        return key in self.keys or key in self.faulty


def read_entry(shape: type, node: Any, place: Place, report: Report) -> Entry:
    validate, known = _validator(shape)
    entry = Entry(*place, node, {})
    try:
        written: Keys = parts.mapping(node)
        if not written.keys() <= known:
            written = parts.fold_keys(node)
    except Invalid as error:
        report.error(place, error.cause, error.fix)
        entry.faulty = known
        return entry
    if shape is shapes.FileKeys or shape is shapes.IncludedKeys:
        written = {key: value for key, value in written.items() if not key.startswith("x_")}
    try:
        entry.keys = validate(written)
    except ValidationError as failure:
        errors = failure.errors(include_url=False)
        entry.faulty = frozenset(_report(error, entry, known, report) for error in errors)
        wrong = {error["loc"][0] for error in errors}
        entry.keys = validate({key: value for key, value in written.items() if key not in wrong})
    return entry


@cache
def _validator(shape: Any) -> tuple[Any, frozenset[str]]:
    return TypeAdapter(shape).validator.validate_python, frozenset(shape.__annotations__)


def _report(error: ErrorDetails, entry: Entry, known: frozenset[str], report: Report) -> str:
    """Returns the key that the error is about."""
    steps = error["loc"]
    key = str(steps[0])
    place = entry.place(*steps)
    if error["type"] == "extra_forbidden":
        if len(steps) == 1:
            return _report_unknown(key, error["input"], known, place, report)
        nested = shapes.RetryKeys if key == "retry" else shapes.HookKeys
        if key == "retry" or nearest(str(steps[1]), nested.__annotations__):
            _report_unknown(str(steps[1]), error["input"], frozenset(nested.__annotations__), place, report)
        else:
            report.error(place, f"{key}: YAML took the command for a mapping", "put it all in single quotes")
    elif isinstance(rejected := error.get("ctx", {}).get("error"), shapes.Rejected):
        report.error(place, f"{key}: {rejected.cause}", rejected.fix)
    else:
        report.error(place, f"{key}: `{steps[-1]}` is missing", "add it")
    return key


def _report_unknown(key: str, value: Any, known: frozenset[str], place: Place, report: Report) -> str:
    meant = _KNOWN_ELSEWHERE.get(key)
    if meant not in known:
        meant = nearest(key, known)
    if key in shapes.FileKeys.__annotations__:
        inside = "schedules" not in known
        fix = "it belongs at the top level, not indented" if inside else "move it to the main file"
        report.error(place, f"`{key}` can't be set {'here' if inside else 'in an included file'}", fix)
    elif key in shapes.ScheduleKeys.__annotations__ and "times" not in known:
        report.error(place, f"`{key}` can't be set here", "indent it under a schedule's name, in `schedules`")
    elif value == "" and not (meant and key.isalpha()):
        # In {ping: https://host/a,b}, `b` becomes a key. It may be part of a secret, so it is not named.
        report.error(
            place,
            "an unknown key with no value",
            "put a space after each colon; in { }, quote a value with a comma",
        )
    elif meant:
        report.error(place, f"unknown key {key!r}", f"did you mean {meant}?")
        return meant
    elif isinstance(value, Entries):
        report.error(
            place, f"unknown key {key!r}", "if it names a schedule, indent it one step under `schedules`"
        )
    else:
        report.error(place, f"unknown key {key!r}", f"remove it, or use one of: {', '.join(sorted(known))}")
    return key
