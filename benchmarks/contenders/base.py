"""What a case needs of a scheduler."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from benchmarks.scratch import Scratch
from benchmarks.work import Job


class Contender(ABC):
    name: ClassVar[str]

    def __init__(self, venv: Path) -> None:
        self.bin = venv / "bin"

    @abstractmethod
    def define(self, scratch: Scratch, jobs: Sequence[Job]) -> None:
        """Write the jobs down, in the scheduler's own form."""

    @abstractmethod
    def start(self, scratch: Scratch) -> object:
        """Launch the scheduler, and return once it would start a job that came due."""

    def timed_start(self, scratch: Scratch) -> float:
        began = time.perf_counter()
        self.start(scratch)
        return time.perf_counter() - began

    def _launch_until_marked(self, scratch: Scratch, *argv: str | Path) -> None:
        """For a scheduler that has been told to make the file `ready`."""
        ready = scratch.folder / "ready"
        scratch.launch(*argv)
        scratch.wait_for(ready.exists, f"{self.name} to be ready")
        ready.unlink()
