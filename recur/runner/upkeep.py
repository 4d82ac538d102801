"""What a runner does between slots: its heartbeat, other runners' leavings, warming up, and pruning."""

import time
from collections.abc import Iterator
from contextlib import suppress

from recur.errors import Unavailable
from recur.model.declared import Instant
from recur.ops.engine import presence, retention, silence
from recur.ops.engine.step import Agenda, actor_of, coming_jobs
from recur.ops.shared.change import changing
from recur.runner import spool
from recur.runner.arrival import Arrival
from recur.runner.log import Log
from recur.runner.workload import Workload
from recur.store import attempts, doorbell, meta, runners

_ROUND = 1.0  # between looks at other runners, and copies of live output
_LONE_HEARTBEAT = 300  # on SQLite it only dates a crash
_WARM_AHEAD = 10
_DOUBT = 60  # for how long a commit that seemed to fail may still land
_REHANGING = 5  # for others to find their doorbells deleted too, and put them back
_NEVER = float("-inf")


class Upkeep:
    """Its timers are on the monotonic clock."""

    def __init__(self, arrival: Arrival, workload: Workload, log: Log) -> None:
        self.has_company = True  # another runner is up, or has left work behind
        self._db, self._me, self._clock, self._doorbell, _ = arrival
        self._workload = workload
        self._log = log
        self._heartbeat = presence.HEARTBEAT if self._db.shared else _LONE_HEARTBEAT
        self._beaten = self._in_touch_since = time.monotonic()
        self._rounded = self._warmed = self._pruned = self._doubting_until = self._rehung = _NEVER
        self._owes_sweep = True
        self._pruning: Iterator[None] | None = None

    def lost_touch(self) -> None:
        self._in_touch_since = time.monotonic()
        self._doubting_until = self._in_touch_since + _DOUBT
        self._beaten = self._rounded = _NEVER
        self._pruning = None

    def keep_in_touch(self, *, adopts: bool) -> None:
        """Before each step, however busy the runner is."""
        if self._doorbell.rehang():
            self._rehung = time.monotonic()
            self.lost_touch()  # we may have been taken for dead
        clock = time.monotonic()
        if clock >= self._beaten + self._heartbeat:
            presence.beat(self._db, self._me)
            self._clock.compare()
            if time.monotonic() > self._beaten + 2 * self._heartbeat:
                self._in_touch_since = time.monotonic()
            self._beaten = clock
        if clock >= self._next_round(clock):
            if adopts and clock > self._rehung + _REHANGING:
                self._take_over()
            if clock < self._doubting_until:
                self._reconcile()
            if self._db.shared:
                self._share_output()
                self._mind_silent_hosts(clock)
            self._rounded = clock

    def tend(self, agenda: Agenda, *, keeps_schedules: bool) -> float:
        """After each step. Returns the seconds until there is more upkeep to do."""
        self.has_company |= agenda.has_peers
        now, clock = self._clock.now(), time.monotonic()
        waits = [self._beaten + self._heartbeat - clock, self._next_round(clock) - clock]
        if keeps_schedules:
            waits += [self._warm(agenda, now, clock), self._prune(agenda, now, clock)]
        return min(waits)

    def prune_if_due(self) -> None:
        now = self._clock.now()
        if retention.next_pass(self._db, meta.settings(self._db).keep, now) <= now:
            list(retention.prune(self._db, actor_of(self._me)))

    def sign_off(self) -> None:
        db, workload = self._db, self._workload
        with suppress(Unavailable):
            with changing(db, actor_of(self._me)) as change:
                presence.leave(change, self._me, workload.running)
            self._log.events(change.events)
            if not workload.keys():  # otherwise its silence tells the next runner to adopt
                self._doorbell.take_down()
        workload.supervision.close()
        self._doorbell.close()
        doorbell.ring_all(db.folder)

    def _next_round(self, clock: float) -> float:
        is_needed = self.has_company or self._db.shared or clock < self._doubting_until
        return self._rounded + _ROUND if is_needed else float("inf")

    def _take_over(self) -> None:
        """Adopt the work of this host's dead runners, and clear away what they left."""
        db, me = self._db, self._me
        others = presence.accountable(db) - {me.id}
        if dead := {other for other in others if presence.is_dead_here(db, other)}:
            with changing(db, actor_of(me)) as change:
                orphans = presence.adopt(change, me, dead)
            self._log.events(change.events)
            for orphan in orphans:
                self._workload.adopt(orphan)
            for runner in dead:
                doorbell.take_down(db.folder, runner)
        self.has_company = bool(others - dead)
        if dead or self._owes_sweep:
            self._sweep()

    def _sweep(self) -> None:
        owners = spool.owners(self._db.spool)  # first, so that a runner that arrives meanwhile is spared
        with self._db.reading():
            keys = {orphan.ticket.key for _, orphan in presence.in_flight(self._db)}
            owners -= {runner.id for runner in runners.unstopped(self._db)}
        self._workload.supervision.sweep(keys, owners)
        self._owes_sweep = False

    def _reconcile(self) -> None:
        """A commit may have landed although we were told that it failed."""
        known = self._workload.keys()
        for runner, orphan in presence.in_flight(self._db):
            if runner == self._me.id and orphan.ticket.key not in known:
                if orphan.ticket.owner == self._me.id:
                    self._workload.never_started(orphan.ticket)
                else:
                    self._workload.adopt(orphan)

    def _share_output(self) -> None:
        if outputs := self._workload.fresh_output():
            with self._db.writing(alone=False):
                attempts.put_outputs(self._db, outputs)

    def _mind_silent_hosts(self, clock: float) -> None:
        # After an outage everyone looks silent, until they have had time to reconnect too.
        if clock - self._in_touch_since <= presence.SILENT_AFTER:
            return
        now = self._clock.now()
        if any(silence.needs_attention(*quiet, now) for quiet in silence.stranded(self._db, now)):
            with changing(self._db, actor_of(self._me)) as change:
                silence.attend_to_silent(change)
            self._log.events(change.events)

    def _warm(self, agenda: Agenda, now: Instant, clock: float) -> float:
        if agenda.slot is None:
            return float("inf")
        wait = max(agenda.slot - _WARM_AHEAD - now, self._warmed + _WARM_AHEAD - clock)
        if wait > 0:
            return wait
        jobs = coming_jobs(self._db, self._me, now + 2 * _WARM_AHEAD)
        kinds = {(job.call and (job.python, job.cwd, job.user, *job.preload)): job for job in jobs}
        for job in kinds.values():
            self._workload.supervision.warm(job)
        self._warmed = clock
        return _WARM_AHEAD

    def _prune(self, agenda: Agenda, now: Instant, clock: float) -> float:
        if self._pruning is None:
            if agenda.pruning > now:
                return agenda.pruning - now
            self._pruning = retention.prune(self._db, actor_of(self._me))
        # A batch takes milliseconds. It gives way to a slot that is near, unless one always is.
        if agenda.slot is None or agenda.slot - now > 0.05 or clock - self._pruned > 0.25:
            self._pruned = clock
            if next(self._pruning, True):
                self._pruning = None
        return 0.005
