"""What schedules will do up to a given time: their starts, their usual durations, and who waits for whom."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from itertools import chain, islice, takewhile

from msgspec import Struct

from recur.errors import Invalid, ProviderFailed, Unreadable
from recur.model.job import Job, Misfire
from recur.model.schedule import AnySchedule, Schedule, ScheduleState
from recur.model.timing import Instant
from recur.queries import details
from recur.queries.selector import Scope, Selector, select
from recur.queries.upcoming import slots_asking
from recur.rules.contention import Conflict, ExpectedRun, conflicts
from recur.rules.slots import MOST_COUNTED, Count
from recur.rules.starts import Firing, firings, start_of
from recur.store import meta, schedules
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot
from recur.structs import replace
from recur.timing import blackout, search
from recur.timing.moments import read_moment, read_moment_after
from recur.units import DAY
from recur.wording import local

_MOST_FIRINGS = 100_000  # shared by all schedules
_LEAST_FIRINGS_EACH = 100
_MOST_UNFOLDED = 12
_UNKNOWN_SECONDS = 0.5  # for a schedule with no success yet: enough to meet one that starts with it


class Subjects(Struct, frozen=True, kw_only=True):
    """The schedules that an outlook is about, as they are or as a sync would leave them."""

    now: Instant
    selected: Sequence[AnySchedule]
    rivals: Sequence[AnySchedule]  # others that share a lock or a limited queue with those, and upstreams
    jobs: Mapping[str, Job | None]
    queue_limits: Mapping[str, int]


class OutlookEntry(Struct, frozen=True, kw_only=True):
    schedule: Schedule
    firing: Firing
    misfire: Misfire
    typical_seconds: float | None
    conflict: Conflict | None = None

    @property
    def time(self) -> Instant:
        return self.firing.start.at or self.firing.start.slot

    @property
    def seconds(self) -> float:
        """That its runs are expected to take."""
        return max(self.typical_seconds or 0, _UNKNOWN_SECONDS) * self.firing.runs


class Fold(Struct, frozen=True, kw_only=True):
    """All the entries of a schedule that runs too often to list."""

    entries: Sequence[OutlookEntry]
    is_cut: bool  # there are more

    @property
    def runs(self) -> int:
        return sum(entry.firing.runs for entry in self.entries)


class Outlook(Struct, frozen=True, kw_only=True):
    entries: Sequence[OutlookEntry]  # in order of time
    cut: Sequence[str]  # the schedules that have too many slots to follow to the end
    unlisted: Mapping[str, str]  # why nothing is known, or will run, of some that were selected

    def folded(self) -> tuple[list[Fold], list[OutlookEntry]]:
        """The schedules that run many times, and more than once a day; and the entries of the rest."""
        by_name: dict[str, list[OutlookEntry]] = defaultdict(list)
        for entry in self.entries:
            by_name[entry.schedule.name].append(entry)
        frequent = {
            name: Fold(entries=entries, is_cut=name in self.cut)
            for name, entries in sorted(by_name.items())
            if len(entries) > max(_MOST_UNFOLDED, 2 + (entries[-1].time - entries[0].time) / DAY)
        }
        return list(frequent.values()), [each for each in self.entries if each.schedule.name not in frequent]


def subjects_of(snapshot: Snapshot, selector: Selector) -> Subjects:
    db = snapshot.db
    selected, limits = snapshot.remember(select(db, selector, Scope.UNFINISHED)), meta.SETTINGS.get(db).queues

    def queue_of(schedule: AnySchedule) -> str:
        return snapshot.job_or_default(schedule.job, schedule).queue

    names, locks = {each.name for each in selected}, {each.lock for each in selected}
    queues = set(map(queue_of, selected)) & limits.keys()
    others = [] if selector.is_empty else snapshot.remember(schedules.every(db))
    rivals = [
        each for each in others if each.name not in names and (each.lock in locks or queue_of(each) in queues)
    ]
    by_name, waiting = {each.name: each for each in others}, [*selected, *rivals]
    names |= {each.name for each in rivals}
    while waiting:
        upstreams = [
            by_name[name] for name in _followed(waiting.pop()) if name in by_name and name not in names
        ]
        names |= {each.name for each in upstreams}
        rivals += upstreams
        waiting += upstreams
    return Subjects(
        now=snapshot.now, selected=selected, rivals=rivals, jobs=snapshot.jobs, queue_limits=limits
    )


def _followed(schedule: AnySchedule) -> tuple[str, ...]:
    """A follower's upstreams, its leader first."""
    return schedule.timing.after if schedule.timing and schedule.timing.leader else ()


def _upstreams_first(among: Sequence[AnySchedule]) -> list[AnySchedule]:
    by_name = {schedule.name: schedule for schedule in among}
    order = TopologicalSorter({name: _followed(each) for name, each in by_name.items()}).static_order()
    return [by_name[name] for name in order if name in by_name]


def stored_subjects(db: Database, selector: Selector) -> Subjects:
    with db.reading():
        return subjects_of(Snapshot(db, db.now()), selector)


def read_range(subjects: Subjects, after: str | None, to: str, default_zone: str) -> tuple[Instant, Instant]:
    """Times as they were typed: in the zone of the schedules, if they all have the same."""
    zones = {schedule.zone for schedule in subjects.selected}
    zone = zones.pop() if len(zones) == 1 else default_zone
    start = max(read_moment(after or "now", zone, now=subjects.now, ahead=True), subjects.now)
    if (end := read_moment_after(to, zone, start, now=subjects.now)) <= start:
        when = "past" if end <= subjects.now else "not later than `after`"
        raise Invalid(f"{local(end, zone)} is {when}", "give a later time", key="to")
    return start, end


def outlook(db: Database, subjects: Subjects, start: Instant, end: Instant) -> Outlook:
    """Of the slots after `start`, through `end`. It asks providers."""
    snapshot, everyone = Snapshot(db, subjects.now), [*subjects.selected, *subjects.rivals]
    snapshot.jobs = dict(subjects.jobs)
    most = min(max(_MOST_FIRINGS // max(len(everyone), 1), _LEAST_FIRINGS_EACH), MOST_COUNTED)
    by_name: dict[str, list[OutlookEntry]] = {}
    cut, unlisted = [], {}
    for schedule in _upstreams_first(everyone):
        if not (isinstance(schedule, Schedule) and _will_go_on(schedule, subjects.now)):
            unlisted[schedule.name] = str(schedule.state)
            continue
        try:
            policy = snapshot.job_of(schedule).misfire
            if schedule.timing.leader:
                coming = list(_firings_of_follower(schedule, by_name, snapshot.now))
                cut += [schedule.name] if schedule.timing.leader in cut else []
            else:
                coming = list(islice(_firings_of(snapshot, schedule, start, end), most + 1))
        except (Invalid, Unreadable, ProviderFailed) as error:
            unlisted[schedule.name] = error.cause
            continue
        if len(coming) > most:
            cut.append(schedule.name)
            coming.pop()
        typical = details.typical_seconds(db, schedule) if coming else None
        by_name[schedule.name] = [
            OutlookEntry(schedule=schedule, firing=firing, misfire=policy, typical_seconds=typical)
            for firing in coming
        ]
    entries = sorted(chain(*by_name.values()), key=lambda entry: (entry.time, entry.schedule.name))
    names = {schedule.name for schedule in subjects.selected}
    return Outlook(
        entries=[
            each for each in _with_conflicts(snapshot, entries, subjects) if each.schedule.name in names
        ],
        cut=[name for name in cut if name in names],
        unlisted={name: why for name, why in unlisted.items() if name in names},
    )


def _will_go_on(schedule: Schedule, now: Instant) -> bool:
    if schedule.state is ScheduleState.PAUSED and schedule.hold.halted_at is None:
        return start_of(schedule, int(now), now=now).at is not None
    return schedule.state.is_on_schedule


def _firings_of(snapshot: Snapshot, schedule: Schedule, start: Instant, end: Instant) -> Iterator[Firing]:
    first, job = schedule.next_run, snapshot.job_of(schedule)
    if (position := first or schedule.ask_after) is None or position > end:
        return
    remaining = slots_asking(snapshot, schedule, position, end)
    slots, runs_left = remaining.timeline, schedule.runs_left
    first = first or slots.after(position)
    # What a pause holds is still to come. Any other slot that is due only waits for a runner.
    if first is not None and (start_of(schedule, first, now=snapshot.now).at or end) <= start:
        earlier, first = first, slots.after(start - schedule.cursor.jitter_offset)
        if runs_left and first is not None and start > snapshot.now:
            runs_left -= search.count(slots, earlier, first - 1, runs_left)
    for firing in takewhile(
        lambda firing: firing.start.slot <= end, firings(schedule, job, slots, first, now=snapshot.now)
    ):
        if runs_left is None:
            yield firing
        elif runs_left > 0:
            yield replace(firing, runs=min(firing.runs, runs_left))
            runs_left -= firing.runs
        else:
            return


def _firings_of_follower(
    schedule: Schedule, entries: Mapping[str, list[OutlookEntry]], now: Instant
) -> Iterator[Firing]:
    """One for each of its leader's, when the upstreams' runs of that slot would end."""
    upstreams = _followed(schedule)
    ends = [
        {each.firing.start.slot: each.time + each.seconds for each in entries.get(name, ())}
        for name in upstreams
    ]
    for firing in (entry.firing for entry in entries.get(upstreams[0], ()) if entry.firing.runs):
        slot = firing.start.slot
        start = start_of(schedule, slot, now=now, ready=max(by_slot.get(slot, 0) for by_slot in ends))
        yield Firing(start=start, slots=Count(firing.runs), runs=firing.runs if start.at else 0)
        if start.at is None:
            return


def _with_conflicts(
    snapshot: Snapshot, entries: Sequence[OutlookEntry], subjects: Subjects
) -> list[OutlookEntry]:
    owners = {entry.schedule.name: entry.schedule for entry in entries}
    jobs = {name: snapshot.job_of(schedule) for name, schedule in owners.items()}
    expected = (
        ExpectedRun(
            schedule=entry.schedule.name,
            job=jobs[entry.schedule.name],
            lock=entry.schedule.lock,
            start=entry.time,
            seconds=entry.seconds,
            always_queue=bool(entry.firing.start.pause or entry.schedule.timing.leader),
        )
        for entry in entries
        if entry.firing.runs
    )
    met = conflicts(expected, subjects.queue_limits)
    return [
        replace(entry, conflict=conflict) if entry.firing.runs and (conflict := next(met)) else entry
        for entry in entries
    ]


def blackouts_of(schedule: AnySchedule, start: Instant, end: Instant) -> list[tuple[Instant, Instant]]:
    """The periods of its blackout that touch a time, past or to come. Past ones follow today's key."""
    periods = blackout.periods(schedule.hold.blackout, schedule.zone, max(start, schedule.created))
    return list(takewhile(lambda period: period[0] < end, periods)) if schedule.is_live else []
