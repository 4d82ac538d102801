"""The work, in words that each adapter translates."""

import sys
import time
from typing import NamedTuple

RECORD_START = "exec date +%s.%N >> starts"
EACH_SECOND = "* * * * * *"


class Job(NamedTuple):
    name: str
    cron: str  # seconds first, in UTC
    command: str = RECORD_START
    shell: str = "/bin/sh"
    module: str | None = None  # of programs/, whose `record` is called in place of the command
    preload: bool = False

    @property
    def argv(self) -> list[str]:
        """Python jobs get the same interpreter, whoever starts them."""
        if self.module:
            return [sys.executable, "-c", f"import {self.module}; {self.module}.record()"]
        return [self.shell, "-c", self.command]


def copies(job: Job, count: int) -> list[Job]:
    return [job._replace(name=f"{job.name}-{number}") for number in range(count)]


def cron_at(instant: int) -> str:
    at = time.gmtime(instant)
    return f"{at.tm_sec} {at.tm_min} {at.tm_hour} {at.tm_mday} {at.tm_mon} *"


def idle_jobs(count: int) -> list[Job]:
    """No two share a timing or a command, and none is due within a month."""
    jobs = []
    for number in range(count):
        minute, hour, day = number % 60, number // 60 % 24, number // 1440 % 28 + 1
        month = (time.gmtime().tm_mon + 1 + number // (1440 * 28)) % 12 + 1
        jobs.append(Job(f"idle-{number}", f"0 {minute} {hour} {day} {month} *", f"true {number}"))
    return jobs
