"""A runner's options, and the command line that starts one with them."""

import json
import os
from enum import StrEnum

import msgspec
from msgspec import Struct

from recur.engine.heartbeats import SILENT_AFTER_SECONDS
from recur.model.codec import to_json
from recur.process.spec import ExecSpec, module_spec
from recur.store.database import FROZEN_AFTER_SECONDS


class OnStop(StrEnum):
    WAIT = "wait"
    LEAVE = "leave"
    KILL = "kill"


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class JobOutput(StrEnum):
    """Whose output goes to the runner's log."""

    ALL = "all"
    FAILED = "failed"  # only the end of it
    NONE = "none"


class Intervals(Struct, frozen=True, kw_only=True):
    heartbeat_seconds: float = 3  # on a shared state
    peer_check_seconds: float = 1  # between looks at other runners, and copies of live output
    silent_after_seconds: float = SILENT_AFTER_SECONDS
    frozen_after_seconds: float = FROZEN_AFTER_SECONDS


class Options(Struct, frozen=True, kw_only=True):
    """The state is not here: it is RECUR_DB, which keeps a password out of the process's arguments."""

    file: str | None = None  # to sync on SIGHUP
    fingerprint: str | None = None  # of that file as it is now
    queues: tuple[str, ...] | None = None
    once: bool = False
    only_run: int | None = None  # finish this run, and schedule no slot
    on_stop: OnStop = OnStop.WAIT
    log_format: LogFormat | None = LogFormat.TEXT  # None logs nothing
    job_output: JobOutput = JobOutput.FAILED
    exit_status: int = 0  # unless something fails later
    intervals: Intervals = Intervals()

    @staticmethod
    def from_json(text: str) -> "Options":
        return msgspec.convert(json.loads(text), Options)

    def exec_spec(self) -> ExecSpec:
        return module_spec("recur.runner", json.dumps(to_json(self)), env=os.environ)
