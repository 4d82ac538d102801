"""The processes that a runner answers for, from their order to the commit of their end."""

import time
from collections.abc import Collection, Iterable
from itertools import count

from recur.model.outcome import Outcome, Output
from recur.ops.engine.claim import Order, Ticket
from recur.ops.engine.presence import Orphan
from recur.runner.clock import Clock
from recur.runner.log import Log
from recur.runner.spool import read_output
from recur.runner.supervision import Supervision

_LONGEST_BACKOFF = 5
_ONE_START = 0.002  # rather more than a process takes to start
_LONGEST_RUSH = 2


class Workload:
    def __init__(self, spool: str, runner: str, clock: Clock, log: Log) -> None:
        self.supervision = Supervision(spool, runner)
        self.ended: list[tuple[Ticket, Outcome]] = []  # and not yet committed
        self.thwarted: set[int] = set()  # the runs that a shortage has kept from starting
        self._spool = spool
        self._runner = runner
        self._clock = clock
        self._log = log
        self._numbers = count(1)
        self._going: dict[str, Ticket] = {}
        self._hooks = 0
        self._backoff = self._resting_until = self._thwarted_at = self._rushed_until = 0.0
        self._shown: dict[str, int] = {}

    @property
    def running(self) -> int:
        """Attempts, not hooks."""
        return len(self._going) - self._hooks

    def going(self) -> Collection[Ticket]:
        return self._going.values()

    def rest(self) -> float:
        """Seconds for which to start nothing, because the machine was short of something."""
        return max(self._resting_until - time.monotonic(), 0)

    def keys(self) -> set[str]:
        return {*self._going, *(ticket.key for ticket, _ in self.ended)}

    def new_key(self) -> str:
        return f"{self._runner}-{next(self._numbers)}"

    def start(self, orders: list[Order]) -> None:
        for ticket, job, variables, fault in orders:
            if fault:
                self.ended.append((ticket, Outcome(ticket.key, "start", detail=fault)))
            else:
                self._follow(ticket)
                self.supervision.start(ticket.key, job, variables)
        self.supervision.flush()
        now = time.monotonic()
        self._rushed_until = min(max(self._rushed_until, now) + len(orders) * _ONE_START, now + _LONGEST_RUSH)

    def rush(self) -> float:
        """Seconds for which the supervisor is likely to be busy with the starts that it was given."""
        return max(self._rushed_until - time.monotonic(), 0) if self._going else 0

    def never_started(self, ticket: Ticket) -> None:
        self.ended.append((ticket, Outcome(ticket.key, "unbegun")))

    def adopt(self, orphan: Orphan) -> None:
        ticket, deadline = orphan
        if ticket.key not in self._going:
            self._follow(ticket)
            self.supervision.adopt(ticket.key, ticket.owner, deadline and deadline - self._clock.skew())

    def stop(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.supervision.stop(key)

    def gather(self) -> None:
        for outcome in self.supervision.collect():
            ticket = self._going.pop(outcome.key)
            self._hooks -= ticket.hook is not None
            self._shown.pop(outcome.key, None)
            if ticket.owner == self._runner:
                self._note_shortage(ticket, outcome)
            if skew := self._clock.skew():
                started, ended = (time_ and time_ + skew for time_ in (outcome.started, outcome.ended))
                outcome = outcome._replace(started=started, ended=ended)
            self.ended.append((ticket, outcome))

    def committed(self, count_: int) -> None:
        """The first so many of `ended` are in the state."""
        self.supervision.forget([ticket.key for ticket, _ in self.ended[:count_]])
        del self.ended[:count_]

    def fresh_output(self) -> list[tuple[int, str, Output]]:
        """Of each attempt that has printed more since this was last asked."""
        fresh = []
        for key, ticket in self._going.items():
            output = None if ticket.hook else read_output(self._spool, ticket.owner, key)
            if output and output.size > self._shown.get(key, 0):
                self._shown[key] = output.size
                fresh.append((ticket.run, key, output))
        return fresh

    def _follow(self, ticket: Ticket) -> None:
        self._going[ticket.key] = ticket
        self._hooks += ticket.hook is not None

    def _note_shortage(self, ticket: Ticket, outcome: Outcome) -> None:
        if outcome.ending == "unbegun":
            self.thwarted.add(ticket.run)
            self._thwarted_at = time.time()
            if not self.rest():
                self._backoff = min(2 * self._backoff or 0.1, _LONGEST_BACKOFF)
                self._resting_until = time.monotonic() + self._backoff
            self._log.trouble("starts", f"can't start jobs; they wait, and lose nothing: {outcome.detail}")
        elif self.thwarted and (outcome.started or 0) > self._thwarted_at:
            self._backoff = 0
            self.thwarted.clear()
            self._log.trouble_over("starts", "jobs are starting again")
