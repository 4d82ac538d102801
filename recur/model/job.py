"""What to run, and under which policy."""

import os
from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated

from msgspec import field

from recur.model.keys import Group, Syntax, key, keys_of, names_in
from recur.model.limits import STOP_GRACE_SECONDS, Limits
from recur.model.timing import Seconds
from recur.structs import Stored

Command = str | tuple[str, ...]
"""Text for a shell, or words to run without one."""

Arguments = list[object] | dict[str, object]
"""A user's own values, which JSON can hold."""

Labels = Mapping[str, str]

DEFAULT_QUEUE = "default"
_SYSTEM_FOLDERS = ("/bin", "/usr/bin", "/usr/local/bin")


class Misfire(StrEnum):
    ONCE = "once"
    ALL = "all"
    SKIP = "skip"


class Overflow(StrEnum):
    HALT = "halt"
    DROP_OLDEST = "drop-oldest"


class Overlap(StrEnum):
    SKIP_OWN = "skip-own"
    SKIP = "skip"
    QUEUE = "queue"
    CONCURRENT = "concurrent"
    REPLACE = "replace"


class HookName(StrEnum):
    ON_START = "on_start"
    ON_SUCCESS = "on_success"
    ON_RETRY = "on_retry"
    ON_FAILURE = "on_failure"


_HOOK_KEYS = (*map(str, HookName), "only_if")


class Retry(Stored, frozen=True, kw_only=True):
    times: int = 0
    delay: Seconds = 30
    backoff: float = 2
    max_delay: Seconds = 3600

    def delay_after(self, failures: int) -> float | None:
        """Seconds until the next attempt, or None when the retries are spent."""
        if failures > self.times:
            return None
        try:
            return min(self.delay * float(self.backoff) ** (failures - 1), self.max_delay)
        except OverflowError:
            return self.max_delay if self.delay else 0


class Hook(Stored, frozen=True, kw_only=True):
    """Exactly one of `command` and `call` is set."""

    command: Command | None = None
    call: str | None = None
    args: Arguments | None = None


class Condition(Hook, frozen=True, kw_only=True):
    """A check before each attempt. With `wait`, a no is asked again at every `poll` for that long."""

    wait: Seconds = 0
    poll: Seconds = 60


def is_entry_point(call: str) -> bool:
    """An int that such a function returns is its exit status."""
    return call.endswith((":main", ".main"))


class CommandTarget(Stored, frozen=True):
    """A command that gets an alert on its input."""

    command: Command


Target = str | CommandTarget
"""Where alerts go. Text is a URL, with each ${VAR} not yet filled in."""


class Job(Stored, frozen=True, kw_only=True):
    """Exactly one of `command` and `call` is set."""

    command: Annotated[
        Command | None,
        key(
            Syntax.COMMAND,
            "Text runs in `shell`; a list of words runs with no shell.",
            unsettable=False,
            aliases=("cmd", "run", "script", "exec"),
        ),
    ] = None
    call: Annotated[
        str | None,
        key(
            Syntax.FUNCTION,
            "A Python function, plain or async, as module:function.",
            unsettable=False,
            aliases=("function", "func"),
        ),
    ] = None
    args: Annotated[
        Arguments | None, key(Syntax.ARGUMENTS, "For `call`, a list or a mapping. For `command`, a list.")
    ] = None
    shell: Annotated[
        tuple[str, ...] | None, key(Syntax.SHELL, "The words before -c. Default: bash -e -o pipefail.")
    ] = None
    python: Annotated[
        str | None, key(Syntax.INTERPRETER, "The interpreter for `call`. Default: recur's own.")
    ] = None
    setup: Annotated[
        str | None,
        key(
            Syntax.FUNCTION,
            "A function to call before any `call` or `preload` is imported, such as django:setup.",
        ),
    ] = None
    preload: Annotated[tuple[str, ...], key(Syntax.MODULES, "Modules to import once, ahead of runs.")] = ()
    cwd: Annotated[
        str,
        key(
            Syntax.PATH,
            "The working folder. Default: this file's folder.",
            unsettable=False,
            aliases=("dir", "workdir", "directory", "working_directory"),
        ),
    ] = "/"
    env: Annotated[
        Mapping[str, str],
        key(Syntax.ENV, "Variables added to the runner's environment.", aliases=("environment",)),
    ] = field(default_factory=dict)
    env_file: Annotated[
        tuple[str, ...], key(Syntax.PATHS, "Files of NAME=value lines, read at each start.")
    ] = ()
    user: Annotated[
        str | None, key(Syntax.ACCOUNT, "Run as this user, or user:group, with a clean environment.")
    ] = None
    umask: Annotated[str | None, key(Syntax.UMASK, "In octal, such as 027. Default: the runner's.")] = None
    limits: Annotated[
        Limits, key(Syntax.LIMITS, "What an attempt may use: memory, cpu, processes, nice and io.")
    ] = Limits()
    timeout: Annotated[
        Seconds | None, key(Syntax.PERIOD, "Stop an attempt after this long, such as 1h30m.")
    ] = None
    stop_grace: Annotated[
        Seconds, key(Syntax.DURATION, "The time from SIGTERM to SIGKILL in a stop.", unsettable=False)
    ] = STOP_GRACE_SECONDS
    ok_exit: Annotated[
        tuple[int, ...],
        key(
            Syntax.STATUSES,
            "The exit statuses that are success. Default: 0.",
            aliases=("success_exit_status",),
        ),
    ] = ()
    only_if: Annotated[
        Condition | None,
        key(
            Syntax.CONDITION,
            "A command or {call: …} to check before each attempt. On exit 1, or False, the run is skipped.",
            aliases=("condition", "if", "when"),
        ),
    ] = None
    retry: Annotated[Retry, key(Syntax.RETRY, "Further attempts after a failure.", aliases=("retries",))] = (
        Retry()
    )
    overlap: Annotated[
        Overlap | None,
        key(
            Syntax.CHOICE,
            "If the last run is unfinished: skip-own (the default), skip, queue, concurrent or replace.",
        ),
    ] = None
    lock: Annotated[
        str | None, key(Syntax.NAME, "The name that overlap is judged under. Default: the job's.")
    ] = None
    misfire: Annotated[
        Misfire,
        key(
            Syntax.CHOICE,
            "Missed slots: run once for them all, run all, or skip them.",
            group=Group.MISFIRE,
            unsettable=False,
        ),
    ] = Misfire.ONCE
    grace: Annotated[
        Seconds,
        key(
            Syntax.DURATION,
            "How late a slot may be before it is missed.",
            group=Group.MISFIRE,
            unsettable=False,
        ),
    ] = 60
    max_age: Annotated[
        Seconds | None, key(Syntax.PERIOD, "Missed slots older than this never run.", group=Group.MISFIRE)
    ] = None
    max_backlog: Annotated[
        int, key(Syntax.COUNT, "The most runs to owe.", group=Group.MISFIRE, unsettable=False)
    ] = 1000
    overflow: Annotated[
        Overflow,
        key(Syntax.CHOICE, "Past `max_backlog`: halt or drop-oldest.", group=Group.MISFIRE, unsettable=False),
    ] = Overflow.HALT
    blackout: Annotated[
        tuple[str, ...],
        key(Syntax.BLACKOUT, "Times of the week in which nothing scheduled starts: sun 01:00..04:00."),
    ] = ()
    enabled: Annotated[
        bool, key(Syntax.BOOLEAN, "With false, it stays in the file, but is not scheduled.", unsettable=False)
    ] = True
    queue: Annotated[str, key(Syntax.NAME, "One of `queues`, or default.", unsettable=False)] = DEFAULT_QUEUE
    labels: Annotated[
        Labels, key(Syntax.LABELS, "Keys and values to select by, as in {tenant: 42}.", aliases=("tags",))
    ] = field(default_factory=dict)
    log_limit: Annotated[int, key(Syntax.SIZE, "Output kept per attempt.", unsettable=False)] = 1_000_000
    on_start: Annotated[
        Hook | None, key(Syntax.HOOK, "A command or {call: …} to run as an attempt starts.")
    ] = None
    on_success: Annotated[Hook | None, key(Syntax.HOOK, "A command or {call: …} to run after a success.")] = (
        None
    )
    on_retry: Annotated[
        Hook | None, key(Syntax.HOOK, "A command or {call: …} to run when a retry is to come.")
    ] = None
    on_failure: Annotated[
        Hook | None, key(Syntax.HOOK, "A command or {call: …} to run after the last attempt fails.")
    ] = None
    notify: Annotated[
        tuple[Target, ...], key(Syntax.TARGETS, "Where alerts go: webhooks, Apprise URLs, {command: …}.")
    ] = ()
    notify_after: Annotated[
        int, key(Syntax.COUNT, "Alert after this many failures in a row.", unsettable=False)
    ] = 1
    notify_output: Annotated[
        bool, key(Syntax.BOOLEAN, "Also send each run's output, if it has any.", unsettable=False)
    ] = False
    ping: Annotated[
        str | None, key(Syntax.PING, "A Healthchecks-style URL, told of each start, success and failure.")
    ] = None
    expect_success_every: Annotated[
        Seconds | None, key(Syntax.PERIOD, "Alert when no run has succeeded for this long.")
    ] = None

    @property
    def overlap_policy(self) -> Overlap:
        return self.overlap or (Overlap.QUEUE if self.misfire is Misfire.ALL else Overlap.SKIP_OWN)

    def search_path(self, path: str) -> str:
        """Its PATH, given what the variables say: the environment of `python` comes first."""
        folder = os.path.dirname(self.python or "")
        return f"{folder}:{path}" if folder and folder not in _SYSTEM_FOLDERS else path

    @property
    def urls(self) -> list[str]:
        """Those of `notify` and `ping`."""
        return [url for url in (*self.notify, self.ping) if isinstance(url, str)]

    @property
    def work(self) -> "dict[str, Job | Hook]":
        """All that it runs, by key: its own command or call, its hooks and its condition."""
        hooks = {name: hook for name in _HOOK_KEYS if (hook := getattr(self, name))}
        return {"call" if self.call else "command": self, **hooks}

    def hook(self, name: HookName) -> Hook | None:
        hook: Hook | None = getattr(self, name)
        return hook


JOB_KEYS = keys_of(Job)
MISFIRE_KEYS = names_in(JOB_KEYS, Group.MISFIRE)
ADDABLE_KEYS = (
    *MISFIRE_KEYS,
    "timeout",
    "retry",
    "overlap",
    "lock",
    "queue",
    "blackout",
    "expect_success_every",
)
"""Those that `add` may lay over a job. None of them changes what is run, or as whom."""
