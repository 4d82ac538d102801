"""Reads one mapping of the file, keeping what is right in it and reporting the rest by line."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from recur.config.keys import FILE_FIELDS, SCHEDULE_FIELDS, Context, Fields, meant_key, unknown_key
from recur.config.nodes import MAX_ERRORS, Entries, Node, Step, line_of
from recur.config.targets import mask_urls
from recur.config.values import InvalidParts, fold_keys, read_mapping
from recur.errors import Diagnostic, Invalid, InvalidFile

Place = tuple[str, int]
_MAX_MESSAGE_CHARACTERS = 400


class Report:
    """A load's errors and warnings, to be shown together and with no secret in them."""

    def __init__(self) -> None:
        self.errors: set[Diagnostic] = set()
        self.warnings: set[Diagnostic] = set()
        self.machine_warnings: set[Diagnostic] = set()  # those of them that another machine may not get
        self._misread: set[Place] = set()

    def error(self, place: Place, cause: str, fix: str) -> None:
        if place in self._misread:
            return
        self.errors.add(diagnostic(place, cause, fix))
        if len(self.errors) >= MAX_ERRORS:
            raise self.stop((place[0], 0), f"stopped after {MAX_ERRORS} errors", "fix these and try again")

    def misread(self, place: Place, cause: str, fix: str) -> None:
        """YAML misread this line, so later errors about it are dropped."""
        self.error(place, cause, fix)
        self._misread.add(place)

    def warn(self, place: Place, cause: str, fix: str) -> None:
        self.warnings.add(diagnostic(place, cause, fix))

    def warn_of_machine(self, place: Place, cause: str, fix: str) -> None:
        self.warn(place, cause, fix)
        self.machine_warnings.add(diagnostic(place, cause, fix))

    def stop(self, place: Place, cause: str, fix: str) -> InvalidFile:
        """What to raise when reading can't go on."""
        return InvalidFile({*self.errors, diagnostic(place, cause, fix)})


def diagnostic(place: Place, cause: str, fix: str) -> Diagnostic:
    return Diagnostic(*place, _presentable(cause), _presentable(fix))


def _presentable(message: str) -> str:
    message = mask_urls(message)
    half = _MAX_MESSAGE_CHARACTERS // 2
    return message if len(message) <= _MAX_MESSAGE_CHARACTERS else f"{message[:half]}…{message[-half:]}"


@dataclass(slots=True)
class Entry:
    path: str
    line: int
    node: Node
    values: dict[str, object] = field(default_factory=dict)
    faulty: set[str] = field(default_factory=set)  # keys that were meant, and have been reported as wrong

    def place(self, *steps: Step) -> Place:
        return self.path, line_of(self.node, self.line, *steps)

    def has(self, key: str) -> bool:
        return key in self.values or key in self.faulty

    def only(self, keys: Mapping[str, object]) -> dict[str, object]:
        return {key: value for key, value in self.values.items() if key in keys}

    def text(self, key: str) -> str | None:
        value = self.values.get(key)
        return value if isinstance(value, str) else None

    def written(self, key: str) -> str:
        """The key's text, before it was read."""
        return str(fold_keys(read_mapping(self.node)).get(key, ""))

    def section(self, key: str) -> Entries:
        return read_mapping(self.values.get(key))


def read_entry(fields: Fields, node: Node, place: Place, context: Context, report: Report) -> Entry:
    entry = Entry(*place, node)
    try:
        entries = read_mapping(node)
        written = entries if entries.keys() <= fields.keys() else fold_keys(entries)
    except Invalid as error:
        report.error(place, error.cause, error.fix)
        entry.faulty.update(fields)
        return entry
    for key, value in written.items():
        if key in fields:
            try:
                entry.values[key] = fields[key].read(context, value)
            except Invalid as error:
                entry.faulty.add(key)
                _report_value(error, entry, report, key)
        elif not (key.startswith("x_") and _is_top_level(fields)):
            _report_key(key, value, fields, entry, report)
    return entry


def _is_top_level(fields: Fields) -> bool:
    return "schedules" in fields


def _report_value(error: Invalid, entry: Entry, report: Report, key: str, *steps: Step) -> None:
    if isinstance(error, InvalidParts):
        for step, part in error.parts.items():
            _report_value(part, entry, report, key, *steps, step)
    else:
        report.error(entry.place(key, *steps), f"{key}: {error.cause}", error.fix)


def _report_key(key: str, value: object, fields: Fields, entry: Entry, report: Report) -> None:
    meant = key
    if key in FILE_FIELDS and _is_top_level(fields):
        error = Invalid(f"`{key}` can't be set in an included file", "move it to the main file")
    elif key in FILE_FIELDS:
        error = Invalid(f"`{key}` can't be set here", "it belongs at the top level, not indented")
    elif key in SCHEDULE_FIELDS:
        error = Invalid(f"`{key}` can't be set here", "indent it under a schedule's name, in `schedules`")
    else:
        error, meant = unknown_key(key, value, fields), meant_key(key, fields) or key
    entry.faulty.add(meant)
    report.error(entry.place(key), error.cause, error.fix)
