"""Times when the state can't be used: said once, and waited out."""

import signal
import time
from collections.abc import Callable
from typing import TypeVar

from recur.errors import RecurError, Unavailable
from recur.runner.log import Log

Result = TypeVar("Result")

RETRY = 0.5


def tell_of_failure(log: Log, error: Exception) -> None:
    cause = error.cause if isinstance(error, RecurError) else f"{type(error).__name__}: {error}"
    log.trouble("state", f"{cause}; jobs go on, and nothing new starts until this passes")


def tell_of_recovery(log: Log) -> None:
    log.trouble_over("state", "the state is working again")


def patiently(action: Callable[[], Result], log: Log) -> Result:
    """Try until the state answers. For a runner's start, while its signals are still blocked."""
    while True:
        try:
            result = action()
        except Unavailable as error:
            log.trouble("state", f"{error.cause}; waiting for it ({error.fix})")
        else:
            tell_of_recovery(log)
            return result
        time.sleep(RETRY)
        if signal.sigpending() & {signal.SIGTERM, signal.SIGINT}:
            raise SystemExit(0)
