"""The state as samples for monitoring."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from recur.model.job import DEFAULT_QUEUE
from recur.model.run import RunState
from recur.model.timing import Instant
from recur.queries import gaps, health
from recur.queries.selector import EVERY_SCHEDULE, queue_names, select
from recur.rules.health import RunnerStatus, live_runners
from recur.store import alerts, attempts, one_offs, runs
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot


class Metric(StrEnum):
    GENERATED = "recur_generated_timestamp_seconds"
    RUNNERS_UP = "recur_runners_up"
    RUNNERS = "recur_runners"
    TROUBLE = "recur_trouble"
    ALERTS_UNDELIVERED = "recur_alerts_undelivered"
    QUEUE_RUNS = "recur_queue_runs"
    SCHEDULE_STATE = "recur_schedule_state"
    SCHEDULE_TROUBLE = "recur_schedule_trouble"
    RUNS_TOTAL = "recur_schedule_runs_total"
    CONSECUTIVE_FAILURES = "recur_schedule_consecutive_failures"
    GAP_SLOTS = "recur_schedule_gap_slots"
    NEXT_RUN = "recur_schedule_next_run_timestamp_seconds"
    LAST_SUCCESS = "recur_schedule_last_success_timestamp_seconds"
    LAST_DURATION = "recur_schedule_last_duration_seconds"
    LAST_CPU = "recur_schedule_last_cpu_seconds"
    LAST_PEAK_MEMORY = "recur_schedule_last_peak_memory_bytes"
    EXPECT_SUCCESS_EVERY = "recur_schedule_expect_success_every_seconds"


class Sample(Struct, frozen=True):
    metric: Metric
    labels: Mapping[str, str]
    value: float


def samples(db: Database) -> list[Sample]:
    with db.reading():
        now = db.now()
        runners = health.runner_statuses(db, now)
        return [*_of_state(db, runners, now), *_of_schedules(db, runners, now)]


def _of_state(db: Database, runners: Sequence[RunnerStatus], now: Instant) -> Iterator[Sample]:
    yield Sample(Metric.GENERATED, {}, now)
    yield Sample(Metric.RUNNERS_UP, {}, len(live_runners(runners)))
    places = Counter(
        (status.runner.host, status.state) for status in runners if status.runner.keeps_schedules
    )
    for (host, state), count in places.items():
        yield Sample(Metric.RUNNERS, {"host": host, "state": state}, count)
    problems = [*health.state_problems(db, runners), *health.job_problems(db, live_runners(runners), now)]
    for kind, count in Counter(problem.kind for problem in problems).items():
        yield Sample(Metric.TROUBLE, {"kind": kind}, count)
    yield Sample(Metric.ALERTS_UNDELIVERED, {}, failed.count if (failed := alerts.undelivered(db)) else 0)
    unfinished = Counter(runs.count_unfinished(db))
    unfinished += Counter(
        {(queue, RunState.PENDING): one_offs.count_due(db, queue, now) for queue in queue_names(db)}
    )
    for queue in sorted({DEFAULT_QUEUE, *(queue for queue, _ in unfinished)}):
        for stage in (RunState.PENDING, RunState.RUNNING):
            yield Sample(Metric.QUEUE_RUNS, {"queue": queue, "state": stage}, unfinished[queue, stage])


def _of_schedules(db: Database, runners: Sequence[RunnerStatus], now: Instant) -> Iterator[Sample]:
    snapshot = Snapshot(db, now)
    listed = snapshot.remember(select(db, EVERY_SCHEDULE))
    costs, gap_slots = attempts.last_costs(db), Counter[str]()
    for gap in gaps.gaps_of(db, listed):
        gap_slots[gap.schedule] += gap.count

    for judged in health.health_of(db, listed, live_runners(runners), now):
        schedule = judged.schedule
        labels = {"schedule": schedule.name}  # `job` is Prometheus's own label
        yield Sample(Metric.SCHEDULE_STATE, labels | {"state": schedule.state}, 1)
        for kind, count in Counter(problem.kind for problem in judged.problems).items():
            yield Sample(Metric.SCHEDULE_TROUBLE, labels | {"kind": kind}, count)
        cost = costs.get(schedule.name, attempts.Cost())
        values = {
            Metric.RUNS_TOTAL: schedule.series.run_count,
            Metric.CONSECUTIVE_FAILURES: schedule.health.failures,
            Metric.GAP_SLOTS: gap_slots[schedule.name],
            Metric.NEXT_RUN: schedule.next_run,
            Metric.LAST_SUCCESS: schedule.health.last_success_at,
            Metric.LAST_DURATION: cost.seconds,
            Metric.LAST_CPU: cost.cpu_seconds,
            Metric.LAST_PEAK_MEMORY: cost.peak_memory,
            Metric.EXPECT_SUCCESS_EVERY: snapshot.job_or_default(schedule.job, schedule).expect_success_every,
        }
        yield from (Sample(metric, labels, value) for metric, value in values.items() if value is not None)
