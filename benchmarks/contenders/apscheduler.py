"""APScheduler 3, in programs/apscheduler_app.py.

Its SQLite job store is in WAL with `synchronous=FULL`, as recur's is. A thread of its default pool of ten
runs the job's process, and no run is dropped for being late. It logs nothing and keeps no history.
On a restart it trusts its store and adds nothing, though it would then miss an edit of the jobs.
"""

import json
from collections.abc import Sequence

from benchmarks.contenders.base import Contender
from benchmarks.scratch import PROGRAMS, Scratch
from benchmarks.work import Job


class APScheduler(Contender):
    name = "APScheduler"

    def define(self, scratch: Scratch, jobs: Sequence[Job]) -> None:
        lines = (json.dumps([job.name, job.cron, job.module, job.argv]) + "\n" for job in jobs)
        (scratch.folder / "jobs.jsonl").write_text("".join(lines))
        self._arguments = ["10"]

    def start(self, scratch: Scratch) -> None:
        app = PROGRAMS / "apscheduler_app.py"
        self._launch_until_marked(scratch, self.bin / "python", app, *self._arguments)


class WideAPScheduler(APScheduler):
    """With its limit lifted, as recur's is. That is not always faster, so bursts are given to both."""

    name = "APScheduler with a thread a job"

    def define(self, scratch: Scratch, jobs: Sequence[Job]) -> None:
        super().define(scratch, jobs)
        self._arguments = [str(len(jobs))]


class ForkingAPScheduler(APScheduler):
    """Its process pool, on a fork server that has imported the job. A worker takes one job and exits."""

    name = "forking APScheduler"

    def define(self, scratch: Scratch, jobs: Sequence[Job]) -> None:
        super().define(scratch, jobs)
        self._arguments += {job.module for job in jobs if job.module}
