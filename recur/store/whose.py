"""The runs and events of several schedules, jobs and labels together."""

from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import TypeVar

from msgspec import Struct, field

from recur.model.event import Event
from recur.model.job import Labels
from recur.model.run import Run
from recur.store import labels
from recur.store.database import SqlCondition, one_of

Record = TypeVar("Record", Run, Event)


class Whose(Struct, frozen=True, kw_only=True):
    """Some schedules; and of the runs that have no schedule, those of `jobs` that have `labels`."""

    schedules: Sequence[str] = ()
    jobs: Sequence[str] | None = ()  # None for any job; to make conditions, that needs labels
    labels: Labels = field(default_factory=dict)

    def run_conditions(self) -> list[SqlCondition]:
        return [*one_of("schedule", self.schedules), *self.unscheduled_conditions()]

    def event_conditions(self) -> list[SqlCondition]:
        unscheduled = (
            self._labelled("job IS NOT NULL AND run") if self.labels else one_of("job", self.jobs or ())
        )
        return [*one_of("schedule", self.schedules), *unscheduled]

    def unscheduled_conditions(self) -> list[SqlCondition]:
        if not self.labels:
            return one_of("schedule IS NULL AND job", self.jobs or ())
        return self._labelled("id")

    def _labelled(self, run_column: str) -> list[SqlCondition]:
        labelled = labels.on_run(run_column, self.labels)
        if self.jobs is None:
            return [labelled]
        # The empty concatenation keeps the search on the index of labels.
        return [
            SqlCondition(f"{labelled.sql} AND {each.sql}", [*labelled.values, *each.values])
            for each in one_of("job || ''", self.jobs)
        ]


def runs_of_job(job: str) -> list[SqlCondition]:
    """Of one that no schedule is named after; whichever job their schedules have now. Each has an index."""
    return [
        SqlCondition("schedule IS NULL AND job = ?", [job]),
        SqlCondition("job <> schedule AND job = ?", [job]),
    ]


def newest(
    conditions: Sequence[SqlCondition], search: Callable[[SqlCondition], list[Record]], limit: int | None
) -> list[Record]:
    """What a search gives under any of the conditions, newest first."""
    records = [record for condition in conditions for record in search(condition)]
    return sorted(records, key=attrgetter("id"), reverse=True)[:limit]
