"""How each key is written: one `Form` for each `Syntax`, and the keys that each part of the file takes.

The keys of a schedule all come from the table in `recur.model`. Forms both read values and describe them
in the JSON Schema.
"""

from collections.abc import Callable, Mapping
from difflib import get_close_matches
from enum import StrEnum
from functools import partial

import msgspec
from msgspec import Struct

from recur.config import values
from recur.config.dialects import read_own
from recur.config.labels import read_labels
from recur.config.nodes import Entries, Quoted
from recur.config.sources import absolute
from recur.config.targets import check_ping, check_target
from recur.config.values import read_list, read_trimmed
from recur.errors import Invalid, nearest
from recur.model.codec import Json
from recur.model.definition import KEYS, Settings
from recur.model.job import JOB_KEYS, CommandTarget, Condition, Hook, Retry, Target
from recur.model.keys import Key, Syntax, choices_of
from recur.model.limits import IoPriority, Limits
from recur.model.timing import Calendar
from recur.timing import cadence, moments
from recur.timing.blackout import read_blackout
from recur.timing.calendar import merge_calendars, read_exclusion, read_holidays
from recur.timing.cron import read_cron
from recur.timing.days import WEEKDAYS
from recur.timing.rrule import is_rule, read_rule
from recur.timing.wallclock import read_zone

Schema = dict[str, Json]

MAX_TIMING_ITEMS = 1440

_MOST_KEYS_LISTED = 10


class Context:
    """What a value can refer to: the folder of its file, and the named calendars."""

    def __init__(self, folder: str = "/", calendars: Mapping[str, Calendar] = {}) -> None:
        self._folder = folder
        self._calendars = calendars
        self._exclusions: dict[tuple[str, ...], Calendar | None] = {}

    def read_path(self, value: object) -> str:
        return absolute(read_trimmed(value), self._folder)

    def read_paths(self, value: object) -> tuple[str, ...]:
        return read_list(self.read_path, value)

    def read_program(self, value: object) -> str:
        """With no slash, it is a name to look for on PATH."""
        program = read_trimmed(value)
        return self.read_path(program) if "/" in program else program

    def read_exclusions(self, value: object) -> Calendar | None:
        words = exclusion_words(value)
        if words not in self._exclusions:
            calendar = merge_calendars([self._calendars.get(word) or self._read_days(word) for word in words])
            self._exclusions[words] = None if calendar == Calendar() else calendar
        return self._exclusions[words]

    def _read_days(self, word: str) -> Calendar:
        try:
            return read_exclusion(word)
        except Invalid:
            if not word[0].isalpha() or " " in word:
                raise
        known = [*self._calendars, *map(str.lower, WEEKDAYS)]
        fix = "define it under `calendars`, where holidays go too"
        raise values.unknown("calendar or weekday", word, known, fix)


class Form(Struct, frozen=True):
    """One way of writing a value."""

    read: Callable[[Context, object], object]
    schema: Schema
    takes_text: bool = False  # "none" in quotes is then that text


class Field(Struct, frozen=True):
    """A key of one of the file's mappings."""

    form: Form
    doc: str
    default: object = None
    unsettable: bool = False
    aliases: tuple[str, ...] = ()

    def read(self, context: Context, value: object) -> object:
        """None for `none`, if the key can be unset."""
        if (
            self.unsettable
            and values.is_none(value)
            and not (self.form.takes_text and isinstance(value, Quoted))
        ):
            return None
        return self.form.read(context, value)


Fields = Mapping[str, Field]


def read_key(name: str, value: object, context: Context | None = None) -> object:
    """The value of one key of the table. An error names the key."""
    try:
        return SCHEDULE_FIELDS[name].read(context or Context(), value)
    except Invalid as error:
        raise Invalid(error.cause, error.fix, key=name, code=error.code) from None


def meant_key(name: str, fields: Fields) -> str | None:
    return next((key for key, field in fields.items() if name in field.aliases), None) or nearest(
        name, fields
    )


def unknown_key(name: str, value: object, fields: Fields) -> Invalid:
    meant = meant_key(name, fields)
    if value == "" and not (meant and name.isalpha()):
        # In {ping: https://host/a,b}, `b` becomes a key. It may be part of a secret, so it is not named.
        return Invalid(
            "an unknown key with no value", "put a space after each colon; in { }, quote a value with a comma"
        )
    if meant:
        fix = f"did you mean {meant}?"
    elif isinstance(value, Entries):
        fix = "if it names a schedule, indent it one step under `schedules`"
    elif len(fields) <= _MOST_KEYS_LISTED:
        fix = f"remove it, or use one of: {', '.join(sorted(fields))}"
    else:
        closest = ", ".join(get_close_matches(name.lower()[:200], fields, n=3, cutoff=0))
        fix = f"remove it; the nearest keys are {closest}, and `recur schema` lists them all"
    return Invalid(f"unknown key {name!r}", fix)


def exclusion_words(value: object) -> tuple[str, ...]:
    return tuple(word for words in read_list(values.read_comma_list, value) for word in words)


def _timing_text(value: object) -> str:
    if isinstance(value, list):
        raise Invalid("it takes one value, not a list", "give one, or write several schedules")
    return moments.tidy(read_trimmed(value))


def _timing_items(value: object) -> list[str]:
    items: list[str] = []
    for written in values.listed(value):
        text = moments.tidy(read_trimmed(written)).lower()
        items += values.read_comma_list(text.replace(" and ", ","))
        if len(items) > MAX_TIMING_ITEMS:
            raise Invalid(
                f"it has more than the limit of {MAX_TIMING_ITEMS:,} items", "use `cron` or `rrule`"
            )
    if not items:
        raise Invalid("the list is empty", "give it a value, or leave it out")
    return items


def _read_names(value: object) -> tuple[str, ...]:
    words = read_list(lambda item: list(map(values.read_name, values.read_comma_list(item))), value)
    if not (names := tuple(dict.fromkeys(name for part in words for name in part))):
        raise Invalid("no schedule is named", "name one, or leave the key out")
    return names


def _read_times(value: object) -> tuple[str, ...]:
    return tuple(sorted(set(map(cadence.read_at, _timing_items(value)))))


def _read_months(value: object) -> tuple[int, ...]:
    return tuple(sorted({month for item in _timing_items(value) for month in moments.read_months(item)}))


def _read_nested(fields: Fields, written: Mapping[str, object]) -> dict[str, object]:
    def read(name: object, value: object) -> object:
        if not (field := fields.get(str(name))):
            raise unknown_key(str(name), value, fields)
        return field.read(Context(), value)

    return dict(zip(written, values.read_parts(read, written.items()), strict=True))


def _read_statuses(value: object) -> tuple[int, ...]:
    return tuple(sorted(set(read_list(partial(values.read_count, least=0, most=255), value))))


def _read_retry(value: object) -> Retry:
    written = values.fold_keys(value) if isinstance(value, Entries) else {"times": value}
    parts = _read_nested(RETRY_FIELDS, written)
    if "times" not in parts:
        raise Invalid("`times` is missing", "add it")
    return msgspec.convert(parts, Retry) if parts["times"] else Retry()


def _read_limits(value: object) -> Limits:
    if not isinstance(value, Entries):
        raise Invalid("expected a mapping of limits", "write it like {memory: 2GB, nice: 10}")
    return msgspec.convert(_read_nested(LIMIT_FIELDS, values.fold_keys(value)), Limits)


def _read_hook(value: object) -> Hook:
    return msgspec.convert(_read_command_or_call(HOOK_FIELDS, "a hook", value), Hook)


def _read_condition(value: object) -> Condition:
    parts = _read_command_or_call(CONDITION_FIELDS, "a condition", value)
    if "poll" in parts and "wait" not in parts:
        raise Invalid("`poll` has no effect without `wait`", "add `wait`, such as 2h")
    return msgspec.convert(parts, Condition)


def _read_command_or_call(fields: Fields, what: str, value: object) -> dict[str, object]:
    written = values.fold_keys(value) if isinstance(value, Entries) else {"command": value}
    if not all(name in fields or nearest(name, fields) for name in written):
        raise Invalid("YAML took the command for a mapping", "put it all in single quotes")
    parts = _read_nested(fields, written)
    if parts.keys() & HOOK_FIELDS.keys() not in ({"command"}, {"call"}, {"call", "args"}):
        fix = "write a command, or {call: module:function, args: […]}"
        raise Invalid(f"{what} is one command or one call", fix)
    return {name: part for name, part in parts.items() if part}


def _read_target(value: object) -> Target:
    if not isinstance(value, Entries):
        check_target(url := read_trimmed(value))
        return url
    parts = values.fold_keys(value)
    if parts.keys() != {"command"}:
        raise Invalid(
            "a target is a URL or {command: …}", "quote a URL or a command that holds ': ' or a comma"
        )
    return CommandTarget(values.read_command(parts["command"]))


def _read_ping(value: object) -> str:
    check_ping(url := read_trimmed(value))
    return url


def _read_days_of(kind: str, word: str) -> Calendar:
    days = read_exclusion(word)
    if not getattr(days, kind):
        raise Invalid(f"{word!r} does not belong here", "list weekdays and dates under their own keys")
    return days


class Queue(Struct, frozen=True, kw_only=True):
    limit: int
    dedicated: bool = False


def _read_queue(value: object) -> Queue:
    if not isinstance(value, Entries):
        return Queue(limit=values.read_count(value))
    parts = _read_nested(QUEUE_FIELDS, values.fold_keys(value))
    if "limit" not in parts:
        raise Invalid("`limit` is missing", "write it like {limit: 1, dedicated: true}")
    return msgspec.convert(parts, Queue)


def _read_queues(value: object) -> dict[str, Queue]:
    queues = values.read_mapping(value).items()
    return dict(values.read_parts(lambda name, queue: (values.read_name(name), _read_queue(queue)), queues))


# What an editor's YAML makes of values that recur reads as text.
_STRING: Schema = {"type": "string"}
_SCALAR: Schema = {"type": ["string", "number", "boolean"]}
_INTEGER: Schema = {"type": ["integer", "string"]}
_SCALAR_OR_NULL: Schema = {"type": ["string", "number", "boolean", "null"]}
_COMMAND: Schema = {"anyOf": [_SCALAR, {"type": "array", "items": _SCALAR_OR_NULL}]}
_NAME: Schema = {"pattern": f"^{values.NAME_PATTERN}$", "maxLength": values.LONGEST_NAME}


def _one_or_more(item: Schema) -> Schema:
    return {"anyOf": [item, {"type": "array", "items": item}]}


def _by_name(item: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": item, "propertyNames": _NAME}


def _ref(definition: str) -> Schema:
    return {"$ref": f"#/$defs/{definition}"}


def _form(read: Callable[[object], object], schema: Schema = _STRING, *, takes_text: bool = False) -> Form:
    """For a reader that needs no context."""
    return Form(lambda _, value: read(value), schema, takes_text)


def _timing_form(read: Callable[[str], object]) -> Form:
    return _form(lambda value: read(_timing_text(value)))


def _calendar_form(read: Callable[[str], Calendar], item: Schema = _STRING) -> Form:
    def read_item(value: object) -> list[Calendar]:
        return [read(word) for word in values.read_comma_list(value)]

    return _form(
        lambda value: merge_calendars([part for parts in read_list(read_item, value) for part in parts]),
        _one_or_more(item),
    )


def _choice_form(choices: type[StrEnum]) -> Form:
    any_case = ("".join(f"[{c}{c.upper()}]" if c.isalpha() else "[-_ ]" for c in word) for word in choices)
    schema: Schema = {
        "type": "string",
        "pattern": f"^({'|'.join(any_case)})$",
        "examples": [word.value for word in choices],
    }
    return _form(partial(values.read_choice, choices), schema)


FORMS: Mapping[Syntax, Form] = {
    Syntax.NAME: _form(values.read_name, _SCALAR, takes_text=True),
    Syntax.BOOLEAN: _form(values.read_boolean, {"type": ["boolean", "string"]}),
    Syntax.NAMES: _form(_read_names, _one_or_more(_SCALAR), takes_text=True),
    Syntax.COUNT: _form(values.read_count, _INTEGER),
    Syntax.DURATION: _form(values.read_duration),
    Syntax.PERIOD: _form(values.read_period),
    Syntax.SIZE: _form(values.read_size),
    Syntax.PATH: Form(Context.read_path, _SCALAR, takes_text=True),
    Syntax.PATHS: Form(Context.read_paths, _one_or_more(_SCALAR), takes_text=True),
    Syntax.FUNCTION: _form(values.read_function),
    Syntax.CRON: _timing_form(lambda text: read_rule(text) if is_rule(text) else read_own(read_cron, text)),
    Syntax.RRULE: _timing_form(read_rule),
    Syntax.CADENCE: _timing_form(partial(read_own, cadence.read_every)),
    Syntax.TIMES: _form(_read_times, _one_or_more(_SCALAR)),
    Syntax.DAYS: _form(lambda value: cadence.read_days(_timing_items(value)), _one_or_more(_SCALAR)),
    Syntax.MONTHS: _form(_read_months, _one_or_more(_SCALAR)),
    Syntax.ZONE: _timing_form(read_zone),
    Syntax.START: _timing_form(moments.read_start),
    Syntax.END: _timing_form(moments.read_end),
    Syntax.FIRST_RUN: _timing_form(moments.read_first_run),
    Syntax.CALENDAR: Form(Context.read_exclusions, _one_or_more(_SCALAR)),
    Syntax.BLACKOUT: _form(
        lambda value: read_blackout(read_list(read_trimmed, value)), _one_or_more(_STRING)
    ),
    Syntax.COMMAND: _form(values.read_command, _COMMAND, takes_text=True),
    # Left as written: a call's arguments are typed and a command's are not, and the job may be defined later.
    Syntax.ARGUMENTS: _form(lambda value: value, {}, takes_text=True),
    Syntax.SHELL: _form(values.read_shell, _COMMAND, takes_text=True),
    Syntax.INTERPRETER: Form(Context.read_program, _SCALAR, takes_text=True),
    Syntax.MODULES: _form(partial(read_list, values.read_module), _one_or_more(_STRING), takes_text=True),
    Syntax.ENV: _form(values.read_env_mapping, {"type": "object", "additionalProperties": _SCALAR_OR_NULL}),
    Syntax.LABELS: _form(read_labels, {"type": "object", "additionalProperties": _SCALAR}),
    Syntax.ACCOUNT: _form(values.read_account, _SCALAR, takes_text=True),
    Syntax.UMASK: _form(values.read_umask, _INTEGER),
    Syntax.LIMITS: _form(_read_limits, _ref("LimitKeys")),
    Syntax.STATUSES: _form(_read_statuses, _one_or_more(_INTEGER)),
    Syntax.RETRY: _form(_read_retry, {"anyOf": [_INTEGER, _ref("RetryKeys")]}),
    Syntax.HOOK: _form(_read_hook, {"anyOf": [_COMMAND, _ref("HookKeys")]}, takes_text=True),
    Syntax.CONDITION: _form(_read_condition, {"anyOf": [_COMMAND, _ref("ConditionKeys")]}, takes_text=True),
    Syntax.TARGETS: _form(
        partial(read_list, _read_target), _one_or_more({"anyOf": [_STRING, _ref("CommandTarget")]})
    ),
    Syntax.PING: _form(_read_ping),
}


def _field(key: Key) -> Field:
    form = _choice_form(choices_of(key)) if key.syntax is Syntax.CHOICE else FORMS[key.syntax]
    return Field(form, key.doc, default=key.default, unsettable=key.unsettable, aliases=key.aliases)


def _section(definition: str, doc: str) -> Field:
    """Its entries are read one at a time, so that an error in one hides none in another."""
    return Field(_form(values.read_mapping, _by_name(_ref(definition))), doc)


SCHEDULE_FIELDS: Fields = {
    **{name: _field(key) for name, key in KEYS.items()},
    "job": Field(FORMS[Syntax.NAME], "A job under `jobs`, in place of `command` or `call`."),
    "renamed_from": Field(
        FORMS[Syntax.NAME], "Its earlier name, whose history it takes over.", aliases=("was", "old_name")
    ),
}
JOB_FIELDS: Fields = {name: SCHEDULE_FIELDS[name] for name in JOB_KEYS}
DEFAULT_FIELDS: Fields = {name: SCHEDULE_FIELDS[name] for name, key in KEYS.items() if key.in_defaults}

RETRY_FIELDS: Fields = {
    "times": Field(_form(partial(values.read_count, least=0), _INTEGER), "Further attempts."),
    "delay": Field(FORMS[Syntax.DURATION], "The wait before the first retry.", Retry().delay),
    "backoff": Field(
        _form(values.read_backoff, {"type": ["number", "string"]}),
        "What each wait is multiplied by.",
        Retry().backoff,
    ),
    "max_delay": Field(FORMS[Syntax.DURATION], "The longest wait.", Retry().max_delay),
}
LIMIT_FIELDS: Fields = {
    "memory": Field(_form(values.read_memory), "The most memory, such as 2GB. It needs a cgroup."),
    "cpu": Field(
        _form(values.read_cores, {"type": ["number", "string"]}),
        "The most cores, such as 1.5. It needs a cgroup.",
    ),
    "processes": Field(
        _form(values.read_processes, _INTEGER), "The most processes and threads. It needs a cgroup."
    ),
    "nice": Field(_form(values.read_nice, _INTEGER), "Its niceness, from -20 to 19."),
    "io": Field(_choice_form(IoPriority), "Its priority for disks: idle, low, normal or high."),
}
QUEUE_FIELDS: Fields = {
    "limit": Field(FORMS[Syntax.COUNT], "Runs at once, over all runners."),
    "dedicated": Field(FORMS[Syntax.BOOLEAN], "Only runners that name it with --queue serve it."),
}
HOOK_FIELDS: Fields = {
    "command": Field(FORMS[Syntax.COMMAND], "A command for the job's shell, or a list of words."),
    "call": Field(FORMS[Syntax.FUNCTION], "A Python function, as module:function."),
    "args": Field(_form(values.read_call_args, {}), "Arguments for `call`."),
}
CONDITION_FIELDS: Fields = {
    **HOOK_FIELDS,
    "wait": Field(FORMS[Syntax.DURATION], "Ask again for this long, and then fail the run."),
    "poll": Field(FORMS[Syntax.PERIOD], "The time between checks.", Condition().poll),
}
TARGET_FIELDS: Fields = {
    "command": Field(FORMS[Syntax.COMMAND], "A command that gets the alert on its input.")
}
CALENDAR_FIELDS: Fields = {
    "weekdays": Field(
        _calendar_form(partial(_read_days_of, "weekdays")),
        "Days of the week with no slot, such as [sat, sun].",
    ),
    "dates": Field(
        _calendar_form(partial(_read_days_of, "dates")),
        "ISO dates, and ranges such as 2027-08-09..2027-08-20.",
    ),
    "holidays": Field(
        _calendar_form(read_holidays, _SCALAR),
        "Public holidays of a country, a region or a market: IT, GB-ENG, NYSE.",
    ),
}

SETTING_FIELDS: Fields = {
    "concurrency": Field(FORMS[Syntax.COUNT], "Runs at once on one runner.", Settings().concurrency),
    "queues": Field(
        _form(_read_queues, _by_name({"anyOf": [_INTEGER, _ref("QueueKeys")]})),
        "Runs at once in each named queue, over all runners; or {limit: N, dedicated: true}.",
    ),
    "keep": Field(FORMS[Syntax.PERIOD], "How long history is kept.", Settings().keep),
}
INCLUDED_FIELDS: Fields = {
    "include": Field(
        _form(partial(read_list, read_trimmed), _one_or_more(_SCALAR), takes_text=True),
        "More files of jobs, calendars and schedules; * matches.",
        unsettable=True,
    ),
    "calendars": _section("CalendarKeys", "Named sets of days, for `exclude`."),
    "jobs": _section("JobKeys", "Jobs that several schedules, or `recur add`, share."),
    "schedules": _section("ScheduleKeys", "What runs when, by name."),
}
FILE_FIELDS: Fields = {
    **INCLUDED_FIELDS,
    "defaults": Field(
        _form(values.read_mapping, {"anyOf": [_ref("DefaultKeys"), {"type": "null"}]}),
        "Keys for every entry that doesn't set them.",
    ),
    **SETTING_FIELDS,
}
