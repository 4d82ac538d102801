"""How a runner is asked for, and the command line that starts one in a lean interpreter."""

import json
import sys
from typing import Literal, NamedTuple

OnStop = Literal["wait", "leave", "kill"]
ShownLog = Literal["text", "json"]
LogFormat = ShownLog | Literal["none"]


class Options(NamedTuple):
    """The state is not here: it is RECUR_DB, which keeps a password out of the process's arguments."""

    file: str | None = None  # to sync on SIGHUP
    fingerprint: str | None = None  # of that file as it is now
    queues: list[str] | None = None
    once: bool = False
    only: int | None = None  # see this run through, and take on no slot
    on_stop: OnStop = "wait"
    log_format: LogFormat = "text"
    exit_status: int = 0  # when all goes well from here on

    def command(self) -> list[str]:
        given = {key: value for key, value in self._asdict().items() if value != self._field_defaults[key]}
        return module_command("recur.runner", json.dumps(given))


def module_command(module: str, *arguments: str) -> list[str]:
    # -P keeps a stray `json.py` in the current folder from being imported.
    return [sys.executable, "-P", "-m", module, *arguments]
