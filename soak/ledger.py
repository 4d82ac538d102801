"""What the jobs wrote of themselves, in the order in which it happened."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path


@dataclass(frozen=True)
class Entry:
    """A line of the ledger."""

    word: str  # start, clash or end
    schedule: str
    slot: int
    origin: str
    run: int
    attempt: int
    detail: str  # the time, the lock or the exit status


def read_ledger(path: Path) -> list[Entry]:
    return [
        Entry(
            word, name, int(datetime.fromisoformat(slot).timestamp()), origin, int(run), int(attempt), detail
        )
        for word, name, slot, origin, run, attempt, detail in map(str.split, path.read_text().splitlines())
    ]
