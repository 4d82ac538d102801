"""Joins valid entries into jobs and schedules: defaults, paths, references, and what they rule out."""

import os
from collections.abc import Collection, Sequence
from typing import Any

from recur.config import when
from recur.config.entry import Entry
from recur.config.presence import Presence
from recur.config.report import Place, Report, unknown
from recur.config.sources import absolute
from recur.config.values import read_call_args, read_command_args
from recur.errors import Invalid
from recur.model.declared import JOB_KEYS, TIMING_KEYS, TIMING_KINDS, Definition, Job, Keys
from recur.timing import keys as timing_keys

_WORK = ("command", "call")
# `cwd` is always stored, since its default depends on the file.
_BUILT_IN: Keys = Job()._asdict() | {"retry": {}, "cwd": None}


class Assembler:
    """Takes calendars, then jobs, then schedules. `queues` is None when it could not be read."""

    def __init__(self, defaults: Entry, queues: Collection[str] | None, report: Report) -> None:
        self.calendars: dict[str, Keys] = {}
        self.jobs: dict[str, Keys] = {}
        self.schedules: dict[str, Definition] = {}
        self._defaults = defaults
        self._queues = queues
        self._report = report
        self._presence = Presence()
        self._exclusions: dict[tuple[str, ...], Keys | None] = {}
        self._shared: dict[str, Place] = {}
        self._borrowers: list[tuple[str, Entry]] = []
        self._default_job = self._job_keys(defaults)
        self._default_timing = {key: value for key, value in defaults.keys.items() if key in TIMING_KEYS}
        if all(map(defaults.has, _WORK)) and not defaults.faulty:
            self._one_of(_WORK, "`defaults`", defaults)

    def add_calendar(self, name: str, entry: Entry) -> None:
        if when.is_days(name):
            self._report.error(
                entry.place(), f"in `exclude`, {name!r} already means days", "rename the calendar"
            )
        parts = [part for items in entry.keys.values() for item in items for part in item]
        self.calendars[name] = timing_keys.merge_calendars(parts)

    def add_job(self, name: str, entry: Entry) -> None:
        self._one_of(_WORK, f"job {name!r}", entry)
        self._shared[name] = entry.place()
        self._define_job(name, entry)

    def add_schedule(self, name: str, entry: Entry) -> None:
        timed = self._one_of(TIMING_KINDS, f"schedule {name!r}", entry)
        timing = self._timing(entry) if timed else {}
        self._one_of((*_WORK, "job"), f"schedule {name!r}", entry)
        self.schedules[name] = Definition(
            name, entry.keys.get("job", name), timing, {}, entry.path, entry.line
        )
        if entry.has("job"):
            self._borrowers.append((name, entry))
        elif name not in self._shared:
            self._define_job(name, entry)
        elif any(map(entry.has, _WORK)) or any(map(self._defaults.has, _WORK)):
            self._report.error(
                entry.place(),
                "schedule {!r} defines a job of its own name, and so does {}:{}".format(
                    name, *self._shared[name]
                ),
                f"rename one, or run that job with `job: {name}`",
            )

    def finish(self) -> None:
        """A schedule may name the job of one further down, so `job` is looked up last."""
        for name, entry in self._borrowers:
            job = entry.keys.get("job")
            own = self._job_keys(entry)
            if job in self.jobs:
                self.schedules[name].job_keys.update(self._differences(own, self.jobs[job], entry))
            elif job:
                error = unknown("job", job, self.jobs, "define it under `jobs`")
                self._report.error(entry.place("job"), error.cause, error.fix)
        self._exclude(self._defaults)  # wrong even when no schedule inherits it

    def _one_of(self, keys: Sequence[str], owner: str, entry: Entry) -> bool:
        given = [key for key in keys if key in entry.keys]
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
        return (self._defaults if key in self._defaults.keys and not entry.has(key) else entry).place(key)

    def _timing(self, entry: Entry) -> Keys:
        keys = self._default_timing | {key: value for key, value in entry.keys.items() if key in TIMING_KEYS}
        sound = entry.faulty.isdisjoint(TIMING_KEYS) and self._defaults.faulty.isdisjoint(TIMING_KEYS)
        if keys.get("exclude") is not None:
            keys["exclude"] = self._exclude(entry if "exclude" in entry.keys else self._defaults)
            sound = sound and keys["exclude"] is not None
        if not sound:
            return {}
        try:
            keys = timing_keys.check_keys(
                {key: value for key, value in keys.items() if value not in (None, {})}
            )
        except Invalid as error:
            self._report.error(self._place(entry, error.key), error.cause, error.fix)
            return {}
        for key, cause, fix in timing_keys.warnings(keys):
            self._report.warn(self._place(entry, key), cause, fix)
        return keys

    def _exclude(self, entry: Entry) -> Keys | None:
        """None when it is wrong."""
        words = tuple(word for item in entry.keys.get("exclude") or () for word in item)
        if words not in self._exclusions:
            try:
                self._exclusions[words] = when.fold_exclusions(words, self.calendars) or {}
            except Invalid as error:
                self._report.error(entry.place("exclude"), f"exclude: {error.cause}", error.fix)
                return None
        return self._exclusions[words]

    def _job_keys(self, entry: Entry) -> Keys:
        """The entry's own, with `none` as the built-in default and with absolute paths."""
        keys = {
            key: _BUILT_IN[key] if value is None else value
            for key, value in entry.keys.items()
            if key in JOB_KEYS
        }
        if "cwd" in keys:
            keys["cwd"] = absolute(keys["cwd"], os.path.dirname(entry.path))
        if "env_file" in keys:
            keys["env_file"] = [absolute(path, os.path.dirname(entry.path)) for path in keys["env_file"]]
        if "/" in (keys.get("python") or ""):
            keys["python"] = absolute(keys["python"], os.path.dirname(entry.path))
        queue = keys.get("queue", "default")
        if queue != "default" and self._queues is not None and queue not in self._queues:
            error = unknown("queue", queue, ["default", *self._queues], f"add it: queues: {{{queue}: 1}}")
            self._report.error(entry.place("queue"), error.cause, error.fix)
        return keys

    def _define_job(self, name: str, entry: Entry) -> None:
        own = self._job_keys(entry)
        keys = self._default_job | own
        if "command" in own or "call" in own:
            keys.pop("call" if "command" in own else "command", None)
        if "env" in self._default_job and entry.keys.get("env") is not None:
            keys["env"] = self._default_job["env"] | own["env"]
        if "cwd" not in keys:
            keys["cwd"] = os.path.dirname(entry.path)
        if "args" in keys:
            keys["args"] = self._args(keys["args"], keys, entry)
        self.jobs[name] = job = {key: value for key, value in keys.items() if value != _BUILT_IN[key]}
        self._warn_of_absences(job, entry, job)

    def _differences(self, keys: Keys, job: Keys, entry: Entry) -> Keys:
        if "args" in keys:
            keys["args"] = self._args(keys["args"], job, entry)
        inherited = job.get("env", {})
        if inherited and entry.keys.get("env", {}) is None:
            self._report.error(
                entry.place("env"),
                "env: a schedule can't remove its job's variables",
                "give it a job of its own",
            )
        env = {name: value for name, value in keys.pop("env", {}).items() if inherited.get(name) != value}
        differences = {
            key: value for key, value in keys.items() if not _same(key, value, job.get(key, _BUILT_IN[key]))
        }
        if env:
            differences["env"] = env
        self._warn_of_absences(job | differences | {"env": inherited | env}, entry, differences)
        return differences

    def _args(self, node: Any, job: Keys, entry: Entry) -> Any:
        if node is None or ("command" not in job and "call" not in job):
            return None
        try:
            if node == "":
                raise Invalid(
                    "the value is missing", 'give a list, or remove the key; [""] is one empty argument'
                )
            return (read_call_args if "call" in job else read_command_args)(node) or None
        except Invalid as error:
            self._report.error(self._place(entry, "args"), f"args: {error.cause}", error.fix)
            return None

    def _warn_of_absences(self, job: Keys, entry: Entry, own: Collection[str]) -> None:
        provider = entry.keys.get("provider")
        for key, cause, fix in self._presence.check(job | {"provider": provider} if provider else job):
            if key in own or key == "provider":
                self._report.warn(self._place(entry, key), cause, fix)


def _same(key: str, value: Any, other: Any) -> bool:
    # As arguments, 1, 1.0 and true differ, though Python holds them equal.
    return repr(value) == repr(other) if key == "args" else bool(value == other)
