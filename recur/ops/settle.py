"""Turning due slots into runs, and into ranges of slots not run."""

from typing import Any, NamedTuple

from recur.errors import ProviderFailed, RecurError, Refused, Unavailable
from recur.model.declared import Instant, Job, Keys, Slot
from recur.model.recorded import Range, Run, Schedule
from recur.ops import course, find, health, lines, pausing
from recur.ops.change import Change
from recur.ops.course import Course, Unasked
from recur.ops.wording import circumstances, local
from recur.rules import misfire
from recur.rules.overlap import Verdict, judge, lock_of
from recur.rules.stretch import Remaining, Stretch
from recur.store import runs
from recur.store.runs import LineUp
from recur.timing import search
from recur.units import format_utc

ASKING_LEASE = 30
"""Seconds for which other runners leave a schedule to the one that is asking its provider."""


class _Owed(NamedTuple):
    """A run that is decided on, and not yet written."""

    run: Run
    job: Job
    verdict: Verdict
    stands_for: list[Range]


class Settling:
    """Settles a batch of due schedules. Decisions come first, so a bad schedule spoils no other's."""

    def __init__(self, change: Change, through: Instant, absence: Keys) -> None:
        self._change = change
        self._through = through
        self._absence = absence  # the last time in which no runner could act
        self._line_ups: dict[str, LineUp] = {}
        self._owed: list[_Owed] = []

    def settle(self, due: list[Schedule]) -> bool:
        """Returns False if another runner's hold on a lock left some for later."""
        change = self._change
        jobs: dict[str, tuple[Job, str]] = {}
        for schedule in change.remember(due):
            try:
                job = change.job(schedule.job, schedule)
                jobs[schedule.name] = job, str(lock_of(schedule.job, job, schedule))
            except Unavailable:
                raise
            except RecurError as error:
                self._break(schedule, Job(), error)
        locks = {lock for _, lock in jobs.values()}
        held = change.db.try_hold(locks)
        self._line_ups = runs.line_ups(change.db, held)
        for schedule in change.remember(due):
            if schedule.name in jobs and jobs[schedule.name][1] in held:
                self._settle_safely(schedule, *jobs[schedule.name])
        self._write()
        return held == locks

    def _settle_safely(self, schedule: Schedule, job: Job, lock: str) -> None:
        change = self._change
        decided: list[list[Any]] = [change.events, change.ranges, change.alerts, self._owed]
        marks = list(map(len, decided))
        try:
            change.save(self._settled(schedule, job, lock))
        except (Unavailable, OSError, MemoryError, ImportError):
            raise  # the machine's trouble, not this schedule's
        except Exception as error:  # whatever a damaged row leads to
            for items, mark in zip(decided, marks, strict=True):
                del items[mark:]
            self._break(schedule, job, error)

    def _break(self, schedule: Schedule, job: Job, error: Exception) -> None:
        name = schedule.name
        fault = error.cause if isinstance(error, RecurError) else "its stored definition can't be read"
        self._change.save(schedule._replace(fault=fault))
        message = f"broken: {fault}; `recur sync` mends it"
        self._change.emit("schedule.broken", message, name, level="error", error=type(error).__name__)
        health.tell(self._change, job, "broken", name, None, f"{name} is broken", f"It is {message}.")

    def _settled(self, schedule: Schedule, job: Job, lock: str) -> Schedule:
        change, now = self._change, self._change.now
        if damage := find.damage(schedule):
            raise Refused(damage)
        if schedule.pause and schedule.pause.get("until") is not None and schedule.pause["until"] <= now:
            schedule = pausing.lift(change, schedule)
            change.emit("schedule.resumed", "resumed: its pause ran out", schedule.name)
            self._line_ups |= runs.line_ups(change.db, [lock])
        if schedule.watch is not None and schedule.watch <= now:
            schedule = health.checked(change, schedule, job)
        answered = any(name == schedule.name for name, _, _ in change.answers) if change.answers else False
        slot_due = schedule.slot_due
        if slot_due is None or (slot_due > self._through and not answered):
            return schedule
        try:
            ahead = course.course_from_cursor(change, schedule, self._through - schedule.jitter)
        except Unasked:
            return schedule._replace(revisit=now + ASKING_LEASE)
        except ProviderFailed as failure:
            return self._provider_failed(schedule, job, failure)
        if schedule.provider_error:
            schedule = schedule._replace(held_back={"kind": "provider", "to": now})
        if schedule.cursor is None:
            schedule = course.advanced(schedule, ahead, schedule.asking or now)
        # Rounding must not leave a due cursor just short of due.
        ahead = ahead._replace(through=ahead.through + 1e-6) if schedule.jitter else ahead
        due = ahead.owed(schedule)
        return self._met(schedule, job, lock, ahead, due) if due else schedule._replace(revisit=None)

    def _provider_failed(self, schedule: Schedule, job: Job, failure: ProviderFailed) -> Schedule:
        name = schedule.name
        if failure.cause != schedule.provider_error:
            self._change.emit("provider.failed", f"its provider failed: {failure.cause}", name, level="error")
        if not schedule.provider_error:
            body = f"{failure.cause}\n\nNothing runs until it answers. To ask it now: recur reevaluate {name}"
            health.tell(self._change, job, "provider", name, None, f"{name}'s provider failed", body)
        return course.after_provider_failure(schedule, failure, self._change.now)

    def _met(self, schedule: Schedule, job: Job, lock: str, ahead: Course, due: Stretch) -> Schedule:
        change = self._change
        decision = misfire.decide(due, schedule, job, now=change.now)
        if decision.halt:
            return self._halted(schedule, job, due)
        if schedule.awaiting is not None and job.misfire == "all":
            # Look again at each new slot, so that a backlog behind a stuck run halts in time.
            coming = ahead.line.after(due.last)
            return schedule._replace(
                revisit=change.now + 3600 if coming is None else coming + schedule.jitter
            )

        cause = self._cause(schedule, job, due.first) if decision.missed else {}
        stands_for: list[Range] = []
        before = schedule.horizon
        for reason, slots in decision.passed:
            recorded = course.as_ranges(change, schedule, ahead.timing, slots, reason, cause)
            (stands_for if reason == "coalesced" else change.ranges).extend(recorded)
            before = before if reason == "coalesced" else slots.last
        if decision.missed:
            schedule = self._warned(schedule, job, decision, decision.missed, cause)
            schedule = schedule._replace(backlog=due.last if job.misfire == "all" else None)
        if decision.run is not None:
            first = stands_for[0].first if stands_for else decision.run
            run = Run(
                0,
                schedule.name,
                schedule.series,
                schedule.job,
                decision.run,
                "catch-up" if decision.catch_up else "schedule",
                change.now,
                since=before
                if before and schedule.began - 1 < before < first
                else _slot_before(ahead, first),
                missed=sum(recorded.size for recorded in stands_for),
                lock=lock,
                patient=decision.catch_up and job.misfire == "all",
                ready=change.now,
            )
            schedule = self._admitted(schedule, job, run, stands_for)
        handled = due.last if decision.run is None else decision.run
        return course.advanced(course.accounted_through(schedule, handled), ahead, handled)

    def _admitted(self, schedule: Schedule, job: Job, run: Run, stands_for: list[Range]) -> Schedule:
        line_up = self._line_ups.get(run.lock)
        waiting = line_up.waiting if line_up else 0
        verdict = judge(job, busy=line_up is not None, waiting=waiting, patient=run.patient)
        if verdict is Verdict.SKIP:
            run = run._replace(state="skipped", reason="overlap", queue=job.queue, ended=self._change.now)
            schedule = health.with_result(schedule, run)
        else:
            schedule = schedule._replace(run_count=schedule.run_count + 1)
            run = run._replace(number=schedule.run_count)
            run = lines.in_line(self._change, run, job, schedule, has_turn=verdict is Verdict.START)
            self._line_ups[run.lock] = LineUp(
                line_up.first if line_up else 0, waiting + (run.line == "waiting")
            )
        self._owed.append(_Owed(run, job, verdict, stands_for))
        return schedule

    def _halted(self, schedule: Schedule, job: Job, due: Stretch) -> Schedule:
        name, owed = schedule.name, due.tally()
        message = (
            f"halted: it owes {owed.words('run')}, and max_backlog is {job.max_backlog:,}; "
            f"`recur resume {name}` runs them, `recur resume {name} --skip` drops them"
        )
        self._change.emit("schedule.halted", message, name, level="error", count=owed.size, exact=owed.exact)
        health.tell(self._change, job, "halted", name, None, f"{name} is halted", f"It is {message}.")
        return schedule._replace(halted=self._change.now, revisit=None)

    def _cause(self, schedule: Schedule, job: Job, first: Slot) -> Keys:
        for cause in (schedule.held_back, self._absence):
            if cause and first + schedule.jitter <= cause["to"]:
                return cause
        return {"kind": "backlog" if job.misfire == "all" and schedule.last_run else "late"}

    def _warned(
        self, schedule: Schedule, job: Job, decision: misfire.Decision, missed: Stretch, cause: Keys
    ) -> Schedule:
        tally = missed.tally()
        what = f"missed {tally.words()} {circumstances(cause, schedule.zone)}"
        reasons = [reason for reason, _ in decision.passed]
        remedy = {"once": "one run stands for them", "all": "each gets a run", "skip": "none is run"}[
            job.misfire
        ]
        remedy = "none is run" if decision.run is None else remedy
        remedy += "".join(
            f", but for those past {key}"
            for reason, key in (("expired", "max_age"), ("overflow", "max_backlog"))
            if reason in reasons and decision.run is not None and job.misfire != "skip"
        )
        self._change.emit(
            "slots.missed",
            f"{what}; misfire is {job.misfire}, so {remedy}",
            schedule.name,
            level="warning",
            count=tally.size,
            exact=tally.exact,
            policy=job.misfire,
            first=format_utc(missed.first),
            last=format_utc(missed.last),
        )
        lost = any(reason != "coalesced" for reason in reasons)
        return health.after_loss(self._change, schedule, job, what) if lost else schedule

    def _write(self) -> None:
        change = self._change
        firsts = {lock: line_up.first for lock, line_up in self._line_ups.items() if line_up.first}
        skipped = []
        for owed, run in zip(
            self._owed, runs.TABLE.add(change.db, [owed.run for owed in self._owed]), strict=True
        ):
            change.ranges += [recorded._replace(run=run.id) for recorded in owed.stands_for]
            schedule = change.loaded(run.schedule)
            assert schedule
            if owed.verdict is Verdict.SKIP:
                blocker = firsts[run.lock]
                skipped.append(run._replace(blocker=blocker))
                message = (
                    f"run {run.id}, for {local(run.slot, schedule.zone)}, "
                    f"skipped: run {blocker} is unfinished"
                )
                change.emit("run.skipped", message, run.schedule, run.id, "warning", blocker=blocker)
                continue
            firsts.setdefault(run.lock, run.id)
            change.save(
                schedule._replace(last_run=run.id, awaiting=run.id if owed.job.misfire == "all" else None)
            )
            if owed.verdict is Verdict.REPLACE:
                _replace_earlier(change, run)
        runs.TABLE.update(change.db, skipped, "blocker")
        if self._owed:
            change.db.announce()  # another runner may have the room, or serve the queue


def _replace_earlier(change: Change, run: Run) -> None:
    earlier = [
        other
        for other in runs.under_lock(change.db, run.lock)
        if other.id < run.id and not other.patient and other.line != "held" and not other.stop
    ]
    lines.ask_to_stop(change, earlier, "replaced", run.id)
    for other in lines.withdraw(change, earlier, "replaced", run.id):
        change.emit(
            "run.cancelled", f"run {other.id} replaced by run {run.id}", other.schedule, other.id, "warning"
        )


def _slot_before(ahead: Course, slot: Slot) -> Slot | None:
    return search.previous(ahead.line.whole if isinstance(ahead.line, Remaining) else ahead.line, slot)
