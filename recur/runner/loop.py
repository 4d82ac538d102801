"""The runner: sleep until something is due or something happens, take a step, and start what it ordered."""

import os
import select
import signal
import time
from contextlib import suppress
from typing import Protocol

from recur.errors import RecurError, Refused, Unavailable
from recur.model.declared import Instant, Keys
from recur.model.recorded import Runner
from recur.ops import presence, retention, step
from recur.ops.change import changing
from recur.ops.session import this_host
from recur.ops.step import Scope, Step
from recur.runner.asking import Asking
from recur.runner.errands import Errands
from recur.runner.log import Log
from recur.runner.options import Options
from recur.runner.signals import Signals
from recur.runner.supervisor.system import boot_id
from recur.runner.systemd import Systemd
from recur.runner.upkeep import Upkeep
from recur.runner.workload import Workload
from recur.store import doorbell, runs
from recur.store.location import open_state
from recur.units import plural

_TICK = 1.0  # timeouts ignore suspend and steps of the clock, so we look at the clock this often
_RETRY = 0.5  # after the state has failed us
_CONTENDED = 0.05
_STALLED = 5


class _Readable(Protocol):
    def fileno(self) -> int: ...


class Loop:
    def __init__(self, location: str, options: Options) -> None:
        runner_id = os.urandom(6).hex()
        self._options = options
        self._signals = Signals()
        self._log = Log(options.log_format)
        self._systemd = Systemd()
        self._db = db = open_state(location, runner=runner_id)
        now = db.now()
        serves: Keys = {key: value for key in ("queues", "only") if (value := getattr(options, key))}
        self._me = Runner(runner_id, this_host(), os.getpid(), now, now, serves, options.fingerprint)
        try:
            self._doorbell = doorbell.Doorbell(db.folder, runner_id)
        except OSError as error:
            raise Unavailable(
                f"can't use the spool at {db.folder}: {error.strerror}", "check the disk"
            ) from error
        self._workload = Workload(db.spool, runner_id, self._log)
        self._upkeep = Upkeep(db, self._me, self._workload, self._log)
        self._asking = Asking(self._doorbell.ring)
        self._errands = Errands(self._log, self._systemd, options.file, runner_id)
        self._scope = Scope(through=now if options.once else None)
        self._absence: Keys = {}  # the last time in which no runner could act
        self._retrying: set[int] = set()  # runs that --once sees through
        self._failing_since: Instant | None = None
        self._listening: int | None = None
        self._has_arrived = self._is_stopping = self._is_done = False

    def run(self) -> None:
        while True:
            self._gather()
            wait = self._work_safely()
            if self._is_done:
                break
            self._sleep(wait)
        self._leave()

    def _gather(self) -> None:
        self._doorbell.answer()
        for number in self._signals.received():
            if number == signal.SIGHUP:
                self._errands.want_sync()
            else:
                self._stop()
        self._workload.gather()
        self._asking.gather()
        self._errands.gather()
        self._systemd.feed_watchdog()

    def _stop(self) -> None:
        on_stop = "kill" if self._is_stopping else self._options.on_stop
        self._is_stopping = True
        self._scope = self._scope._replace(settles=False, starts=False, hooks=on_stop != "leave")
        self._is_done = on_stop == "leave"
        self._systemd.stopping()
        going = plural(self._workload.running, "job")
        if on_stop == "kill":
            self._workload.stop_all()
        if self._workload.running and on_stop != "leave":
            plan = (
                f"stopping {going}"
                if on_stop == "kill"
                else f"waiting for {going}; signal again to stop them"
            )
            self._log.say("runner.stopping", plan)

    def _work_safely(self) -> float:
        """Returns the seconds to sleep. Whatever fails, outcomes are kept, and it is all tried again."""
        try:
            wait = self._work()
        except Refused:
            raise  # a newer recur has migrated the state
        except Exception as error:
            cause = error.cause if isinstance(error, RecurError) else f"{type(error).__name__}: {error}"
            self._log.trouble("state", f"{cause}; jobs go on, and nothing new starts until this passes")
            self._failing_since = self._failing_since or self._now()
            self._upkeep.lost_touch()
            self._listening = None
            self._db.close()
            if self._options.once and not self._has_arrived and self._now() > self._me.started + 30:
                raise
            self._is_done |= self._is_stopping and not self._workload.is_going  # the spool has their ends
            return _RETRY
        self._failing_since = None
        self._log.trouble_over("state", "the state is working again")
        return wait

    def _work(self) -> float:
        if not self._has_arrived:
            self._arrive()
        if self._failing_since:
            self._absence = {"kind": "outage", "from": self._failing_since, "to": self._now()}
        self._listening = self._db.listen()
        self._db.heard()
        done = self._step()
        if done.more or self._workload.ended:
            self._upkeep.keep_alive()
            return 0
        agenda = step.agenda(self._db, self._me, done.now)
        keeps_schedules = self._scope.settles and not self._options.once
        waits = [self._upkeep.tend(agenda, self._now(), keeps_schedules=keeps_schedules)]
        waits.append(self._errands.deliver(None if agenda.alert is None else agenda.alert - self._now()))
        slot = (
            agenda.slot
            if self._scope.settles and agenda.slot and agenda.slot <= (self._scope.through or agenda.slot)
            else None
        )
        if done.contended or (slot and slot <= done.now):
            waits.append(_CONTENDED)
        elif slot:
            waits.append(slot - self._now())
        if agenda.retry and self._scope.starts:
            waits.append(agenda.retry - self._now())
        resting = self._workload.resting_until - time.monotonic()
        if resting > 0:
            waits.append(resting)
        is_idle = not (self._workload.is_going or self._workload.ended)
        self._is_done |= is_idle and (
            self._is_stopping or (not slot and resting <= 0 and self._has_finished(done))
        )
        return 0 if self._workload.ended or self._db.heard() else min(waits)

    def _arrive(self) -> None:
        db, me = self._db, self._me
        self._upkeep.compare_clocks()
        with changing(db, step.actor_of(me)) as change:
            self._absence = presence.arrive(change, me) or self._absence
        self._log.events(change.events)
        self._upkeep.take_over()
        self._upkeep.sweep()
        if only := self._options.only:
            run = runs.get(db, only)
            self._scope = self._scope._replace(settles=False, lock=run.lock if run else "")
        elif self._scope.settles:
            step.boot(db, me, boot_id())
        self._has_arrived, self._failing_since = True, None
        self._workload.gather()  # what ended while no runner was up must not block today's slots
        self._systemd.ready()

    def _step(self) -> Step:
        workload = self._workload
        if self._errands.has_synced() and self._scope.settles:
            step.boot(self._db, self._me, boot_id())
        ended, began = workload.ended[: 10 * step.BATCH], time.monotonic()
        scope = (
            self._scope._replace(starts=False, hooks=False) if workload.resting_until > began else self._scope
        )
        if len(ended) < len(workload.ended):
            scope = scope._replace(settles=False)
        done = step.step(
            self._db,
            self._me,
            workload.new_key,
            ended=ended,
            running=workload.running,
            answers=self._asking.answers,
            absence=self._absence,
            scope=scope,
        )
        if self._db.shared and time.monotonic() - began > presence.SILENT_AFTER:
            for order in done.orders:  # we were frozen, and may have been given up on
                workload.never_started(order.ticket)
        else:
            workload.start(done.orders)
        for key in done.stops:
            workload.supervision.stop(key)
        workload.committed(len(ended))
        self._log.events(
            one for one in done.events if not (one.run in workload.thwarted and one.kind == "run.started")
        )
        if self._options.once:
            self._retrying.update(one.run for one in done.events if one.run and one.kind == "run.retrying")
        if scope.settles:
            self._asking.answers.clear()
        self._asking.ask(done.questions)
        return done

    def _has_finished(self, done: Step) -> bool:
        """Whether a runner that was started for a limited task has done it."""
        if only := self._options.only:
            run = runs.get(self._db, only)
            return not (run and run.unfinished)
        if not self._options.once or done.contended or self._asking.is_busy:
            return False
        return not any(
            run.state == "pending" and run.line == "turn"
            for run in runs.by_id(self._db, self._retrying).values()
        )

    def _sleep(self, seconds: float) -> None:
        supervision = self._workload.supervision
        watched: list[_Readable | int] = [
            self._signals,
            self._doorbell,
            supervision,
            *self._errands.running(),
        ]
        watched += [] if self._listening is None else [self._listening]
        began, wall = time.monotonic(), time.time()
        while (left := seconds - max(time.monotonic() - began, time.time() - wall)) > 0:
            patience = supervision.patience()
            # The kernel may oversleep by a thousandth, so the last stretch is slept by itself.
            nap = min(left * 0.998 if left > 0.02 else left, _TICK, self._systemd.watchdog or _TICK)
            before = time.time(), time.monotonic()
            ready = select.select(watched, [], [], nap if patience is None else min(nap, patience))[0]
            self._note_lapse(*before)
            self._systemd.feed_watchdog()
            self._log.flush()
            if ready and ready != [supervision]:
                return
            if ready or patience is not None:
                self._workload.gather()
            if self._workload.ended and not self._failing_since:
                return
            if not ready and self._doorbell.rehang():
                self._upkeep.lost_touch()
                return

    def _note_lapse(self, wall: float, monotonic: float) -> None:
        """Remember a nap that lasted too long, to explain the slots missed in it."""
        lapse, felt = time.time() - wall, time.monotonic() - monotonic
        if lapse > _TICK + _STALLED:
            now = self._now()
            self._absence = {
                "kind": "clock" if lapse - felt > _STALLED else "late",
                "from": now - lapse,
                "to": now,
            }

    def _now(self) -> Instant:
        return time.time() + self._workload.skew

    def _leave(self) -> None:
        db, me, workload = self._db, self._me, self._workload
        with suppress(Unavailable):
            is_idle = self._options.once and not self._is_stopping
            if is_idle and step.agenda(db, me, self._now()).pruning <= self._now():
                list(retention.prune(db, step.actor_of(me)))
            with changing(db, step.actor_of(me)) as change:
                presence.leave(change, me, workload.running)
            self._log.events(change.events)
            if not (workload.is_going or workload.ended):
                doorbell.take_down(db.folder, me.id)
        workload.supervision.close()
        self._doorbell.close()
        doorbell.ring_all(db.folder)  # another runner may adopt what we left
        with suppress(Unavailable):
            self._errands.finish(db, wait=not self._is_stopping or self._options.on_stop != "leave")
        self._log.flush()
        db.close()
