"""The runner: sleep until something is due or something happens, take a step, and start what it ordered."""

import signal
from contextlib import suppress
from functools import partial

from recur.errors import Refused, Unavailable
from recur.model.declared import Instant
from recur.ops.engine import presence, step
from recur.ops.engine.step import Ahead, Scope, Step
from recur.runner import head_start, outage
from recur.runner.arrival import Arrival
from recur.runner.asking import Asking
from recur.runner.errands import Errands
from recur.runner.log import Log
from recur.runner.options import OnStop, Options
from recur.runner.signals import Signals
from recur.runner.sleep import Readable, Sleeper
from recur.runner.supervisor.system import boot_id, uptime
from recur.runner.systemd import Systemd
from recur.runner.task import task_of
from recur.runner.upkeep import Upkeep
from recur.runner.workload import Workload
from recur.units import plural

_MOST_ENDS = 10 * step.BATCH
_CONTENDED = 0.05
_GIVE_UP_AFTER = 30  # a runner with a limited task, on a state that keeps failing
_REGROUPING = 2 * outage.RETRY


class Loop:
    def __init__(self, arrival: Arrival, options: Options, log: Log) -> None:
        self._db, self._me, self._clock, self._doorbell, self._absence = arrival
        self._options = options
        self._log = log
        self._signals = Signals()
        self._systemd = Systemd()
        self._workload = Workload(self._db.spool, self._me.id, self._clock, log)
        self._task = task_of(options, self._db, self._me, self._workload)
        self._upkeep = Upkeep(arrival, self._workload, log)
        self._asking = Asking(self._doorbell.ring)
        self._errands = Errands(log, self._systemd, options.file, self._me.id)
        self._sleeper = Sleeper(self._clock, self._doorbell, self._workload, self._systemd, log)
        self._listening: int | None = None
        self._failing_since: Instant | None = None
        self._next_slot: Instant | None = None
        self._crowd = 0
        self._stopping: OnStop | None = None
        self._is_done = self._needs_room = False

    def run(self) -> None:
        self._systemd.ready()
        while True:
            self._gather()
            wait = self._work_safely()
            if self._stopping == "leave" or (self._is_done and not self._task.awaited()):
                break
            watched: list[Readable | int] = [self._signals, *self._errands.running()]
            watched += [] if self._listening is None else [self._listening]
            self._absence = self._sleeper.sleep(wait, watched, needs_room=self._needs_room) or self._absence
        self._leave()

    def _gather(self) -> None:
        self._doorbell.answer()
        for number in self._signals.received():
            if number == signal.SIGHUP:
                self._errands.want_sync()
            else:
                self._stop("kill" if self._stopping else self._options.on_stop)
        self._asking.gather()
        self._errands.gather()
        self._systemd.feed_watchdog()

    def _stop(self, how: OnStop) -> None:
        self._stopping = how
        self._task.scope = self._task.scope._replace(settles=False, starts=False, hooks=how != "leave")
        self._systemd.stopping()
        going = self._task.awaited()
        if going and how == "wait":
            self._log.say("runner.stopping", f"waiting for {plural(len(going), 'job')}; signal again to kill")
        elif going and how == "kill":
            self._log.say("runner.stopping", f"stopping {plural(len(going), 'job')}")
            self._workload.stop(going)

    def _work_safely(self) -> float:
        """Returns the seconds to sleep. Whatever fails, outcomes are kept, and it is all tried again."""
        try:
            wait = self._work()
        except Refused:
            raise  # a newer recur has migrated the state
        except Exception as error:
            outage.tell_of_failure(self._log, error)
            self._failing_since = self._failing_since or self._clock.now()
            self._listening = None
            self._upkeep.lost_touch()
            self._db.close()
            self._workload.gather()
            self._is_done = bool(self._stopping)  # the spool keeps what we could not record
            is_hopeless = self._clock.now() > self._failing_since + _GIVE_UP_AFTER
            if is_hopeless and not (self._task.is_endless or self._task.awaited()):
                raise
            return outage.RETRY
        self._failing_since = None
        outage.tell_of_recovery(self._log)
        return wait

    def _work(self) -> float:
        db, task = self._db, self._task
        self._listening = db.listen()
        db.heard()
        self._upkeep.keep_in_touch(adopts=not self._stopping)
        self._workload.gather()  # after adoption: a run that ended unseen must not block today's slots
        self._absence = self._clock.lapse() or self._absence
        if self._failing_since:
            self._absence = {"kind": "outage", "from": self._failing_since, "to": self._clock.now()}
        if self._errands.owes_boot and task.scope.settles:
            step.boot(db, self._me, boot_id())
            self._errands.owes_boot = False
        scope, ahead = self._scope(), self._ahead()
        try:
            done = self._step(scope, ahead)
        except head_start.Overtaken:
            return 0
        self._needs_room = done.needs_room
        agenda = done.agenda
        self._next_slot = task.next_slot(agenda)
        # A long head start would hold up runs that wait for room, and keep peers from recording their ends.
        self._crowd = 1 if done.needs_room or agenda.has_peers else agenda.crowd
        is_done = bool(self._stopping) or (task.is_done(done, agenda) and not self._asking.is_busy)
        self._is_done = is_done and not self._workload.ended
        wait = min(
            self._until_next_step(done, was_early=bool(ahead)),
            self._upkeep.tend(agenda, keeps_schedules=task.is_endless and not self._stopping),
            self._errands.deliver(None if agenda.alert is None else agenda.alert - self._clock.now()),
        )
        return 0 if db.heard() else wait

    def _scope(self) -> Scope:
        scope = self._task.scope
        if self._workload.rest():
            scope = scope._replace(starts=False, hooks=False)
        # Overlap is not judged while ends are unrecorded: ours, or those of others who were away with us.
        is_just_back = 0 <= self._clock.now() - self._absence.get("to", 0) < _REGROUPING
        if len(self._workload.ended) > _MOST_ENDS or (is_just_back and self._upkeep.has_company):
            scope = scope._replace(settles=False)
        return scope

    def _ahead(self) -> Ahead | None:
        slot, crowd = self._next_slot, self._crowd
        if slot is None or self._stopping or not 0 < slot - self._clock.now() <= head_start.lead(crowd):
            return None
        return Ahead(slot, crowd, partial(head_start.await_commit, slot, self._clock, self._signals))

    def _step(self, scope: Scope, ahead: Ahead | None) -> Step:
        workload, began = self._workload, uptime()
        ended = workload.ended[:_MOST_ENDS]
        done = step.step(
            self._db,
            self._me,
            workload.new_key,
            ended=ended,
            running=workload.running,
            answers=self._asking.answers,
            absence=self._absence,
            scope=scope,
            ahead=ahead,
        )
        head_start.await_slot(done.now, self._clock)
        if self._db.shared and uptime() - began > presence.SILENT_AFTER:
            for order in done.orders:  # we were frozen, and may have been given up on
                workload.never_started(order.ticket)
        else:
            workload.start(done.orders)
        workload.stop(done.stops)
        workload.committed(len(ended))
        self._log.events(
            one for one in done.events if not (one.run in workload.thwarted and one.kind == "run.started")
        )
        if scope.settles and not done.contended:
            self._asking.answers.clear()
        self._asking.ask(done.questions)
        return done

    def _until_next_step(self, done: Step, *, was_early: bool) -> float:
        slot, now = self._next_slot, self._clock.now()
        if done.more or self._workload.ended:
            return 0
        if done.contended or (slot is not None and slot <= done.now):
            return 0 if done.orders or was_early else _CONTENDED  # a start lets a backlog move on
        waits = [self._workload.rest() or float("inf")]
        if slot is not None:
            waits.append(slot - head_start.lead(self._crowd) - now)
        if done.agenda.retry is not None and self._task.scope.starts:
            waits.append(done.agenda.retry - now)
        return min(waits)

    def _leave(self) -> None:
        with suppress(Unavailable):
            if self._options.once and not self._stopping:
                self._upkeep.prune_if_due()
        self._upkeep.sign_off()
        with suppress(Unavailable):
            self._errands.finish(self._db, wait=self._stopping != "leave")
        self._db.close()
