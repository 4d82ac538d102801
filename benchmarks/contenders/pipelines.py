"""Those that run pipelines. Every step of a stage waits for all of the stage before it."""

import json
import shutil
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, Protocol

from benchmarks.contenders.cronstable import Cronstable
from benchmarks.contenders.recur import Recur
from benchmarks.scratch import PATIENCE, PROGRAMS, Scratch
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


class Airflow:
    """LocalExecutor on its default SQLite database, with the DAG in programs/airflow_dag.py.

    Only the scheduler and the API for tasks run. The DAG is parsed once, so there is no DAG processor.
    """

    name: ClassVar[str] = "Airflow"

    def __init__(self, venv: Path) -> None:
        self._airflow = venv / "bin/airflow"

    def repeat(self, scratch: Scratch, stages: Stages) -> None:
        (scratch.folder / "steps.json").write_text(json.dumps([RECORD_START, list(_steps(stages))]))
        (scratch.folder / "dags").mkdir()
        shutil.copy(PROGRAMS / "airflow_dag.py", scratch.folder / "dags")
        with socket.create_server(("127.0.0.1", 0)) as free:
            host, port = free.getsockname()
        scratch.env |= {
            "AIRFLOW_HOME": str(scratch.folder),
            "TMPDIR": str(scratch.folder),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://{host}:{port}/execution/",
            "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.05",  # a step would wait up to 1 s
            "AIRFLOW__WORKERS__EXECUTION_API_TIMEOUT": str(PATIENCE),  # its first answer takes over 5 s
        }
        scratch.timed(self._airflow, "db", "migrate")
        scratch.timed(self._airflow, "dags", "reserialize")
        scratch.launch(self._airflow, "api-server", "--apps=execution", f"--host={host}", f"--port={port}")
        scratch.wait_for(lambda: "Uvicorn running" in scratch.log(), "Airflow's API", pause=0.1)
        scratch.launch(self._airflow, "scheduler", "--skip-serve-logs")


def _steps(stages: Stages) -> Iterator[tuple[str, list[str]]]:
    """Each with those that it waits for."""
    earlier: list[str] = []
    for stage, width in enumerate(stages):
        names = [f"step-{stage}-{number}" for number in range(width)]
        yield from ((name, earlier) for name in names)
        earlier = names
