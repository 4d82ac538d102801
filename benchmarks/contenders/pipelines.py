"""Those that run pipelines. Every step of a stage waits for all of the stage before it."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol

from benchmarks.contenders.cronstable import Cronstable
from benchmarks.contenders.recur import Recur
from benchmarks.scratch import PROGRAMS, Scratch
from benchmarks.work import RECORD_START

Stages = Sequence[int]
"""How many steps each has. The first has one."""

_EVERY_TWO_SECONDS = "*/2 * * * * *"


class Pipeline(Protocol):
    name: ClassVar[str]

    def repeat(self, scratch: Scratch, stages: Stages) -> None:
        """Have the pipeline run again and again, with a pause between passes."""


class RecurFlow(Recur):
    def repeat(self, scratch: Scratch, stages: Stages) -> None:
        schedules: dict[str, dict[str, Any]] = {
            name: {"command": RECORD_START, "shell": "/bin/sh"}
            | ({"after": upstreams} if upstreams else {"cron": _EVERY_TWO_SECONDS})
            for name, upstreams in _steps(stages)
        }
        self.write(scratch, schedules, concurrency=max(*stages, 64) + 1)
        self.start(scratch)


class CronstableDag(Cronstable):
    """Its `dags` need a state, and the endpoint for jobs."""

    def repeat(self, scratch: Scratch, stages: Stages) -> None:
        lines = ["state:", f"  path: {json.dumps(str(scratch.folder / 'state'))}"]
        lines += ["dags:", "  - name: pipeline", f'    schedule: "{_EVERY_TWO_SECONDS} *"', "    tasks:"]
        for name, upstreams in _steps(stages):
            lines += [f"      - id: {name}", f"        command: {json.dumps(RECORD_START)}"]
            if upstreams:
                lines += ["        dependsOn:", *(f"          - {upstream}" for upstream in upstreams)]
        (scratch.folder / "dags.yaml").write_text("\n".join(lines) + "\n")
        scratch.launch(self.bin / "cronstable", "-c", "dags.yaml")


class DBOS:
    """A workflow on its default SQLite database, in programs/dbos_app.py."""

    name: ClassVar[str] = "DBOS"

    def __init__(self, venv: Path) -> None:
        self._python = venv / "bin/python"

    def repeat(self, scratch: Scratch, stages: Stages) -> None:
        scratch.launch(self._python, PROGRAMS / "dbos_app.py", RECORD_START, *map(str, stages))


def _steps(stages: Stages) -> Iterator[tuple[str, list[str]]]:
    """Each with those that it waits for."""
    earlier: list[str] = []
    for stage, width in enumerate(stages):
        names = [f"step-{stage}-{number}" for number in range(width)]
        yield from ((name, earlier) for name in names)
        earlier = names
