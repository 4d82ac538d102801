"""cronstable, with its `speedups` extra (uvloop, orjson, isal) and otherwise its defaults.

It has no limit on runs at once. A Python job is an argument list, so no shell comes first.
It is ready when an `@reboot` job has run, which it starts on the first pass of its loop.
"""

import json
import os
from collections.abc import Sequence

from benchmarks.contenders.base import Contender
from benchmarks.scratch import Scratch
from benchmarks.work import Job


class Cronstable(Contender):
    """It keeps nothing across a restart."""

    name = "cronstable"

    def define(self, scratch: Scratch, jobs: Sequence[Job]) -> None:
        _write(scratch, "jobs.yaml", "jobs:\n" + "".join(map(_entry, jobs)))

    def start(self, scratch: Scratch) -> None:
        # With a state, an `@reboot` job runs once for each boot, so each launch has one of its own.
        probe = Job(f"ready-{os.urandom(4).hex()}", "@reboot", ": > ready")
        _write(scratch, "ready.yaml", "jobs:\n" + _entry(probe))
        self._launch_until_marked(scratch, self.bin / "cronstable", "-c", "conf")


class DurableCronstable(Cronstable):
    """With a `state`. The endpoint that this would open to jobs is off, since they don't use it."""

    name = "durable cronstable"

    def define(self, scratch: Scratch, jobs: Sequence[Job]) -> None:
        super().define(scratch, jobs)
        path = json.dumps(str(scratch.folder / "state"))
        _write(scratch, "state.yaml", f"state:\n  path: {path}\n  jobApi:\n    enabled: false\n")


class CrontabCronstable(Cronstable):
    """From a classic crontab, which it reads far faster than YAML, but which holds no names or options."""

    name = "cronstable from a crontab"

    def define(self, scratch: Scratch, jobs: Sequence[Job]) -> None:
        lines = (f"{job.cron.removeprefix('0 ')} {job.command}\n" for job in jobs)
        _write(scratch, "jobs.crontab", "".join(lines))


def _entry(job: Job) -> str:
    schedule = job.cron if job.cron.startswith("@") else f"{job.cron} *"  # with seconds, it wants a year
    lines = [f"- name: {job.name}", f"  schedule: {json.dumps(schedule)}"]
    if job.module:
        lines += ["  command:", *(f"    - {json.dumps(word)}" for word in job.argv)]
    else:
        lines += [f"  command: {json.dumps(job.command)}"]
        lines += [f"  shell: {job.shell}"] if job.shell != "/bin/sh" else []  # less for it to parse
    return "".join(f"  {line}\n" for line in lines)


def _write(scratch: Scratch, name: str, text: str) -> None:
    (scratch.folder / "conf").mkdir(exist_ok=True)
    (scratch.folder / "conf" / name).write_text(text)
