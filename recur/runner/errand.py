"""A short-lived child of the runner, for work that is slow or that needs heavy imports.

The child prints what it wants logged with `report`. Its input closes when the runner wants it to finish.
"""

import json
import os
from contextlib import suppress

from recur.model.recorded import Level
from recur.runner.log import Log
from recur.runner.options import module_command
from recur.runner.supervisor.spawn import in_new_session


def report(kind: str, message: str, level: Level = "info") -> None:
    with suppress(OSError):
        os.write(1, json.dumps([kind, message, level]).encode() + b"\n")


class Errand:
    def __init__(self, log: Log, module: str, *arguments: str) -> None:
        self._log = log
        self._heard = b""
        self.failed = False
        pipes: list[int] = []
        try:
            pipes += os.pipe()
            pipes += os.pipe()
            its_input, self._input, self._output, its_output = pipes
            command = module_command(module, *arguments)
            self._pid = in_new_session(command[0], command, os.environ, (its_input, its_output, its_output))
            pipes = [its_input, its_output]
        finally:
            for pipe in pipes:
                os.close(pipe)
        os.set_blocking(self._output, False)

    def fileno(self) -> int:
        return self._output

    def hurry(self) -> None:
        if self._input >= 0:
            os.close(self._input)
            self._input = -1

    def has_ended(self) -> bool:
        """Logs what it has said. Once this is true, the errand is spent."""
        with suppress(BlockingIOError):
            while chunk := os.read(self._output, 65536):
                *lines, self._heard = (self._heard + chunk).split(b"\n")
                for line in lines:
                    self._relay(line.decode(errors="replace"))
            self.hurry()
            os.close(self._output)
            self.failed = os.waitpid(self._pid, 0)[1] != 0
            return True
        return False

    def _relay(self, line: str) -> None:
        try:
            self._log.say(*json.loads(line))
        except (ValueError, TypeError):
            self._log.say("errand.output", line, "error")
