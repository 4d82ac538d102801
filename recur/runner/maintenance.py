"""What a runner does between steps: heartbeats, adopting dead runners' jobs, warming up, and pruning."""

import math
import time
from collections.abc import Iterator
from contextlib import suppress

from recur.engine import heartbeats, retention
from recur.engine.step import NextWake, StepResult, coming_jobs
from recur.errors import Unavailable
from recur.model.event import Actor, Level
from recur.model.timing import Instant
from recur.process import spool
from recur.runner.in_flight import InFlight
from recur.runner.log import Log
from recur.runner.lookout import Lookout
from recur.runner.options import Intervals
from recur.runner.startup import RegisteredRunner
from recur.store import attempts, hooks, meta, runners, wakeup
from recur.store.unit_of_work import unit_of_work

_LOCAL_HEARTBEAT_SECONDS = 300  # on SQLite a heartbeat only dates a crash
_WARM_AHEAD_SECONDS = 10
_UNCERTAIN_COMMIT_SECONDS = 60  # for how long a commit that seemed to fail may still land
_PIPE_RESTORE_SECONDS = 5  # for other runners to find their pipes deleted too, and restore them
_PRUNE_PAUSE_SECONDS = 0.005  # between batches
_PRUNE_SLOT_MARGIN_SECONDS = 0.05  # no batch begins this close to a slot,
_PRUNE_LONGEST_PAUSE_SECONDS = 0.25  # unless the last one was this long ago
_NEVER = -math.inf


class Maintenance:
    """Its timers are on the monotonic clock."""

    def __init__(
        self, registration: RegisteredRunner, in_flight: InFlight, intervals: Intervals, log: Log
    ) -> None:
        self.has_peers = True  # another runner is up, or has left work behind
        self._db = registration.db
        self._runner = registration.runner
        self._actor = Actor.runner(registration.runner.host)
        self._clock = registration.clock
        self._wakeup_pipe = registration.wakeup_pipe
        self._in_flight = in_flight
        self._intervals = intervals
        self._log = log
        self._heartbeat_seconds = intervals.heartbeat_seconds if self._db.shared else _LOCAL_HEARTBEAT_SECONDS
        self._heartbeat_at = self._connected_since = time.monotonic()
        self._peers_checked_at = self._warmed_at = self._pruned_at = self._pipe_restored_at = _NEVER
        self._uncertain_until = _NEVER
        self._has_swept = False
        self.lookout = Lookout(self._db, self._actor)
        self._pruning: Iterator[None] | None = None

    def note_disconnection(self) -> None:
        self._connected_since = time.monotonic()
        self._uncertain_until = self._connected_since + _UNCERTAIN_COMMIT_SECONDS
        self._heartbeat_at = self._peers_checked_at = _NEVER
        self._pruning = None

    def before_step(self, *, may_adopt: bool) -> None:
        """The work that can't wait, however busy the runner is."""
        if self._wakeup_pipe.restore():
            self._pipe_restored_at = time.monotonic()
            self.note_disconnection()  # without the pipe, we may have been taken for dead
        monotonic = time.monotonic()
        if monotonic >= self._heartbeat_at + self._heartbeat_seconds:
            self._send_heartbeat()
            self._heartbeat_at = monotonic
        if monotonic >= self._next_peer_check():
            if may_adopt and monotonic > self._pipe_restored_at + _PIPE_RESTORE_SECONDS:
                self._adopt_from_dead_runners()
            if monotonic < self._uncertain_until:
                self._reconcile_claims()
            if self._db.shared:
                self._copy_live_output()
                self._copy_pids()
                self._handle_stale_runners()
            self._peers_checked_at = monotonic

    def after_step(self, result: StepResult, *, full: bool) -> float:
        """With `full`, also warm up and prune. Returns the seconds until more maintenance is due."""
        self.has_peers |= result.has_peers
        self._store_survivors()
        due = min(self._heartbeat_at + self._heartbeat_seconds, self._next_peer_check())
        waits = [due - time.monotonic()]
        if self._runner.keeps_schedules:
            waits.append(self._look_for_trouble(result))
        if full:
            now = self._clock.now()
            waits += [self._warm_up(result.next_wake.slot, now), self._prune_a_batch(result.next_wake, now)]
        return min(waits)

    def prune_if_due(self) -> None:
        now = self._clock.now()
        if retention.next_pass(meta.PRUNING.get(self._db), meta.SETTINGS.get(self._db).keep, now) <= now:
            list(retention.prune(self._db, self._actor))

    def deregister(self) -> None:
        db, in_flight = self._db, self._in_flight
        with suppress(Unavailable):
            with unit_of_work(db, self._actor) as work:
                heartbeats.deregister(work, self._runner, in_flight.running_attempts())
            self._log.events(work.events)
            if not in_flight.keys():  # otherwise the pipe, with no reader, tells the next runner to adopt
                self._wakeup_pipe.remove()
        in_flight.supervisor.close()
        self._wakeup_pipe.close()
        wakeup.notify_all(db.folder)

    def _send_heartbeat(self) -> None:
        heartbeats.beat(self._db, self._runner)
        self._clock.synchronise()
        if time.monotonic() > self._heartbeat_at + 2 * self._heartbeat_seconds:
            self._connected_since = time.monotonic()

    def _next_peer_check(self) -> float:
        is_needed = self.has_peers or self._db.shared or time.monotonic() < self._uncertain_until
        return self._peers_checked_at + self._intervals.peer_check_seconds if is_needed else math.inf

    def _adopt_from_dead_runners(self) -> None:
        """Of this host only: the spool is what tells how their jobs end."""
        db = self._db
        peers = heartbeats.accountable(db) - {self._runner.id}
        if dead := {peer for peer in peers if heartbeats.is_dead_here(db, peer)}:
            with unit_of_work(db, self._actor) as work:
                orphans = heartbeats.adopt(work, self._runner, dead)
            self._log.events(work.events)
            for orphan in orphans:
                self._in_flight.adopt(orphan)
            for runner_id in dead:
                wakeup.remove(db.folder, runner_id)
        self.has_peers = bool(peers - dead)
        if dead or not self._has_swept:
            self._sweep_spool()

    def _sweep_spool(self) -> None:
        owners = spool.owners(self._db.spool)  # first, so that a runner that starts meanwhile is spared
        with self._db.reading():
            keys = {process.ref.key for process in heartbeats.open_processes(self._db)}
            owners -= {runner.id for runner in runners.unstopped(self._db)}
        self._in_flight.supervisor.sweep(keys, owners)
        self._has_swept = True

    def _reconcile_claims(self) -> None:
        """A commit may have landed although we were told that it failed."""
        known_keys = self._in_flight.keys()
        for process in heartbeats.open_processes(self._db):
            if process.runner == self._runner.id and process.ref.key not in known_keys:
                if process.ref.owner == self._runner.id:
                    self._in_flight.give_back(process.ref)
                else:
                    self._in_flight.adopt(process)

    def _copy_live_output(self) -> None:
        """Other hosts can't read our spool."""
        if outputs := self._in_flight.take_new_output():
            with self._db.writing(exclusive=False):
                attempts.put_outputs(self._db, outputs)

    def _copy_pids(self) -> None:
        if pids := self._in_flight.new_pids():
            with self._db.writing(exclusive=False):
                attempts.put_pids(self._db, pids)
            self._in_flight.note_pids_stored(key for _, key, _ in pids)

    def _store_survivors(self) -> None:
        for ref, group in self._in_flight.new_survivors():
            with self._db.writing(exclusive=False):
                if ref.hook:
                    hooks.put_survivor(self._db, ref.key, group)
                else:
                    attempts.put_survivor(self._db, ref.run, ref.key, group)
            self._in_flight.note_survivor_stored(ref.key, group)
            message = f"process group {group} of run {ref.run} has outlived SIGKILL; see `recur status`"
            self._log.write("run.unkillable", message, Level.ERROR)

    def _handle_stale_runners(self) -> None:
        silent_after = self._intervals.silent_after_seconds
        # After an outage every runner looks silent, until it has had time to reconnect too.
        if time.monotonic() - self._connected_since <= silent_after:
            return
        now = self._clock.now()
        if any(stale.needs_attention(now) for stale in heartbeats.stale_runners(self._db, now, silent_after)):
            with unit_of_work(self._db, self._actor) as work:
                heartbeats.handle_stale_runners(work, silent_after)
            self._log.events(work.events)

    def _look_for_trouble(self, result: StepResult) -> float:
        """Returns the seconds to wait."""
        events = self.lookout.after_step(result.events, self._in_flight.keys())
        self._log.events(events)
        return 0 if events else self.lookout.seconds_to_next_look()  # the next step finds the alerts

    def _warm_up(self, slot: Instant | None, now: Instant) -> float:
        """Start the supervisor and the fork servers that the next slots need. Returns the seconds to wait."""
        if slot is None:
            return math.inf
        seconds = max(
            slot - now - _WARM_AHEAD_SECONDS, self._warmed_at + _WARM_AHEAD_SECONDS - time.monotonic()
        )
        if seconds > 0:
            return seconds
        jobs = coming_jobs(self._db, self._runner, now + 2 * _WARM_AHEAD_SECONDS)
        one_of_each_kind = {
            job.call and (job.python, job.cwd, job.user, job.umask, job.limits, *job.preload): job
            for job in jobs
        }
        for job in one_of_each_kind.values():
            self._in_flight.supervisor.warm(job)
        self._warmed_at = time.monotonic()
        return _WARM_AHEAD_SECONDS

    def _prune_a_batch(self, next_wake: NextWake, now: Instant) -> float:
        """Returns the seconds to wait."""
        if self._pruning is None:
            if next_wake.pruning > now:
                return next_wake.pruning - now
            self._pruning = retention.prune(self._db, self._actor)
        is_slot_near = next_wake.slot is not None and next_wake.slot - now <= _PRUNE_SLOT_MARGIN_SECONDS
        if not is_slot_near or time.monotonic() - self._pruned_at > _PRUNE_LONGEST_PAUSE_SECONDS:
            self._pruned_at = time.monotonic()
            try:
                next(self._pruning)
            except StopIteration:
                self._pruning = None
        return _PRUNE_PAUSE_SECONDS
