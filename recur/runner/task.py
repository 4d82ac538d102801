"""What a runner was started for: to keep the schedules, to do what is due once, or to see one run through."""

from recur.model.declared import Instant
from recur.model.recorded import Runner
from recur.ops.engine.step import Agenda, Scope, Step
from recur.runner.options import Options
from recur.runner.workload import Workload
from recur.store import runs
from recur.store.database import Database

_NEAR_RETRY = 60  # --once waits for such a retry, and leaves a later one to the next runner


class Task:
    """Keeping the schedules, until told to stop."""

    is_endless = True

    def __init__(self, db: Database, workload: Workload) -> None:
        self.scope = Scope()
        self._db = db
        self._workload = workload

    def next_slot(self, agenda: Agenda) -> Instant | None:
        if agenda.slot is None or not self.scope.settles:
            return None
        return agenda.slot if self.scope.through is None or agenda.slot <= self.scope.through else None

    def awaited(self) -> list[str]:
        """The keys of the processes that the runner waits for, or kills, before it leaves."""
        return [ticket.key for ticket in self._workload.going()]

    def is_done(self, step: Step, agenda: Agenda) -> bool:
        """Whether only the awaited processes remain. Asked after each step."""
        return False


class Once(Task):
    is_endless = False

    def __init__(self, db: Database, workload: Workload, through: Instant) -> None:
        super().__init__(db, workload)
        self.scope = Scope(through=through)
        self._retrying: set[int] = set()

    def is_done(self, step: Step, agenda: Agenda) -> bool:
        self._retrying.update(one.run for one in step.events if one.run and one.kind == "run.retrying")
        if step.more or step.contended or self.next_slot(agenda) is not None or self._workload.rest():
            return False
        retrying = runs.by_id(self._db, self._retrying).values()
        soon = [run for run in retrying if run.state == "pending" and run.ready <= step.now + _NEAR_RETRY]
        self._retrying = {run.id for run in soon if run.line == "turn"}
        return not self._retrying


class OneRun(Task):
    """It adopts other runs too, since one may hold the lock, but leaves them as it found them."""

    is_endless = False

    def __init__(self, db: Database, workload: Workload, run_id: int, runner: str) -> None:
        super().__init__(db, workload)
        run = runs.get(db, run_id)
        self.scope = Scope(settles=False, lock=run.lock if run else None, starts=run is not None)
        self._run = run_id
        self._runner = runner

    def awaited(self) -> list[str]:
        return [
            one.key for one in self._workload.going() if one.run == self._run or one.owner == self._runner
        ]

    def is_done(self, step: Step, agenda: Agenda) -> bool:
        run = runs.get(self._db, self._run)
        if not (run and run.unfinished):
            return True
        self.scope = self.scope._replace(lock=run.lock)  # a sync may have changed it
        return False


def task_of(options: Options, db: Database, me: Runner, workload: Workload) -> Task:
    if options.only:
        return OneRun(db, workload, options.only, me.id)
    return Once(db, workload, me.started) if options.once else Task(db, workload)
