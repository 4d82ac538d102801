"""The runner's loop: sleep until something is due or happens, take a step, and start what it claimed."""

import math
import signal
import traceback
from contextlib import suppress

from recur.engine import boot, step
from recur.engine.step import StepResult, StepScope
from recur.errors import NewerFormat, RecurError, Unavailable
from recur.model.cause import Interruption, Outage, RunnerBusy
from recur.model.event import EventKind
from recur.model.timing import Instant
from recur.process.system import uptime
from recur.runner.children import Notifier, Reloader
from recur.runner.full_disk import make_room_after
from recur.runner.in_flight import InFlight
from recur.runner.job_output import choose_copier
from recur.runner.log import Log
from recur.runner.maintenance import Maintenance
from recur.runner.modes import choose_mode
from recur.runner.options import OnStop, Options
from recur.runner.provider_pool import ProviderPool
from recur.runner.startup import STATE_RECOVERED, STATE_RETRY_SECONDS, RegisteredRunner, this_boot
from recur.runner.systemd import Systemd
from recur.runner.wakeup import Readable, Signals, Sleeper
from recur.structs import replace
from recur.units import plural

_MOST_ENDS_PER_STEP = 10 * step.BATCH
_CONTENTION_RETRY_SECONDS = 0.05
_GIVE_UP_SECONDS = 30  # on a state that keeps failing, unless the runner runs until stopped
_PEER_RECOVERY_SECONDS = 2 * STATE_RETRY_SECONDS

# An import needs a descriptor, so it can fail in a shortage too.
_ENVIRONMENT_ERRORS = (RecurError, OSError, MemoryError, ImportError)


class Loop:
    def __init__(self, registration: RegisteredRunner, options: Options, log: Log) -> None:
        self._db = db = registration.db
        self._runner = runner = registration.runner
        self._clock = clock = registration.clock
        self._wakeup_pipe = registration.wakeup_pipe
        self._absence: Interruption | None = None  # why any slots that are now late were missed
        self._back_at: Instant = 0
        self._note_absence(registration.downtime)
        self._options = options
        self._log = log
        self._signals = Signals()
        self._systemd = Systemd()
        self._in_flight = InFlight(db.spool, runner.id, clock, log)
        self._mode = choose_mode(options, db, runner, self._in_flight)
        self._maintenance = Maintenance(registration, self._in_flight, options.intervals, log)
        self._providers = ProviderPool(self._wakeup_pipe.notify, log)
        self._reloader = Reloader(options.file, runner.id, self._systemd, log)
        self._notifier = Notifier(log)
        self._copier = choose_copier(options.job_output, db, log)
        self._sleeper = Sleeper(clock, self._wakeup_pipe, self._in_flight, self._systemd, self._copier, log)
        self._notification_fd: int | None = None
        self._failing_since: Instant | None = None
        self._stopping: OnStop | None = None
        self._must_check_reboot_schedules = True
        self._is_done = False

    def run(self) -> None:
        self._systemd.ready()
        while True:
            self._handle_wakeups()
            seconds = self._try_to_work()
            if self._stopping is OnStop.LEAVE or (self._is_done and not self._mode.awaited_keys()):
                break
            sources: list[Readable | int | None] = [self._signals, self._notification_fd]
            sources += [self._reloader.process, self._notifier.process]
            gap = self._sleeper.sleep(seconds, [source for source in sources if source is not None])
            self._note_absence(gap)
        self._shut_down()

    def _note_absence(self, cause: Interruption | RunnerBusy | None) -> None:
        if cause:
            self._back_at = self._clock.now()
        if isinstance(cause, Interruption):  # the engine assumes RunnerBusy when no other cause fits
            self._absence = cause

    def _handle_wakeups(self) -> None:
        self._wakeup_pipe.drain()
        received = self._signals.take()
        if signal.SIGHUP in received:
            self._reloader.request()
        if received - {signal.SIGHUP}:
            self._begin_stop(OnStop.KILL if self._stopping else self._options.on_stop)
        self._providers.collect()
        if self._reloader.poll():
            self._must_check_reboot_schedules = True
            self._maintenance.lookout.note_sync()
        self._notifier.poll()
        self._copier.poll()
        self._systemd.feed_watchdog()

    def _begin_stop(self, how: OnStop) -> None:
        self._stopping = how
        self._mode.scope = replace(self._mode.scope, schedules=False, starts=False, hooks=how != OnStop.LEAVE)
        self._systemd.stopping()
        keys = self._mode.awaited_keys()
        if keys and how is OnStop.WAIT:
            self._signals.discard_copies()
            self._log.write(
                "runner.stopping", f"waiting for {plural(len(keys), 'job')}; signal again to kill"
            )
        elif keys and how is OnStop.KILL:
            self._log.write("runner.stopping", f"stopping {plural(len(keys), 'job')}")
            self._in_flight.stop(keys)

    def _try_to_work(self) -> float:
        """Returns the seconds to sleep. Whatever fails, outcomes are kept, and it is all tried again."""
        try:
            seconds = self._work()
        except NewerFormat:
            raise
        except Exception as error:
            self._log_failure(error)
            self._failing_since = self._failing_since or self._clock.now()
            self._notification_fd = None
            self._maintenance.note_disconnection()
            self._db.close()
            make_room_after(error)
            self._in_flight.collect()
            self._is_done = bool(self._stopping)  # the spool keeps what we could not record
            is_overdue = self._clock.now() > self._failing_since + _GIVE_UP_SECONDS
            if is_overdue and not (self._mode.runs_forever or self._mode.awaited_keys()):
                raise
            return STATE_RETRY_SECONDS
        self._failing_since = None
        self._log.recovered("state", STATE_RECOVERED)
        return seconds

    def _log_failure(self, error: Exception) -> None:
        if not isinstance(error, _ENVIRONMENT_ERRORS):
            self._log.bug("".join(traceback.format_exception(error)))
        cause = error.cause if isinstance(error, RecurError) else f"{type(error).__name__}: {error}"
        self._log.failing("state", f"{cause}; jobs go on, and nothing new starts until this passes")

    def _work(self) -> float:
        db, mode = self._db, self._mode
        self._notification_fd = db.listen()
        db.has_announcement()
        self._maintenance.before_step(may_adopt=not self._stopping)
        self._in_flight.collect()  # after adoption: a run that ended unseen must not block today's slots
        if self._must_check_reboot_schedules and mode.scope.schedules:
            boot.create_boot_runs(db, self._runner, this_boot())
            self._must_check_reboot_schedules = False
        self._note_absence(self._clock.check_for_gap())
        if self._failing_since:
            self._note_absence(Outage(start=self._failing_since, end=self._clock.now()))
        result = self._step(self._scope())
        is_done = bool(self._stopping) or (mode.is_done(result) and not self._providers.is_busy)
        self._is_done = is_done and not self._in_flight.ended
        next_alert = result.next_wake.alert
        seconds = min(
            self._seconds_to_next_step(result),
            self._maintenance.after_step(result, full=mode.runs_forever and not self._stopping),
            math.inf if next_alert is None else self._notifier.start_if_due(next_alert - self._clock.now()),
        )
        return 0 if db.has_announcement() else seconds

    def _scope(self) -> StepScope:
        scope = self._mode.scope
        if self._in_flight.backoff_left():
            scope = replace(scope, starts=False, hooks=False)
        # Overlap can't be judged while ends are unrecorded: ours, or those of peers after a shared outage.
        is_just_back = 0 <= self._clock.now() - self._back_at < _PEER_RECOVERY_SECONDS
        if len(self._in_flight.ended) > _MOST_ENDS_PER_STEP or (is_just_back and self._maintenance.has_peers):
            scope = replace(scope, schedules=False)
        return scope

    def _step(self, scope: StepScope) -> StepResult:
        in_flight, began = self._in_flight, uptime()
        ended = in_flight.ended[:_MOST_ENDS_PER_STEP]
        self._copier.before_step(ended)
        result = step.step(
            self._db,
            self._runner,
            in_flight.new_key,
            ended=ended,
            running=in_flight.running_attempts(),
            provider_results=self._providers.results,
            absence=self._absence,
            scope=scope,
        )
        if self._db.shared and uptime() - began > self._options.intervals.silent_after_seconds:
            for request in result.starts:  # we were frozen for so long that our runs may have been released
                in_flight.give_back(request.ref)
        else:
            in_flight.start(result.starts)
        in_flight.stop(result.stops)
        in_flight.forget_committed(len(ended))
        self._copier.after_step(ended, result.events)
        self._log.events(
            event
            for event in result.events
            if not (event.kind is EventKind.RUN_STARTED and event.run in in_flight.deferred_runs)
        )
        if scope.schedules and not result.is_contended:
            self._providers.results.clear()
        self._providers.submit(result.provider_requests)
        self._copier.follow(in_flight.running())
        return result

    def _seconds_to_next_step(self, result: StepResult) -> float:
        slot, now = self._mode.next_slot(result), self._clock.now()
        if result.has_more or self._in_flight.ended:
            return 0
        if result.is_contended or (slot is not None and slot <= result.now):
            return 0 if result.starts else _CONTENTION_RETRY_SECONDS  # a start lets a backlog move on
        waits = [self._in_flight.backoff_left() or math.inf]
        if slot is not None:
            waits.append(slot - now)
        if result.next_wake.retry is not None and self._mode.scope.starts:
            waits.append(result.next_wake.retry - now)
        return min(waits)

    def _shut_down(self) -> None:
        with suppress(Unavailable):
            if self._options.once and not self._stopping:
                self._maintenance.prune_if_due()
        self._maintenance.deregister()
        with suppress(Unavailable):
            self._notifier.finish(self._db, wait=self._stopping is not OnStop.LEAVE)
        self._db.close()
