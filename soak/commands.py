"""An operator who never rests."""

import json
import random
import threading
from collections import Counter

from tests.support.command import Recur


class Operator(threading.Thread):
    def __init__(self, recur: Recur, names: list[str], seed: int) -> None:
        super().__init__(daemon=True)
        self.figures: Counter[str] = Counter()
        self.findings: list[str] = []
        self._recur = recur
        self._names = names
        self._random = random.Random(seed)
        self._is_over = threading.Event()

    def run(self) -> None:
        while not self._is_over.wait(self._random.uniform(0, 0.6)):
            self._act(self._random.choice(self._names))

    def finish(self) -> None:
        self._is_over.set()
        self.join()

    def _act(self, name: str) -> None:
        match verb := self._random.choice(
            ["trigger", "skip", "reevaluate", "pause", "reschedule", "sync", "cancel", "requeue"]
        ):
            case "pause":
                self._command("pause", name, "--for", "3s")
                if self._random.random() < 0.7:
                    self._command("resume", name)
            case "reschedule":
                self._command(verb, name, "--grace", f"{self._random.randint(1, 5)}s")
            case "sync":
                self._command(verb)
            case "cancel" | "requeue":
                state = "running" if verb == "cancel" else self._random.choice(["failed", "skipped"])
                found = self._command("history", "--state", state, "--limit", "1", "--json")
                for run in json.loads(found or "[]"):
                    self._command(verb, run["id"])
            case _:
                self._command(verb, name)

    def _command(self, *words: str) -> str:
        """Its output, if it was done. A refusal is in order, and a crash is not."""
        try:
            done = self._recur(*words, status=None, timeout=120)
            assert done.returncode in (0, 1), done.stderr
        except Exception as error:
            self.findings.append(f"`recur {' '.join(map(str, words))}` failed: {error}")
            return ""
        self.figures["commands refused" if done.returncode else "commands done"] += 1
        return "" if done.returncode else done.stdout
