"""What a runner was started for: to run until stopped, to do what is due once, or to finish one run."""

from recur.engine.step import StepResult, StepScope
from recur.model.event import EventKind
from recur.model.run import LockState, RunState
from recur.model.runner import Runner
from recur.model.timing import Instant
from recur.runner.in_flight import InFlight
from recur.runner.options import Options
from recur.store import runs
from recur.store.database import Database
from recur.structs import replace

_NEAR_RETRY_SECONDS = 60  # --once waits for such a retry, and leaves a later one to the next runner


class RunnerMode:
    """Running until stopped."""

    runs_forever = True

    def __init__(self, db: Database, in_flight: InFlight) -> None:
        self.scope = StepScope()
        self._db = db
        self._in_flight = in_flight

    def next_slot(self, step: StepResult) -> Instant | None:
        slot, through = step.next_wake.slot, self.scope.through
        if slot is None or not self.scope.schedules:
            return None
        return slot if through is None or slot <= through else None

    def awaited_keys(self) -> list[str]:
        """The processes that the runner waits for, or kills, before it exits."""
        return [ref.key for ref in self._in_flight.running()]

    def is_done(self, step: StepResult) -> bool:
        """Whether only the awaited processes remain. Called after each step."""
        return False


class Once(RunnerMode):
    runs_forever = False

    def __init__(self, db: Database, in_flight: InFlight, through: Instant) -> None:
        super().__init__(db, in_flight)
        self.scope = StepScope(through=through)
        self._retrying: set[int] = set()

    def is_done(self, step: StepResult) -> bool:
        self._retrying.update(
            event.run for event in step.events if event.run and event.kind is EventKind.RUN_RETRYING
        )
        if (
            step.has_more
            or step.is_contended
            or self.next_slot(step) is not None
            or self._in_flight.backoff_left()
        ):
            return False
        self._retrying = {
            run.id
            for run in runs.by_id(self._db, self._retrying).values()
            if run.state is RunState.PENDING
            and run.lock_state is LockState.HOLDING
            and run.ready_at <= step.now + _NEAR_RETRY_SECONDS
        }
        return not self._retrying


class OneRun(RunnerMode):
    """It adopts other runs too, since one may hold the lock, but neither waits for them nor stops them."""

    runs_forever = False

    def __init__(self, db: Database, in_flight: InFlight, run_id: int, runner_id: str) -> None:
        super().__init__(db, in_flight)
        run = runs.get(db, run_id)
        self.scope = StepScope(schedules=False, lock=run.lock if run else None, starts=run is not None)
        self._run_id = run_id
        self._runner_id = runner_id

    def awaited_keys(self) -> list[str]:
        running = self._in_flight.running()
        return [ref.key for ref in running if ref.run == self._run_id or ref.owner == self._runner_id]

    def is_done(self, step: StepResult) -> bool:
        run = runs.get(self._db, self._run_id)
        if not (run and run.is_unfinished):
            return not step.has_flow_notes  # its followers are to be let go first
        self.scope = replace(self.scope, lock=run.lock)  # a sync may have changed it
        return False


def choose_mode(options: Options, db: Database, runner: Runner, in_flight: InFlight) -> RunnerMode:
    if options.only_run:
        return OneRun(db, in_flight, options.only_run, runner.id)
    return Once(db, in_flight, runner.started) if options.once else RunnerMode(db, in_flight)
