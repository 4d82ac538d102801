"""Joins entries into jobs and schedules: defaults, references, and the rules that span several keys."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cache

from recur.config import shell
from recur.config.dialects import day_left_open
from recur.config.entries import Entry, Place, Report
from recur.config.preflight import Preflight
from recur.config.values import read_call_args, read_command_args, unknown
from recur.errors import Invalid
from recur.model.definition import Definition
from recur.model.job import DEFAULT_QUEUE, JOB_KEYS, Arguments, Job
from recur.model.keys import KeyValues
from recur.model.timing import TIMING_KEYS, TIMING_KINDS, Timing
from recur.structs import replace
from recur.timing import checks

_WORK = ("command", "call")
_NO_TIMING = Timing()
# Only where a word or a path begins, since a password may hold a $ anywhere.
_UNEXPANDED = re.compile(r"(?:^|[ :/=])\$[A-Z_]{2}|\$\{\w+\}|^~/")


class Assembler:
    """Takes jobs, then schedules. `queues` is None when it could not be read."""

    def __init__(self, defaults: Entry, queues: Collection[str] | None, report: Report) -> None:
        self.jobs: dict[str, Job] = {}
        self.schedules: dict[str, Definition] = {}
        self.places: dict[str, Place] = {}
        self.new_names: dict[str, str] = {}  # by `renamed_from`
        self.dependents: dict[str, Entry] = {}  # those with `after`
        self._defaults = defaults
        self._queues = queues
        self._report = report
        self._preflight = Preflight()
        self._folder_of = cache(os.path.dirname)
        self._shared: dict[str, Place] = {}
        self._referrers: list[tuple[str, Entry]] = []
        self._default_job = self._job_values(defaults)
        self._inherited = KeyValues(self._default_job).build(Job)
        self._default_timing = defaults.only(TIMING_KEYS)
        if all(map(defaults.has, _WORK)) and not defaults.faulty:
            self._one_of(_WORK, "`defaults`", defaults)

    def add_job(self, name: str, entry: Entry) -> None:
        self._one_of(_WORK, f"job {name!r}", entry)
        self._shared[name] = self.places[name] = entry.place()
        self._define_job(name, entry)

    def add_schedule(self, name: str, entry: Entry) -> None:
        has_after = bool(entry.values.get("after")) or "after" in entry.faulty
        if has_after:
            self.dependents[name] = entry
        if has_after and not any(map(entry.has, TIMING_KINDS)):
            timing = self._timing(entry, {})  # the calendar in `defaults` is its leader's business
        elif self._one_of(TIMING_KINDS, f"schedule {name!r}", entry):
            timing = self._timing(entry, self._default_timing)
        else:
            timing = _NO_TIMING
        self._one_of((*_WORK, "job"), f"schedule {name!r}", entry)
        self.schedules[name] = Definition(job=entry.text("job") or name, timing=timing)
        self.places[name] = entry.place()
        if old_name := entry.text("renamed_from"):
            self._add_rename(name, old_name, entry.place("renamed_from"))
        if entry.has("job"):
            self._referrers.append((name, entry))
        elif name not in self._shared:
            self._define_job(name, entry)
        elif any(map(entry.has, _WORK)) or any(map(self._defaults.has, _WORK)):
            path, line = self._shared[name]
            self._report.error(
                entry.place(),
                f"schedule {name!r} defines a job of its own name, and so does {path}:{line}",
                f"rename one, or run that job with `job: {name}`",
            )

    def finish(self) -> None:
        """A schedule may name the job of one further down, so `job` is looked up last."""
        for name, entry in self._referrers:
            job, own = entry.text("job"), self._job_values(entry)
            if job in self.jobs:
                if job_keys := self._differences(own, self.jobs[job], entry):
                    self.schedules[name] = replace(self.schedules[name], job_keys=job_keys)
            elif job:
                error = unknown("job", job, self.jobs, "define it under `jobs`")
                self._report.error(entry.place("job"), error.cause, error.fix)

    def _add_rename(self, name: str, old_name: str, place: Place) -> None:
        if old_name == name:
            self._report.error(place, f"renamed_from: {name!r} is its own name", "give the name that it had")
        elif (other := self.new_names.setdefault(old_name, name)) != name:
            cause = f"renamed_from: {other!r} is renamed from {old_name!r} too"
            self._report.error(place, cause, "keep the key on the one that takes over the history")

    def _one_of(self, keys: Sequence[str], owner: str, entry: Entry) -> bool:
        given = [key for key in keys if key in entry.values]
        if len(given) > 1:
            self._report.error(
                entry.place(given[1]), f"{owner} has both `{given[0]}` and `{given[1]}`", "keep one"
            )
        elif not given and entry.faulty.isdisjoint(keys) and not any(map(self._defaults.has, keys)):
            lacks = "nothing to run" if "command" in keys else "no timing"
            self._report.error(entry.place(), f"{owner} has {lacks}", f"give it one of: {', '.join(keys)}")
        return len(given) == 1

    def _place(self, entry: Entry, key: str | None) -> Place:
        """Where the value that the entry ends up with was written."""
        if key is None:
            return entry.place()
        return (self._defaults if key in self._defaults.values and not entry.has(key) else entry).place(key)

    def _timing(self, entry: Entry, defaults: dict[str, object]) -> Timing:
        if not (entry.faulty.isdisjoint(TIMING_KEYS) and self._defaults.faulty.isdisjoint(TIMING_KEYS)):
            return _NO_TIMING
        try:
            timing = checks.check(KeyValues(defaults | entry.values).build(Timing))
        except Invalid as error:
            self._report.error(self._place(entry, error.key), error.cause, error.fix)
            return _NO_TIMING
        for advice in checks.warnings(timing):
            self._report.warn(self._place(entry, advice.key), advice.cause, advice.fix)
        if timing.every and (advice_on_day := day_left_open(entry.written("every"), timing)):
            self._report.warn(entry.place("every"), *advice_on_day)
        return timing

    def _job_values(self, entry: Entry) -> dict[str, object]:
        """The entry's own job keys, with `none` as the built-in default."""
        queue = entry.text("queue") or DEFAULT_QUEUE
        if queue != DEFAULT_QUEUE and self._queues is not None and queue not in self._queues:
            error = unknown("queue", queue, [DEFAULT_QUEUE, *self._queues], f"add it: queues: {{{queue}: 1}}")
            self._report.error(entry.place("queue"), error.cause, error.fix)
        self._warn_of_unexpanded(entry)
        written = entry.only(JOB_KEYS).items()
        return {key: JOB_KEYS[key].default if value is None else value for key, value in written}

    def _warn_of_unexpanded(self, entry: Entry) -> None:
        env = entry.values.get("env")
        for name, value in env.items() if isinstance(env, Mapping) else ():
            if _UNEXPANDED.search(value):
                cause = f"env: the $ or ~ in {name} is not expanded"
                fix = "write the value in full, or set the variable in the command"
                self._report.warn(entry.place("env", name), cause, fix)

    def _define_job(self, name: str, entry: Entry) -> None:
        own = self._job_values(entry)
        values = {"cwd": self._folder_of(entry.path)} | self._default_job | own
        if "command" in own or "call" in own:
            values.pop("call" if "command" in own else "command", None)
        if "args" in values:
            values["args"] = self._args(
                values["args"], entry, command="command" in values, call="call" in values
            )
        for key in ("env", "labels"):
            if isinstance(added := entry.values.get(key), Mapping):
                values[key] = {**getattr(self._inherited, key), **added}
        self.jobs[name] = job = KeyValues(values).build(Job)
        self._run_preflight(job, entry, JOB_KEYS)

    def _differences(self, own: dict[str, object], job: Job, entry: Entry) -> KeyValues:
        """Those of a schedule's job keys that change its shared job."""
        if "args" in own:
            own["args"] = self._args(own["args"], entry, command=bool(job.command), call=bool(job.call))
        for key, items in (("env", "variables"), ("labels", "labels")):
            if getattr(job, key) and entry.values.get(key, {}) is None:
                cause = f"{key}: a schedule can't remove its job's {items}"
                self._report.error(entry.place(key), cause, "give it a job of its own")
        own_env = own.pop("env", None)
        # Compared as text: as arguments 1, 1.0 and true differ, though Python holds them equal.
        changes = {
            key: value
            for key, value in own.items()
            if (repr(value) != repr(job.args) if key == "args" else value != getattr(job, key))
        }
        variables = own_env.items() if isinstance(own_env, Mapping) else ()
        if env := {name: value for name, value in variables if job.env.get(name) != value}:
            changes["env"] = env
        if "provider" in entry.values or not self._preflight.keys.isdisjoint(changes):
            merged = KeyValues(changes | {"env": {**job.env, **env}}).laid_over(job)
            self._run_preflight(merged, entry, changes)
        return KeyValues(changes)

    def _args(self, written: object, entry: Entry, *, command: bool, call: bool) -> Arguments | None:
        if written is None or not (command or call):
            return None
        try:
            if written == "":
                fix = 'give a list, or remove the key; [""] is one empty argument'
                raise Invalid("the value is missing", fix)
            return (read_call_args if call else read_command_args)(written) or None
        except Invalid as error:
            self._report.error(self._place(entry, "args"), f"args: {error.cause}", error.fix)
            return None

    def _run_preflight(self, job: Job, entry: Entry, keys: Collection[str]) -> None:
        """Warns about these keys of the job, and about the entry's provider."""
        for advice in self._preflight.check(job, entry.text("provider")):
            if advice.key in keys or advice.key in TIMING_KEYS:
                self._report.warn_of_machine(self._place(entry, advice.key), advice.cause, advice.fix)
        for advice in shell.mistakes(job):
            if advice.key in keys:
                self._report.warn(self._place(entry, advice.key), advice.cause, advice.fix)
