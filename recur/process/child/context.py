"""What a function is told of its run. Users know it as `recur.RunContext`."""

from __future__ import annotations

import os
from datetime import date, datetime, timezone

TYPE_CHECKING = False  # every job would pay for `typing` at its exit
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def _read_json(path: str) -> Any:
    import json

    with open(path, encoding="utf-8") as file:
        return json.load(file)


class RunContext:
    """The `run` argument of a job's function. A test gives only what it needs: `RunContext(attempt=2)`."""

    def __init__(
        self,
        *,
        id: int = 1,
        schedule: str | None = None,
        job: str = "test",
        origin: str = "trigger",
        slot: datetime | None = None,
        stamp: str | None = None,
        since: datetime | None = None,
        missed: int = 0,
        attempt: int = 1,
        run_count: int = 1,
        upstream: dict[str, Any] | None = None,
        exit_code: int | None = None,
        reason: str | None = None,
        output: str | None = None,
    ) -> None:
        self.id = self.run_id = id
        self.schedule = schedule
        self.job = job
        self.origin = origin
        self.slot = slot or datetime.now(timezone.utc).replace(microsecond=0)
        self.stamp = stamp or f"{self.slot:%Y%m%dT%H%M%S}"
        self.since = since
        self.missed = missed
        self.attempt = attempt
        self.run_count = run_count
        self.upstream = upstream or {}
        self.exit_code = exit_code
        self.reason = reason
        self.output = output

    @classmethod
    def from_environment(cls) -> RunContext:
        """From the RECUR_ variables, which a script that a `command` starts has too."""

        def read(name: str, convert: Callable[[str], Any] = str) -> Any:
            text = os.environ.get(f"RECUR_{name}")
            return convert(text) if text else None

        return cls(
            id=read("RUN_ID", int),
            schedule=read("SCHEDULE"),
            job=read("JOB"),
            origin=read("ORIGIN"),
            slot=read("SLOT", datetime.fromisoformat),
            stamp=read("STAMP"),
            since=read("SINCE", datetime.fromisoformat),
            missed=read("MISSED", int),
            attempt=read("ATTEMPT", int),
            run_count=read("RUN_COUNT", int),
            upstream=read("UPSTREAM", _read_json),
            exit_code=read("EXIT_CODE", int),
            reason=read("REASON"),
            output=os.environ.get("RECUR_OUTPUT"),
        )

    @property
    def date(self) -> date:
        return self.slot.date()

    def __repr__(self) -> str:
        return f"RunContext({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"
