"""The slots that no successful run stands for, and how to repair each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from math import ceil, floor
from typing import TypeVar

from msgspec import Struct

from recur.model.cause import ByCommand, Cause, Interruption
from recur.model.flow import Holdup
from recur.model.problem import Blocker
from recur.model.run import Attempt, MissedSlots, MissReason, Origin, Reason, Run, RunState
from recur.model.schedule import AnySchedule
from recur.model.timing import Instant, Slot
from recur.queries import health
from recur.queries.outcomes import awaits_cover, is_behind_unfinished
from recur.queries.selector import Scope, Selection, Selector, owner_named, select, whose
from recur.queries.status import status_of
from recur.queries.upcoming import known_timeline, owed_slots
from recur.queries.upstream import Holdups
from recur.rules import repairs
from recur.rules.dependencies import together
from recur.rules.health import blocker_of
from recur.rules.repairs import MOST_IDS, Backfill, Repair, Requeue, RequeueFailed, Unrepairable
from recur.rules.slots import SlotRange
from recur.store import activity, attempts, dependents, missed_slots, runs, schedules
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot
from recur.structs import replace

Record = TypeVar("Record", Run, MissedSlots)

_MOST_IDS_PREFERRED = 10  # more failed runs than this are named by their schedule, where that is exact
_MOST_RECENT_RUNS = 1500


class EndedRuns(Struct, frozen=True, kw_only=True):
    """Runs that ended in one state, for one reason."""

    ids: tuple[int, ...]
    state: RunState
    reason: Reason | None
    blocker: int | None  # if they all have the same
    failure: Attempt | None  # the last, if they failed
    stood_for_others: bool
    awaits_cover: bool  # they were skipped, and the next run will stand for them


class BlockedRuns(Struct, frozen=True, kw_only=True):
    ids: tuple[int, ...]
    holdup: Holdup | None  # None if they no longer go on by themselves


class SlotsNotRun(Struct, frozen=True, kw_only=True):
    reason: MissReason
    cause: Cause | None


class LeftOut(Struct, frozen=True):
    """A follower has no run for slots for which its leader has."""

    leader: str


class Gap(Struct, frozen=True, kw_only=True):
    """Consecutive slots with one fate."""

    schedule: str
    zone: str
    first: Slot
    last: Slot
    count: int
    exact: bool  # otherwise `count` is a lower bound
    cause: EndedRuns | BlockedRuns | SlotsNotRun | LeftOut | Blocker  # slots with a blocker are still owed
    repair: Repair | Unrepairable | None
    blocks: tuple[str, ...] = ()  # the schedules that go on once it is repaired

    @property
    def reason(self) -> str:
        """A fate, or the kind of blocker."""
        match self.cause:
            case EndedRuns(state=state):
                return state
            case SlotsNotRun(reason=reason):
                return reason
            case BlockedRuns():
                return RunState.BLOCKED
            case LeftOut():
                return MissReason.DISCARDED
        return str(self.cause.kind)


def gaps(db: Database, which: Selection = None, since: Instant | None = None) -> list[Gap]:
    """By schedule, then oldest first. Cancelled and removed series are left out unless one is named."""
    selector = Selector.of(which)
    with db.reading():
        name = owner_named(db, selector.name).schedule
        selected = select(db, selector, Scope.ALL)
        # A follower has no record of the slots that its root did not run.
        unlisted = {each.root for each in selected if each.root and each.is_live} - {
            each.name for each in selected
        }
        of_roots = (_GapSearch(db, [root], root.name, since) for root in schedules.named(db, unlisted))
        inherited = [gap for search in of_roots for gap in (*search.of_missed(), *search.owed())]
        return _by_cause(inherited + gaps_of(db, selected, name, since), selected)


def _by_cause(found: Sequence[Gap], selected: Sequence[AnySchedule]) -> list[Gap]:
    """Blocked runs whose cause is in the list are named with it, in place of a gap of their own."""
    of_run: dict[int, int] = {}
    not_run: dict[str | None, list[int]] = defaultdict(list)
    for index, gap in enumerate(found):
        if isinstance(gap.cause, EndedRuns):
            of_run |= dict.fromkeys(gap.cause.ids, index)
        elif isinstance(gap.cause, SlotsNotRun | LeftOut):
            not_run[gap.schedule].append(index)

    @cache
    def causes(holdup: Holdup) -> set[int]:
        """None of them unless all are in the list."""
        listed = [
            {
                index
                for index in not_run[each.schedule]
                if found[index].first <= each.last <= found[index].last
            }
            for each in holdup.stretches
        ]
        if not (holdup.is_repairable and holdup.runs <= of_run.keys() and all(listed)):
            return set()
        return {of_run[run] for run in holdup.runs}.union(*listed)

    blocks: dict[int, set[str]] = defaultdict(set)
    for follower in selected:
        for index in not_run.get(follower.root, ()):
            if follower.is_live and found[index].last > follower.cursor.timing_since:
                blocks[index].add(follower.name)
    folded = set()
    for own, gap in enumerate(found):
        holdup = gap.cause.holdup if isinstance(gap.cause, BlockedRuns) else None
        for index in causes(holdup) if holdup else ():
            blocks[index].add(gap.schedule)
            folded.add(own)
    return [
        replace(gap, blocks=tuple(sorted(blocks[index]))) if index in blocks else gap
        for index, gap in enumerate(found)
        if index not in folded
    ]


def gaps_of(
    db: Database, selected: Sequence[AnySchedule], name: str | None = None, since: Instant | None = None
) -> list[Gap]:
    search = _GapSearch(db, selected, name, since)
    return sorted(
        [*search.of_runs(), *search.of_missed(), *search.left_out(), *search.owed()],
        key=lambda gap: (gap.schedule, gap.first, gap.last),
    )


def catching_up(db: Database, which: Selection = None) -> list[str]:
    """The schedules whose missed slots are being run now."""
    selector = Selector.of(which)
    with db.reading():
        names = None if selector.is_empty else whose(db, selector).schedules
        busy = health.owners_of(
            db, runs.unfinished_of_schedules(db) if names is None else runs.unfinished_of(db, names)
        )
        return [
            row.schedule.name
            for row in status_of(
                db, [schedule for schedule in busy.values() if selector.name or not schedule.removed]
            ).schedules
            if row.is_catching_up
            or any(run.origin in (Origin.CATCH_UP, Origin.BACKFILL) for run in row.unfinished)
        ]


def recent_start(db: Database, name: str, earliest: Instant) -> Instant:
    """`earliest`, or later if the schedule has had too many runs since then to search quickly."""
    limit = activity.nth_newest(db, name, _MOST_RECENT_RUNS, earliest)
    return limit[1] if limit else earliest


class _GapSearch:
    def __init__(
        self, db: Database, selected: Sequence[AnySchedule], name: str | None, since: Instant | None
    ) -> None:
        self._db = db
        self._now = db.now()
        self._schedules: dict[str | None, AnySchedule] = {schedule.name: schedule for schedule in selected}
        self._name = name
        self._since = None if since is None else ceil(since)
        self._snapshot = Snapshot(db, self._now)
        self._snapshot.remember(selected)

    def of_runs(self) -> Iterator[Gap]:
        db = self._db
        last_series = self._schedules[self._name].series.number if self._name else 0
        ended = self._wanted(runs.ended_without_success(db, self._name, last_series, self._since))
        ended = [run for run in ended if not run.is_condition_skip]
        holdups = Holdups(self._snapshot, ended)
        covered = runs.covered_by(db, (run.id for run in ended if run.missed))
        every = [*ended, *(skipped for row in covered.values() for skipped in row)]
        stood_for = missed_slots.of_runs(db, (run.id for run in every if run.missed))
        groups = _grouped(ended, _run_follows)
        tried = attempts.of_runs(db, (group[-1].id for group in groups if group[-1].state is RunState.FAILED))
        for group in groups:
            schedule = self._schedules[group[0].schedule]
            if group[0].state is RunState.BLOCKED:
                yield from _of_blocked(schedule, group, holdups)
                continue
            for part, requeue in self._requeues(schedule, group):
                first, last = part[0], part[-1]
                skipped = [each for run in part for each in covered.get(run.id, ())]
                skipped = [each for each in skipped if self._since is None or each.slot >= self._since]
                others = self._clipped(
                    schedule, [slots for run in (*skipped, *part) for slots in stood_for.get(run.id, ())]
                )
                is_for_next_run = awaits_cover(db, schedule, last)
                yield Gap(
                    schedule=schedule.name,
                    zone=schedule.zone,
                    first=min(
                        [first.slot, *(run.slot for run in skipped), *(slots.first for slots in others)]
                    ),
                    last=last.slot,
                    count=len(part) + len(skipped) + sum(slots.size for slots in others),
                    exact=all(slots.exact for slots in others),
                    cause=EndedRuns(
                        ids=tuple(run.id for run in part),
                        state=last.state,
                        reason=last.reason,
                        blocker=last.blocker if all(run.blocker == last.blocker for run in part) else None,
                        failure=tried[last.id][-1] if last.id in tried else None,
                        stood_for_others=bool(others or skipped),
                        awaits_cover=is_for_next_run,
                    ),
                    repair=None
                    if is_for_next_run and is_behind_unfinished(db, last)
                    else repairs.rerun(schedule, first.series, requeue),
                )

    def left_out(self) -> Iterator[Gap]:
        for schedule in self._schedules.values():
            leader = self._snapshot.peek(schedule.timing.leader) if schedule.timing else None
            if not (leader and schedule.is_live) or schedule.hold.is_disabled:
                continue
            cursor = schedule.cursor
            after = max(floor(cursor.timing_since), cursor.pruned_through or 0, (self._since or 0) - 1)
            unfollowed = dependents.unfollowed(self._db, leader, schedule, after)
            for group in _grouped(unfollowed, lambda earlier, later: later.since == earlier.slot):
                first, last = group[0].slot, group[-1].slot
                yield Gap(
                    schedule=schedule.name,
                    zone=schedule.zone,
                    first=first,
                    last=last,
                    count=len(group),
                    exact=True,
                    cause=LeftOut(leader.name),
                    repair=Backfill(schedule=schedule.name, first=first, last=last),
                )

    def _requeues(
        self, schedule: AnySchedule, group: list[Run]
    ) -> Iterator[tuple[list[Run], Requeue | RequeueFailed]]:
        if len(group) > _MOST_IDS_PREFERRED and group[0].state is RunState.FAILED:
            since = floor(min(run.created for run in group))
            if runs.count_failed(self._db, schedule.name, since) == len(group):
                yield group, RequeueFailed(schedule=schedule.name, since=since)
                return
        for start in range(0, len(group), MOST_IDS):
            part = group[start : start + MOST_IDS]
            yield part, Requeue(tuple(run.id for run in part))

    def of_missed(self) -> Iterator[Gap]:
        recorded = self._wanted(missed_slots.without_a_run(self._db, self._name, self._since))
        for group in _grouped(recorded, _missed_follows):
            schedule = self._schedules[group[0].schedule]
            if not (past := self._clipped(schedule, group)):
                continue
            head, first, last = past[0], past[0].first, past[-1].last
            cause = head.cause if all(slots.cause == head.cause for slots in past) else _undated(head.cause)
            if isinstance(cause, ByCommand) and cause.during:
                cause = replace(cause, during=cause.during.undated())
            yield Gap(
                schedule=schedule.name,
                zone=schedule.zone,
                first=first,
                last=last,
                count=sum(slots.size for slots in past),
                exact=all(slots.exact for slots in past),
                cause=SlotsNotRun(reason=head.reason, cause=cause),
                repair=repairs.rerun(
                    schedule,
                    head.series,
                    Backfill(
                        schedule=schedule.name,
                        first=first,
                        last=last,
                        force=head.reason is MissReason.UNKNOWN,
                    ),
                ),
            )

    def owed(self) -> Iterator[Gap]:
        live = health.live_runners(self._db)
        for schedule in self._schedules.values():
            through = self._now - schedule.cursor.jitter_offset
            if schedule.next_run is None or schedule.next_run > through:
                continue
            if schedule.hold.is_disabled and not self._name:
                continue
            blocker = blocker_of(schedule, runners=live, now=self._now)
            if blocker and (slots := self._from_since(owed_slots(self._db, schedule, through))):
                count = slots.count()
                yield Gap(
                    schedule=schedule.name,
                    zone=schedule.zone,
                    first=slots.first,
                    last=slots.last,
                    count=count.size,
                    exact=count.exact and known_timeline(schedule) is not None,
                    cause=blocker,
                    repair=repairs.why_unrepairable(schedule, schedule.series.number)
                    or repairs.repair_for(blocker),
                )

    def _wanted(self, records: Iterable[Record]) -> list[Record]:
        return [
            record
            for record in records
            if (schedule := self._schedules.get(record.schedule))
            and (self._name or not repairs.why_unrepairable(schedule, record.series))
        ]

    def _from_since(self, slots: SlotRange | None) -> SlotRange | None:
        return slots.after(self._since - 1) if slots and self._since is not None else slots

    def _clipped(self, schedule: AnySchedule, ranges: list[MissedSlots]) -> list[MissedSlots]:
        """Less the slots before `since`, and those that are still to come."""
        kept = []
        for recorded in ranges:
            reach = repairs.reach(schedule, recorded.series, self._now)
            if recorded.last <= reach and (self._since is None or recorded.first >= self._since):
                kept.append(recorded)
            elif slots := self._from_since(SlotRange.of(recorded).through(reach)):
                count = slots.count()
                kept.append(
                    replace(recorded, first=slots.first, last=slots.last, size=count.size, exact=count.exact)
                )
        return kept


def _of_blocked(schedule: AnySchedule, group: list[Run], holdups: Holdups) -> Iterator[Gap]:
    """One for each cause. Runs of one upstream that ended alike are one cause."""
    of = {run.id: holdups.of(run) for run in group}

    def cause(run: Run) -> tuple[Holdup | None, bool]:
        return holdup.cause if (holdup := of[run.id]) else None, bool(run.awaits)

    for (is_held, needs_force), alike in groupby(group, cause):
        part = list(alike)
        ids = tuple(run.id for run in part)
        holdup = together(list(filter(None, map(of.get, ids)))) if is_held else None
        yield Gap(
            schedule=schedule.name,
            zone=schedule.zone,
            first=part[0].slot,
            last=part[-1].slot,
            count=len(part),
            exact=True,
            cause=BlockedRuns(ids=ids, holdup=holdup),
            repair=repairs.why_unrepairable(schedule, part[0].series)
            or (repairs.repair_of(holdup) if holdup else Requeue(ids[:MOST_IDS], force=needs_force)),
        )


def _grouped(records: list[Record], follows: Callable[[Record, Record], bool]) -> list[list[Record]]:
    """Each record joins its schedule's latest group if it follows on from that, or else begins one."""
    groups: list[list[Record]] = []
    latest: dict[str | None, list[Record]] = {}
    for record in records:
        group = latest.get(record.schedule)
        if group and follows(group[-1], record):
            group.append(record)
        else:
            group = latest[record.schedule] = [record]
            groups.append(group)
    return groups


def _run_follows(earlier: Run, later: Run) -> bool:
    is_alike = (earlier.series, earlier.state, earlier.reason) == (later.series, later.state, later.reason)
    return is_alike and later.since == earlier.slot


def _missed_follows(earlier: MissedSlots, later: MissedSlots) -> bool:
    return (
        (earlier.series, earlier.reason, earlier.timing) == (later.series, later.reason, later.timing)
        and _undated(earlier.cause) == _undated(later.cause)
        and SlotRange.of(earlier).timeline.after(earlier.last) == later.first
    )


def _undated(cause: Cause | None) -> Cause | None:
    return cause.undated() if isinstance(cause, Interruption) else cause
