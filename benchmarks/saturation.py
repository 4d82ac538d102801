"""Runs per second, when there is always another to start."""

import time
from typing import Any

from benchmarks.contenders.recur import entries
from benchmarks.scratch import Scratch
from benchmarks.work import EACH_SECOND, Job, copies

_WARMING = 2
_WINDOW = 6


def busy_entries(count: int) -> dict[str, dict[str, Any]]:
    """Each owes a run a second, and none is skipped, so a few thousand outpace the machine."""
    busy = entries(copies(Job("busy", EACH_SECOND), count))
    return {name: keys | {"misfire": "all"} for name, keys in busy.items()}


def runs_per_second(scratch: Scratch) -> float:
    """Of the runners that are up now."""
    scratch.starts(at_least=len(scratch.starts()) + 1)
    began = time.time() + _WARMING
    time.sleep(_WARMING + _WINDOW + 0.2)
    return sum(began <= start < began + _WINDOW for start in scratch.starts()) / _WINDOW
