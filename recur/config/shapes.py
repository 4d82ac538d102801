"""Every key of the file: its reader, its type for editors, and what it means.

pydantic validates with these shapes and derives the JSON Schema from them.
"""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Required

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainValidator, with_config
from typing_extensions import TypedDict  # pydantic refuses typing's before Python 3.12

from recur.config import parts, values, when
from recur.config.values import CHOICES, MISFIRE_READERS, Reader
from recur.errors import Invalid
from recur.timing.keys import read_holidays

# What an editor's YAML makes of a value that recur reads as text.
Scalar = str | float | bool
Scalars = Scalar | list[Scalar]
Command = Scalar | list[Scalar | None]


class Rejected(ValueError):
    """Carries a reader's verdict through pydantic, which collects only ValueErrors."""

    def __init__(self, invalid: Invalid) -> None:
        self.cause, self.fix = invalid.cause, invalid.fix


def _collected(reader: Reader) -> Callable[[Any], Any]:
    def validate(value: Any) -> Any:
        try:
            return reader(value)
        except Invalid as invalid:
            raise Rejected(invalid) from None

    return validate


def _read(reader: Reader, written_as: Any = str) -> PlainValidator:
    return PlainValidator(_collected(reader), json_schema_input_type=written_as)


def _first(reader: Reader, written_as: Any) -> BeforeValidator:
    return BeforeValidator(_collected(reader), json_schema_input_type=written_as)


def _timing(key: str, written_as: Any = str) -> PlainValidator:
    return _read(partial(when.read_timing_key, key), written_as)


def _one_or_more(item: Any) -> BeforeValidator:
    return _first(values.listed, item | list[item])


def _any_case(*choices: str) -> Any:
    pattern = "|".join(
        "".join(f"[{c}{c.upper()}]" if c.isalpha() else "[-_ ]" for c in word) for word in choices
    )
    return Annotated[str, Field(pattern=f"^({pattern})$", examples=list(choices))]


def _doc(description: str) -> Any:
    return Field(description=description)


_closed = with_config(ConfigDict(extra="forbid"))
_NONE = BeforeValidator(lambda value: None if values.is_none(value) else value)

Duration = Annotated[int, _read(values.read_duration)]
Period = Annotated[int, _read(values.read_period)]
Count = Annotated[int, _read(values.read_count, int | str)]
Name = Annotated[str, _read(values.read_name, Scalar)]
Path = Annotated[str, _read(values.read_trimmed, Scalar)]
Paths = Annotated[list[Path], _one_or_more(Scalar)]
Call = Annotated[str, _read(values.read_call)]
CommandLine = Annotated[Any, _read(values.read_command, Command)]
Modules = Annotated[list[Annotated[str, _read(values.read_module)]], _one_or_more(str)]
Exclusions = Annotated[list[Annotated[list[str], _read(when.split_commas)]], _one_or_more(Scalar)]
Variable = Annotated[str, _read(values.read_variable)]
Env = Annotated[
    dict[Variable, Annotated[str, _read(values.read_text)]],
    _first(parts.env_mapping, dict[str, Scalar | None]),
]


@_closed
class RetryKeys(TypedDict, total=False):
    times: Required[
        Annotated[int, _read(partial(values.read_count, least=0), int | str), _doc("Further attempts.")]
    ]
    delay: Annotated[Duration, _doc("The wait before the first retry. Default: 30s.")]
    backoff: Annotated[
        float, _read(values.read_backoff, float | str), _doc("What each wait is multiplied by. Default: 2.")
    ]
    max_delay: Annotated[Duration, _doc("The longest wait. Default: 1h.")]


@_closed
class HookKeys(TypedDict, total=False):
    command: Annotated[CommandLine, _doc("A command for the job's shell, or a list of words.")]
    call: Annotated[Call, _doc("A Python function, as module:function.")]
    args: Annotated[Any, _read(values.read_call_args, Any), _doc("Arguments for `call`.")]


@_closed
class CommandTarget(TypedDict):
    command: Annotated[Command, _doc("A command that gets the message on its input.")]


Retry = Annotated[
    RetryKeys, _first(parts.retry_mapping, int | str | RetryKeys), AfterValidator(parts.lean_retry)
]
Hook = Annotated[
    HookKeys, _first(parts.hook_mapping, Command | HookKeys), AfterValidator(_collected(parts.check_hook))
]
Targets = Annotated[list[Annotated[Any, _read(parts.read_target)]], _one_or_more(str | CommandTarget)]


@_closed
class JobKeys(TypedDict, total=False):
    command: Annotated[CommandLine, _doc("Text runs in `shell`; a list of words runs with no shell.")]
    call: Annotated[Call, _doc("A Python function, plain or async, as module:function.")]
    args: Annotated[Any | None, _NONE, _doc("For `call`, a list or a mapping. For `command`, a list.")]
    shell: Annotated[
        Annotated[Any, _read(values.read_shell, Command)] | None,
        _NONE,
        _doc("The words before -c. Default: bash -e -o pipefail."),
    ]
    python: Annotated[Path | None, _NONE, _doc("The interpreter for `call`. Default: recur's own.")]
    preload: Annotated[Modules | None, _NONE, _doc("Modules to import once, ahead of runs.")]
    cwd: Annotated[Path, _doc("The working folder. Default: this file's folder.")]
    env: Annotated[Env | None, _NONE, _doc("Variables added to the runner's environment.")]
    env_file: Annotated[Paths | None, _NONE, _doc("Files of NAME=value lines, read at each start.")]
    user: Annotated[Path | None, _NONE, _doc("Run as this user, with a clean environment.")]
    timeout: Annotated[Period | None, _NONE, _doc("Stop an attempt after this long, such as 1h30m.")]
    retry: Annotated[Retry | None, _NONE, _doc("Further attempts after a failure. Default: 0.")]
    overlap: Annotated[
        Annotated[str, _read(values.choice_reader("overlap"), _any_case(*CHOICES["overlap"]))] | None,
        _NONE,
        _doc("If the last run is unfinished: skip (the default), queue, concurrent or replace."),
    ]
    lock: Annotated[Name | None, _NONE, _doc("The name that overlap is judged under. Default: the job's.")]
    misfire: Annotated[
        str,
        _read(MISFIRE_READERS["misfire"], _any_case(*CHOICES["misfire"])),
        _doc("Missed slots: run once for them all (the default), run all, or skip them."),
    ]
    grace: Annotated[
        int,
        _read(MISFIRE_READERS["grace"]),
        _doc("How late a slot may be before it is missed. Default: 60s."),
    ]
    max_age: Annotated[
        Annotated[int, _read(MISFIRE_READERS["max_age"])] | None,
        _NONE,
        _doc("Missed slots older than this never run."),
    ]
    max_backlog: Annotated[
        int, _read(MISFIRE_READERS["max_backlog"], int | str), _doc("The most runs to owe. Default: 1000.")
    ]
    overflow: Annotated[
        str,
        _read(MISFIRE_READERS["overflow"], _any_case(*CHOICES["overflow"])),
        _doc("Past `max_backlog`: halt (the default) or drop-oldest."),
    ]
    queue: Annotated[Name, _doc("One of `queues`, or default.")]
    log_limit: Annotated[int, _read(values.read_log_limit), _doc("Output kept per attempt. Default: 1MB.")]
    on_start: Annotated[Hook | None, _NONE, _doc("A command or {call: …} to run as an attempt starts.")]
    on_success: Annotated[Hook | None, _NONE, _doc("A command or {call: …} to run after a success.")]
    on_retry: Annotated[Hook | None, _NONE, _doc("A command or {call: …} to run when a retry is to come.")]
    on_failure: Annotated[
        Hook | None, _NONE, _doc("A command or {call: …} to run after the last attempt fails.")
    ]
    notify: Annotated[Targets | None, _NONE, _doc("Where alerts go: webhooks, Apprise URLs, {command: …}.")]
    ping: Annotated[
        Annotated[str, _read(parts.read_ping)] | None,
        _NONE,
        _doc("A Healthchecks-style URL, told of each start, success and failure."),
    ]
    expect_success_every: Annotated[
        Period | None, _NONE, _doc("Alert when no run has succeeded for this long.")
    ]


@_closed
class DefaultKeys(JobKeys, total=False):
    timezone: Annotated[str, _timing("timezone"), _doc("An IANA zone, such as Europe/Rome. Default: UTC.")]
    exclude: Annotated[
        Exclusions | None,
        _NONE,
        _doc("Weekdays, dates, a..b ranges and calendars on which there is no slot."),
    ]


def _optional_timing(key: str, written_as: Any = str) -> BeforeValidator:
    def read(value: Any) -> Any:
        return None if values.is_none(value) else when.read_timing_key(key, value)

    return _first(read, written_as | None)


@_closed
class ScheduleKeys(DefaultKeys, total=False):
    job: Annotated[Name, _doc("A job under `jobs`, in place of `command` or `call`.")]
    cron: Annotated[
        str, _timing("cron"), _doc("Five fields, six with seconds first, or a macro such as @daily.")
    ]
    rrule: Annotated[str, _timing("rrule"), _doc("An RFC 5545 rule, such as FREQ=MONTHLY;BYDAY=1MO.")]
    every: Annotated[str, _timing("every"), _doc("A cadence: 15m, hour, day, weekday, 2 weeks, month, year.")]
    provider: Annotated[str, _timing("provider"), _doc("A module:function that gives the slot after a time.")]
    at: Annotated[
        Any, _optional_timing("at", Scalars), _doc("With `every`: times of day, or an offset like :05.")
    ]
    days: Annotated[
        Any, _optional_timing("days", Scalars), _doc("With `every`: mon-fri, 15, last, 3rd workday.")
    ]
    months: Annotated[Any, _optional_timing("months", Scalars), _doc("With `every`: only in these months.")]
    start: Annotated[Any, _optional_timing("start"), _doc("No slot before this local date or time.")]
    until: Annotated[
        Any, _optional_timing("until"), _doc("No slot from this local time, or after this date.")
    ]
    max_runs: Annotated[Any, _optional_timing("max_runs", int | str), _doc("End after this many runs.")]
    first_run: Annotated[
        Any, _optional_timing("first_run"), _doc("One earlier slot: now, a delay or a time.")
    ]
    shift: Annotated[
        Any,
        _optional_timing("shift", _any_case("next", "previous")),
        _doc("Move an excluded slot to the next or the previous open day."),
    ]
    jitter: Annotated[
        Any, _optional_timing("jitter"), _doc("Start up to this much later, by a fixed offset.")
    ]


def _calendar_part(reader: Reader) -> Any:
    return _read(lambda value: [reader(word) for word in when.split_commas(value)])


@_closed
class CalendarKeys(TypedDict, total=False):
    weekdays: Annotated[
        list[Annotated[Any, _calendar_part(partial(when.read_days_of_kind, "weekdays"))]],
        _one_or_more(str),
        _doc("Days of the week with no slot, such as [sat, sun]."),
    ]
    dates: Annotated[
        list[Annotated[Any, _calendar_part(partial(when.read_days_of_kind, "dates"))]],
        _one_or_more(str),
        _doc("ISO dates, and ranges such as 2027-08-09..2027-08-20."),
    ]
    holidays: Annotated[
        list[Annotated[Any, _calendar_part(read_holidays)]],
        _one_or_more(Scalar),
        _doc("Public holidays of a country, a region or a market: IT, GB-ENG, NYSE."),
    ]


def _section(entry: Any) -> PlainValidator:
    """Entries are validated one at a time, so that a fault in one hides nothing in another."""
    return _read(parts.mapping, dict[str, entry] | None)


@_closed
class IncludedKeys(TypedDict, total=False):
    include: Annotated[Paths | None, _NONE, _doc("More files of jobs, calendars and schedules; * matches.")]
    calendars: Annotated[Any, _section(CalendarKeys), _doc("Named sets of days, for `exclude`.")]
    jobs: Annotated[Any, _section(JobKeys), _doc("Jobs that several schedules, or `recur add`, share.")]
    schedules: Annotated[Any, _section(ScheduleKeys), _doc("What runs when, by name.")]


@_closed
class FileKeys(IncludedKeys, total=False):
    defaults: Annotated[
        Any,
        _read(parts.mapping, DefaultKeys | None),
        _doc("Job keys, `timezone` and `exclude` for every entry."),
    ]
    concurrency: Annotated[Count, _doc("Runs at once on one runner. Default: 64.")]
    queues: Annotated[
        dict[Name, Count],
        _first(parts.mapping, dict[str, int | str] | None),
        _doc("Runs at once in each named queue, over all runners."),
    ]
    keep: Annotated[Period, _doc("How long history is kept. Default: 30d.")]
