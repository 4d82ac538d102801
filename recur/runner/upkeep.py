"""What a runner does between slots: its heartbeat, other runners' leavings, warming up, and pruning."""

import time
from collections.abc import Iterator

from recur.model.declared import Instant
from recur.model.recorded import Runner
from recur.ops import presence, retention
from recur.ops.change import changing
from recur.ops.step import Agenda, actor_of, coming_jobs
from recur.runner.log import Log
from recur.runner.workload import Workload
from recur.store import attempts, doorbell, runners
from recur.store.database import Database

_ROUND = 1.0  # between looks at other runners, and copies of live output
_LONE_HEARTBEAT = 300  # on SQLite it only dates a crash
_WARM_AHEAD = 10
_DOUBT = 60  # for how long a commit that seemed to fail may still land


class Upkeep:
    """Its timers are on the monotonic clock."""

    def __init__(self, db: Database, me: Runner, workload: Workload, log: Log) -> None:
        self._db = db
        self._me = me
        self._workload = workload
        self._log = log
        self._heartbeat = presence.HEARTBEAT if db.shared else _LONE_HEARTBEAT
        self._beaten = self._in_touch_since = time.monotonic()
        self._rounded = self._warmed = self._pruned = self._doubting_until = float("-inf")
        self._pruning: Iterator[None] | None = None

    def lost_touch(self) -> None:
        self._in_touch_since = time.monotonic()
        self._doubting_until = self._in_touch_since + _DOUBT
        self._beaten = self._rounded = float("-inf")
        self._pruning = None

    def take_over(self) -> None:
        """Adopt the work of this host's dead runners, and clear away what they left."""
        db, me = self._db, self._me
        if dead := presence.dead_here(db, me):
            with changing(db, actor_of(me)) as change:
                orphans = presence.adopt(change, me, dead)
            self._log.events(change.events)
            for orphan in orphans:
                self._workload.adopt(orphan)
            for runner in dead:
                doorbell.take_down(db.folder, runner)
            self.sweep()

    def sweep(self) -> None:
        with self._db.reading():
            keys = {orphan.ticket.key for _, orphan in presence.in_flight(self._db)}
            owners = {runner.id for runner in runners.unstopped(self._db)}
        self._workload.supervision.sweep(keys, owners)

    def tend(self, agenda: Agenda, now: Instant, *, keeps_schedules: bool) -> float:
        """Do what is due. Returns the seconds until something next is."""
        self.keep_alive()
        clock, db = time.monotonic(), self._db
        waits = [self._beaten + self._heartbeat - clock]
        if agenda.has_peers or db.shared or clock < self._doubting_until:
            if clock >= self._rounded + _ROUND:
                self._do_round(now, clock)
            waits.append(self._rounded + _ROUND - clock)
        if keeps_schedules:
            waits += [self._warm(agenda, now, clock), self._prune(agenda, now, clock)]
        return min(waits)

    def keep_alive(self) -> None:
        clock = time.monotonic()
        if clock >= self._beaten + self._heartbeat:
            if clock > self._beaten + 2 * self._heartbeat:
                self._in_touch_since = clock
            presence.beat(self._db, self._me)
            self.compare_clocks()
            self._beaten = clock

    def compare_clocks(self) -> None:
        if self._db.shared:
            self._workload.skew = self._db.now() - time.time()

    def _do_round(self, now: Instant, clock: float) -> None:
        db, workload = self._db, self._workload
        self.take_over()
        if clock < self._doubting_until:
            self._reconcile()
        if db.shared and (outputs := workload.fresh_output()):
            with db.writing(alone=False):
                attempts.put_outputs(db, outputs)
        # After an outage everyone looks silent, until they have had time to reconnect too.
        in_touch = clock - self._in_touch_since > presence.SILENT_AFTER
        if in_touch and any(presence.needs_attention(*quiet, now) for quiet in presence.stranded(db, now)):
            with changing(db, actor_of(self._me)) as change:
                presence.attend_to_silent(change)
            self._log.events(change.events)
        self._rounded = clock

    def _reconcile(self) -> None:
        """A commit may have landed although we were told that it failed."""
        known = self._workload.keys()
        for runner, orphan in presence.in_flight(self._db):
            if runner == self._me.id and orphan.ticket.key not in known:
                if orphan.ticket.owner == self._me.id:
                    self._workload.never_started(orphan.ticket)
                else:
                    self._workload.adopt(orphan)

    def _warm(self, agenda: Agenda, now: Instant, clock: float) -> float:
        if agenda.slot is None:
            return float("inf")
        wait = max(agenda.slot - _WARM_AHEAD - now, self._warmed + _WARM_AHEAD - clock)
        if wait > 0:
            return wait
        jobs = coming_jobs(self._db, self._me, now + 2 * _WARM_AHEAD)
        for job in {
            (job.call and (job.python, job.cwd, job.user, *job.preload)): job for job in jobs
        }.values():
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
