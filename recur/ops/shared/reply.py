"""What an action answers."""

from typing import NamedTuple

from recur.model.declared import Keys
from recur.model.recorded import Run, Schedule


class Reply(NamedTuple):
    """What an action did, and what happens next."""

    message: str
    schedules: tuple[Schedule, ...] = ()
    runs: tuple[Run, ...] = ()
    data: Keys | None = None
