"""What users declare: timings, jobs and the schedules that join them.

Values are canonical, so two spellings of one meaning compare equal. Instants are seconds since the
epoch, which leaves no zone to compare wrongly. Slots and durations are whole seconds.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from recur.errors import Problem

Instant = float
Slot = int
Seconds = int

Keys = dict[str, Any]
"""Some fields of a Timing or a Job, by name, as JSON holds them. A key left out has its default."""

TimingKind = Literal["cron", "rrule", "every", "provider"]
TIMING_KINDS: tuple[TimingKind, ...] = ("cron", "rrule", "every", "provider")
Misfire = Literal["once", "all", "skip"]
Overlap = Literal["skip", "queue", "concurrent", "replace"]
Hook = Literal["on_start", "on_success", "on_retry", "on_failure"]
REBOOT = "@reboot"


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


class Calendar(NamedTuple):
    """The days on which there is no slot, with named calendars already folded in."""

    weekdays: tuple[int, ...] = ()  # Monday is 0
    dates: tuple[tuple[str, str], ...] = ()  # ISO first and last, sorted and merged
    holidays: tuple[str, ...] = ()  # IT, GB-ENG, NYSE
    holidays_version: str = ""  # so that new holiday data is a calendar edit
    written: tuple[str, ...] = ()  # outside the file: the words given, so that their calendars are followed


class Timing(NamedTuple):
    """When a schedule is due. Exactly one of the first four fields is set."""

    cron: str | None = None
    rrule: str | None = None
    every: str | None = None
    provider: str | None = None
    at: tuple[str, ...] = ()  # 09:00:00, or :05:00 for an elapsed cadence
    days: tuple[str, ...] = ()  # mon, 27, last, 1st mon, last workday
    months: tuple[int, ...] = ()
    timezone: str = "UTC"
    start: str | None = None  # local, ISO
    until: str | None = None  # local, ISO; a date alone includes that day
    max_runs: int | None = None
    first_run: str | None = None
    exclude: Calendar | None = None
    shift: Literal["next", "previous"] | None = None
    jitter: Seconds = 0

    # Users write none of the rest: it is settled when a timing is saved.
    anchor: Slot = 0  # the moment of saving; `start` takes its place when set
    anchor_zone: str | None = None  # the zone that gave the anchor its local date, if not `timezone`
    first_slot: Slot | None = None  # what `first_run` came to
    spent: tuple[tuple[Slot, Slot], ...] = ()  # slots handled under an earlier calendar; see recalendar.py
    provided: tuple[Slot, ...] = ()  # a provider's answers, in order

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any]) -> "Timing":
        values = {key: _frozen(value) for key, value in keys.items()}
        if exclude := values.get("exclude"):
            values["exclude"] = Calendar(**{key: _frozen(value) for key, value in exclude.items()})
        return cls(**values)

    @property
    def kind(self) -> TimingKind:
        return "cron" if self.cron else "rrule" if self.rrule else "every" if self.every else "provider"


class Retry(NamedTuple):
    times: int = 0
    delay: Seconds = 30
    backoff: float = 2
    max_delay: Seconds = 3600


class Job(NamedTuple):
    """What to run, and under which policy. Exactly one of `command` and `call` is set."""

    command: str | list[str] | None = None
    call: str | None = None
    args: list[Any] | dict[str, Any] | None = None
    shell: list[str] | None = None  # the words before -c
    python: str | None = None
    preload: Sequence[str] = []
    cwd: str = "/"
    env: Mapping[str, str] = {}
    env_file: Sequence[str] = []
    user: str | None = None
    timeout: Seconds | None = None
    retry: Retry = Retry()
    overlap: Overlap | None = None
    lock: str | None = None
    misfire: Misfire = "once"
    grace: Seconds = 60
    max_age: Seconds | None = None
    max_backlog: int = 1000
    overflow: Literal["halt", "drop-oldest"] = "halt"
    queue: str = "default"
    log_limit: int = 1_000_000
    on_start: Keys | None = None  # {"command": …} or {"call": …}, perhaps with "args"
    on_success: Keys | None = None
    on_retry: Keys | None = None
    on_failure: Keys | None = None
    notify: Sequence[str | Keys] = []  # a URL, or {"command": …}
    ping: str | None = None
    expect_success_every: Seconds | None = None

    @classmethod
    def from_keys(cls, keys: Mapping[str, Any]) -> "Job":
        job = cls(**keys)
        return job._replace(retry=Retry(**keys["retry"])) if "retry" in keys else job

    @property
    def overlap_policy(self) -> Overlap:
        return self.overlap or ("queue" if self.misfire == "all" else "skip")


SETTLED_KEYS = frozenset({"anchor", "anchor_zone", "first_slot", "spent", "provided"})
TIMING_KEYS = frozenset(Timing._fields) - SETTLED_KEYS
JOB_KEYS = frozenset(Job._fields)
MISFIRE_KEYS = frozenset({"misfire", "grace", "max_age", "max_backlog", "overflow"})


class Definition(NamedTuple):
    """A schedule as the file, or `recur add`, gives it."""

    name: str
    job: str
    timing: Keys
    job_keys: Keys  # laid over a shared job's; `env` is laid over it variable by variable
    path: str = ""
    line: int = 0


class Settings(NamedTuple):
    concurrency: int = 64
    queues: Mapping[str, int] = {}
    keep: Seconds = 30 * 86400


class Config(NamedTuple):
    """A schedules file, with all that it includes and with `defaults` applied."""

    path: str
    settings: Settings
    jobs: dict[str, Keys]  # a schedule with `command` or `call` is here under its own name
    schedules: dict[str, Definition]
    warnings: list[Problem]
    includes: list[str]  # absolute glob patterns, as written in every file read
    calendars: Mapping[str, Keys] = {}
