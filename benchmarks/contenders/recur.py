"""recur: the installed command, with its defaults, but for `concurrency` and the job's `shell`.

It is ready when it tells systemd so.
"""

import json
import select
import socket
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.contenders.base import Contender
from benchmarks.scratch import Scratch
from benchmarks.work import Job


class Recur(Contender):
    name = "recur"

    def __init__(self) -> None:
        super().__init__(Path(sys.prefix))

    def define(self, scratch: Scratch, jobs: Sequence[Job]) -> None:
        self.write(scratch, entries(jobs), concurrency=max(len(jobs), 64))

    def write(self, scratch: Scratch, schedules: dict[str, dict[str, Any]], **settings: Any) -> None:
        """A schedules file in block style, as people write it."""
        lines = [f"{key}: {json.dumps(value)}" for key, value in settings.items()] + ["schedules:"]
        for name, keys in schedules.items():
            lines += [f"  {name}:", *(f"    {key}: {json.dumps(value)}" for key, value in keys.items())]
        (scratch.folder / "schedules.yaml").write_text("\n".join(lines) + "\n")
        scratch.env.setdefault("RECUR_DB", str(scratch.folder / "state.db"))
        scratch.env.setdefault("RECUR_SPOOL", str(scratch.folder))

    def start(self, scratch: Scratch, *flags: str, **env: str) -> subprocess.Popen[bytes]:
        address = scratch.folder / "notify"
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.bind(str(address))
            runner = scratch.launch(self.bin / "recur", "run", *flags, NOTIFY_SOCKET=str(address), **env)
            scratch.wait_for(
                lambda: select.select([systemd], [], [], 0)[0] and b"READY=1" in systemd.recv(4096),
                "recur to be ready",
            )
        address.unlink()
        return runner

    def timed(self, scratch: Scratch, *arguments: str) -> float:
        return scratch.timed(self.bin / "recur", *arguments)


def entries(jobs: Sequence[Job]) -> dict[str, dict[str, Any]]:
    return {job.name: {"cron": job.cron, **_action(job)} for job in jobs}


def _action(job: Job) -> dict[str, Any]:
    if job.module is None:
        return {"command": job.command, "shell": job.shell}
    return {"call": f"{job.module}:record"} | ({"preload": job.module} if job.preload else {})
