"""What a runner sleeps on: its signals, its wake-up pipe, its jobs and the clock."""

import os
import select
import signal
import time
from collections.abc import Sequence
from typing import Protocol

from recur.runner.clock import Gap, StateClock
from recur.runner.in_flight import InFlight
from recur.runner.job_output import OutputCopier
from recur.runner.log import Log
from recur.runner.systemd import Systemd
from recur.store.wakeup import WakeupPipe

HANDLED_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

_LONGEST_WAIT_SECONDS = 1.0  # select's timeout ignores a suspend and steps of the clock
_FORWARDING_SECONDS = 0.2


class Readable(Protocol):
    def fileno(self) -> int: ...


def block_signals() -> None:
    """Until `Signals` is made, so that none is lost and none kills us."""
    signal.pthread_sigmask(signal.SIG_BLOCK, HANDLED_SIGNALS)


class Signals:
    """Readable when a signal has come."""

    def __init__(self) -> None:
        self._pipe, writer = os.pipe()
        os.set_blocking(self._pipe, False)
        os.set_blocking(writer, False)
        signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
        for number in HANDLED_SIGNALS:
            signal.signal(number, lambda *_: None)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it were ignored, we would get no exit statuses
        signal.pthread_sigmask(signal.SIG_UNBLOCK, HANDLED_SIGNALS)

    def fileno(self) -> int:
        return self._pipe

    def take(self) -> set[int]:
        try:
            return set(os.read(self._pipe, 256))
        except BlockingIOError:
            return set()

    def discard_copies(self) -> None:
        """A signal to our process group comes twice if a wrapper, which is in it too, passes its own on."""
        time.sleep(_FORWARDING_SECONDS)
        self.take()


class Sleeper:
    def __init__(
        self,
        clock: StateClock,
        wakeup_pipe: WakeupPipe,
        in_flight: InFlight,
        systemd: Systemd,
        copier: OutputCopier,
        log: Log,
    ) -> None:
        self._clock = clock
        self._wakeup_pipe = wakeup_pipe
        self._in_flight = in_flight
        self._systemd = systemd
        self._copier = copier
        self._log = log

    def sleep(self, seconds: float, watched: Sequence[Readable | int]) -> Gap | None:
        """Ends early if one of `watched` is readable, the pipe is written to or deleted, or a process ends.

        So it does when a process outlives SIGKILL. It also ends at a gap in the clock, and returns that.
        """
        in_flight, supervisor = self._in_flight, self._in_flight.supervisor
        ended_before, survivors_before = len(in_flight.ended), dict(supervisor.survivors)
        monotonic_deadline, deadline = time.monotonic() + seconds, self._clock.now() + seconds
        while (left := min(monotonic_deadline - time.monotonic(), deadline - self._clock.now())) > 0:
            supervisor_timeout = supervisor.timeout()
            timeouts = (
                left * 0.998 if left > 0.02 else left,  # Linux may wake us 0.1% late
                _LONGEST_WAIT_SECONDS,
                self._systemd.watchdog_seconds,
                supervisor_timeout,
                self._copier.poll(),
            )
            timeout = min(timeout for timeout in timeouts if timeout is not None)
            to_write = [self._log] if self._log.has_unwritten else []
            ready, _, _ = select.select([*watched, self._wakeup_pipe, supervisor], to_write, [], timeout)
            if gap := self._clock.check_for_gap():
                return gap
            if (ready and ready != [supervisor]) or not self._wakeup_pipe.exists():
                break
            self._systemd.feed_watchdog()
            self._log.flush()
            if ready or supervisor_timeout is not None:
                in_flight.collect()
            if len(in_flight.ended) > ended_before or supervisor.survivors != survivors_before:
                break
        return None
