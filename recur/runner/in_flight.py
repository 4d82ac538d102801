"""The processes that a runner is responsible for, from their claim to the commit of their end."""

import time
from collections.abc import Collection, Iterable
from itertools import count

from recur.engine.claim import StartRequest
from recur.engine.heartbeats import OpenProcess
from recur.model.outcome import Ending, Outcome, Output
from recur.model.run import ProcessRef
from recur.process.client import SupervisorClient
from recur.process.messages import Timeouts
from recur.process.spool import read_output, read_pid
from recur.runner.clock import StateClock
from recur.runner.log import Log
from recur.structs import replace

_FIRST_BACKOFF_SECONDS = 0.1
_LONGEST_BACKOFF_SECONDS = 5


class InFlight:
    def __init__(self, spool: str, runner_id: str, clock: StateClock, log: Log) -> None:
        self.supervisor = SupervisorClient(spool, runner_id, Timeouts(), on_crash=log.bug)
        self.ended: list[tuple[ProcessRef, Outcome]] = []  # and not yet committed
        self.deferred_runs: set[int] = set()  # a shortage has kept these from starting
        self._spool = spool
        self._runner_id = runner_id
        self._clock = clock
        self._log = log
        self._key_numbers = count(1)
        self._running: dict[str, ProcessRef] = {}
        self._copied_bytes: dict[str, int] = {}
        self._stored_survivors: dict[str, int] = {}
        self._stored_pids: set[str] = set()
        self._backoff_seconds = self._backoff_until = self._deferred_at = 0.0

    def running(self) -> Collection[ProcessRef]:
        return self._running.values()

    def running_attempts(self) -> int:
        return sum(ref.hook is None for ref in self._running.values())

    def keys(self) -> set[str]:
        return {*self._running, *(ref.key for ref, _ in self.ended)}

    def new_key(self) -> str:
        return f"{self._runner_id}-{next(self._key_numbers)}"

    def backoff_left(self) -> float:
        """Seconds for which to start nothing, because the machine was short of a resource."""
        return max(self._backoff_until - time.monotonic(), 0)

    def start(self, requests: Iterable[StartRequest]) -> None:
        for request in requests:
            ref = request.ref
            if request.error:
                self.ended.append((ref, Outcome(ref.key, Ending.START, detail=request.error)))
            else:
                self._running[ref.key] = ref
                self.supervisor.start(ref.key, request.job, request.variables, request.upstream)
        self.supervisor.flush()

    def give_back(self, ref: ProcessRef) -> None:
        """It was claimed, and will not be started."""
        self.ended.append((ref, Outcome(ref.key, Ending.UNBEGUN)))

    def adopt(self, orphan: OpenProcess) -> None:
        ref = orphan.ref
        if ref.key not in self._running:
            self._running[ref.key] = ref
            deadline = orphan.deadline and orphan.deadline - self._clock.skew()
            self.supervisor.adopt(ref.key, ref.owner, deadline)

    def stop(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.supervisor.stop(key)

    def collect(self) -> None:
        """Move the processes that have ended to `ended`, with their times on the state's clock."""
        for outcome in self.supervisor.collect():
            ref = self._running.pop(outcome.key)
            self._copied_bytes.pop(outcome.key, None)
            self._stored_survivors.pop(outcome.key, None)
            self._stored_pids.discard(outcome.key)
            if ref.owner == self._runner_id:
                self._update_backoff(ref, outcome)
            if skew := self._clock.skew():
                started, ended = (instant and instant + skew for instant in (outcome.started, outcome.ended))
                outcome = replace(outcome, started=started, ended=ended)
            self.ended.append((ref, outcome))

    def forget_committed(self, how_many: int) -> None:
        """The first so many of `ended` are now in the state."""
        self.supervisor.forget([ref.key for ref, _ in self.ended[:how_many]])
        del self.ended[:how_many]

    def take_new_output(self) -> list[tuple[int, str, Output]]:
        """The run, key and output of each attempt that has printed more since the last call."""
        outputs = []
        for key, ref in self._running.items():
            more = self._copied_bytes.get(key, 0) + 1
            if not ref.hook and (output := read_output(self._spool, ref.owner, key, at_least=more)):
                self._copied_bytes[key] = output.size
                outputs.append((ref.run, key, output))
        return outputs

    def new_pids(self) -> list[tuple[int, str, int]]:
        """The run, key and pid of each attempt whose pid is known, and not yet stored."""
        return [
            (ref.run, key, pid)
            for key, ref in self._running.items()
            if not ref.hook
            and key not in self._stored_pids
            and (pid := read_pid(self._spool, ref.owner, key))
        ]

    def note_pids_stored(self, keys: Iterable[str]) -> None:
        self._stored_pids.update(keys)

    def new_survivors(self) -> list[tuple[ProcessRef, int]]:
        """The process groups that have outlived SIGKILL, and are not yet stored."""
        return [
            (self._running[key], group)
            for key, group in self.supervisor.survivors.items()
            if key in self._running and group != self._stored_survivors.get(key)
        ]

    def note_survivor_stored(self, key: str, group: int) -> None:
        self._stored_survivors[key] = group

    def _update_backoff(self, ref: ProcessRef, outcome: Outcome) -> None:
        if outcome.ending is Ending.UNBEGUN:
            self.deferred_runs.add(ref.run)
            self._deferred_at = time.time()
            if not self.backoff_left():
                doubled = 2 * self._backoff_seconds or _FIRST_BACKOFF_SECONDS
                self._backoff_seconds = min(doubled, _LONGEST_BACKOFF_SECONDS)
                self._backoff_until = time.monotonic() + self._backoff_seconds
            self._log.failing("starts", f"can't start jobs, so they stay pending: {outcome.detail}")
        elif self.deferred_runs and (outcome.started or 0) > self._deferred_at:
            self._backoff_seconds = 0
            self.deferred_runs.clear()
            self._log.recovered("starts", "jobs are starting again")
