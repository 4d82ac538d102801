"""Where the holdup of a run that waits for an upstream, or is blocked by one, begins."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from msgspec import Struct

from recur.engine.upstream import Upstreams
from recur.model.flow import Holdup, HoldupKind, Stretch
from recur.model.job import Target
from recur.model.problem import HeldUp
from recur.model.run import MissReason, Run, RunState
from recur.model.schedule import AnySchedule, PauseSource
from recur.model.timing import Slot
from recur.rules.dependencies import Progress, Standing, by_cause, standing_in_flow
from recur.rules.health import STARVED_SECONDS
from recur.rules.holds import pause_at
from recur.rules.repairs import MOST_IDS
from recur.rules.slots import SlotRange
from recur.store import dependents, missed_slots, runs, schedules
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot
from recur.structs import replace


class Onset(Struct, frozen=True):
    standing: Standing
    held: Run  # by that


class _InTheWay(Struct, frozen=True):
    runs: frozenset[int] = frozenset()
    stretches: frozenset[Stretch] = frozenset()


class Holdups:
    """It remembers what it has found, so that the runs of a long chain cost one walk together."""

    def __init__(self, snapshot: Snapshot, known: Iterable[Run] = ()) -> None:
        self._db, self._now = snapshot.db, snapshot.now
        self._upstreams = Upstreams(snapshot)
        self._blockers: dict[int, Run | None] = {run.id: run for run in known}
        self._upstreams.remember(filter(None, self._blockers.values()))
        self._onsets: dict[int, Onset | None] = {}
        self._holdups: dict[int, Holdup | None] = {}
        self._in_the_way: dict[int, _InTheWay] = {}
        self._section_starts: dict[str, list[Slot]] = {}

    def onset(self, run: Run) -> Onset | None:
        """The first up the chain that no upstream holds up in turn."""
        chain, onset = [], None
        while run.id not in self._onsets and (standing := self._direct(run)):
            chain.append(run.id)
            self._onsets[run.id], onset = None, Onset(standing, run)
            if standing.run is None:
                break
            run = standing.run
        onset = self._onsets.get(run.id) or onset
        self._onsets |= dict.fromkeys(chain, onset)
        return onset

    def of(self, run: Run) -> Holdup | None:
        """None if it will go on by itself, or if nothing that is on record holds it up."""
        onset = self.onset(run)
        if onset and onset.held.id not in self._holdups:
            self._holdups[onset.held.id] = self._at(onset)
        holdup = self._holdups[onset.held.id] if onset else None
        if not (holdup and holdup.is_repairable):
            return holdup
        every = _joined([holdup, self._all_in_the_way(run)])
        return replace(holdup, runs=every.runs, stretches=every.stretches)

    def first_without_run(self, follower: AnySchedule, slot: Slot) -> AnySchedule:
        """Up its line of leaders, the last that has no run for a slot."""
        while follower.timing and follower.timing.leader:
            leader = self._upstreams.schedule(follower.timing.leader)
            if leader is None or dependents.in_window(self._db, leader, slot - 1, slot):
                break
            follower = leader
        return follower

    def _direct(self, run: Run) -> Standing | None:
        if not run.awaits:
            return None
        if blocker := self._blocker(run):
            return standing_in_flow(blocker, is_leader=False)
        schedule = self._upstreams.schedule(run.name)
        return self._upstreams.holdup(run, schedule.timing) if schedule and schedule.timing else None

    def _blocker(self, run: Run) -> Run | None:
        """The run that holds it up, or one further up with the same holdup, if those between only follow."""
        if run.blocker and run.blocker not in self._blockers:
            self._blockers[run.blocker] = None
            self._blockers |= self._chain_from(run.blocker)
        return self._blockers.get(run.blocker or 0)

    def _chain_from(self, run_id: int) -> dict[int, Run]:
        """By id, the run that stands for each. Of a stretch of mere followers, only the top one is loaded."""
        chain = dependents.chain_of_blockers(self._db, run_id)
        stand_ins, top = dict[int, int](), None
        for link, name, is_held in reversed(chain):
            only_follows = stand_ins and is_held and name not in self._not_only_following
            top = (top or link) if only_follows else None
            stand_ins[link] = top or link
        loaded = runs.by_id(self._db, set(stand_ins.values()))
        return {link: loaded[stand_in] for link, stand_in in stand_ins.items()}

    def _at(self, onset: Onset) -> Holdup | None:
        standing, held = onset.standing, onset.held
        upstream = self._upstreams.schedule(standing.cancelled or standing.upstream)
        if upstream is None or standing.progress is Progress.MET:
            return None
        if standing.progress is Progress.AWAITED:
            return self._paused(upstream, standing.run, held)
        if standing.run:
            return _ended(upstream, standing.run, held)
        if standing.slot is None:
            return _holdup(HoldupKind.CANCELLED, upstream, held)
        return self._through_left_out(self._not_run(upstream, standing.slot, held), held)

    def _paused(self, upstream: AnySchedule, awaited: Run | None, held: Run) -> Holdup | None:
        if awaited and not (awaited.is_scheduled and awaited.state is RunState.PENDING):
            return None
        at_fault = upstream if awaited else self._root(upstream)
        pause = pause_at(at_fault, self._now)
        if pause is None or pause.until:
            return None
        is_disabled = pause.source is PauseSource.DISABLED
        return _holdup(HoldupKind.DISABLED if is_disabled else HoldupKind.PAUSED, at_fault, held)

    def _not_run(self, upstream: AnySchedule, slot: Slot, held: Run) -> Holdup:
        root = self._root(upstream)
        of_root = dependents.in_window(self._db, root, slot - 1, slot)
        if of_root and of_root[-1].is_overlap_skip:
            return _ended(root, of_root[-1], held)
        at_fault = self.first_without_run(upstream, slot) if of_root else root
        if at_fault.is_cancelled:
            return _holdup(HoldupKind.CANCELLED, at_fault, held)
        if at_fault.root and at_fault.hold.is_disabled:
            return _holdup(HoldupKind.DISABLED, at_fault, held)
        first, may_have_run = slot, False
        for record in missed_slots.touching(self._db, at_fault.name, None, slot, slot):
            needed = SlotRange.of(record).after(min(held.since or slot, slot - 1))
            first, may_have_run = needed.first if needed else slot, record.reason is MissReason.UNKNOWN
        section = self._section(at_fault.name, first)
        stretch = Stretch(
            schedule=at_fault.name, first=first, last=slot, may_have_run=may_have_run, section=section
        )
        return Holdup(
            kind=HoldupKind.NOT_RUN,
            schedule=at_fault.name,
            zone=at_fault.zone,
            stretches=frozenset([stretch]),
            first=first,
            last=slot,
        )

    def _through_left_out(self, holdup: Holdup, held: Run) -> Holdup:
        """A follower has no record that spans the slots for which it was left out."""
        follower = self._upstreams.schedule(holdup.schedule) if holdup.kind is HoldupKind.NOT_RUN else None
        if (
            follower
            and follower.timing
            and (leader := self._upstreams.schedule(follower.timing.leader or ""))
        ):
            left_out = (run.slot for run in dependents.unfollowed(self._db, leader, follower, holdup.last))
            return replace(
                holdup, last=max((each for each in left_out if each <= held.slot), default=holdup.last)
            )
        return holdup

    def _section(self, name: str, slot: Slot) -> int:
        """Sections are parted by slots that a backfill would run, though their work is or may be done."""
        if name not in self._section_starts:
            records = missed_slots.touching(self._db, name, None)
            self._section_starts[name] = [
                each.first for each in records if each.run or each.reason is MissReason.UNKNOWN
            ]
        return bisect_right(self._section_starts[name], slot)

    def _root(self, schedule: AnySchedule) -> AnySchedule:
        return self._upstreams.schedule(schedule.root or schedule.name) or schedule

    def _all_in_the_way(self, run: Run) -> _InTheWay:
        """Every run and slot that blocks it, however far up, and is not blocked itself."""
        # A stack, since a chain may be too long for recursion.
        found, unmet, stack = self._in_the_way, dict[int, list[Standing]](), [run]
        while stack:
            top = stack[-1]
            if top.id not in found and top.id not in unmet:
                unmet[top.id] = self._unmet(top)
                stack += [each.run for each in unmet[top.id] if each.run and each.run.awaits]
                continue
            if stack.pop().id not in found:
                found[top.id] = _joined([self._behind(each, top) for each in unmet[top.id]])
        return found[run.id]

    def _behind(self, unmet: Standing, held: Run) -> Holdup | _InTheWay:
        if run := unmet.run:
            return (
                self._in_the_way.get(run.id, _InTheWay())
                if run.is_held_up
                else _InTheWay(frozenset([run.id]))
            )
        upstream = self._upstreams.schedule(unmet.upstream)
        holdup = self._not_run(upstream, unmet.slot, held) if upstream and unmet.slot else None
        return holdup if holdup and holdup.is_repairable else _InTheWay()

    def _unmet(self, run: Run) -> list[Standing]:
        if run.head and run.name not in self._not_only_following and (leader := self._blocker(run)):
            return [standing_in_flow(leader, is_leader=False)]
        schedule = self._upstreams.schedule(run.name)
        return self._upstreams.unmet(run, schedule.timing) if schedule and schedule.timing else []

    @cached_property
    def _not_only_following(self) -> set[str]:
        """It spares loading each schedule of a long chain."""
        return dependents.not_only_following(self._db)


def _joined(parts: Sequence[Holdup | _InTheWay]) -> _InTheWay:
    return _InTheWay(
        frozenset().union(*(each.runs for each in parts)),
        frozenset().union(*(each.stretches for each in parts)),
    )


def _ended(upstream: AnySchedule, ended: Run, held: Run) -> Holdup:
    if upstream.has_ended(ended.series):
        return _holdup(HoldupKind.CANCELLED, upstream, held)
    return replace(_holdup(HoldupKind.RUN_ENDED, upstream, ended), run=ended.id, state=ended.state)


def _holdup(kind: HoldupKind, schedule: AnySchedule, to_requeue: Run) -> Holdup:
    return Holdup(kind=kind, schedule=schedule.name, zone=schedule.zone, runs=frozenset([to_requeue.id]))


def held_up(snapshot: Snapshot, selected: Sequence[AnySchedule]) -> dict[str, HeldUp]:
    """By schedule: a blocked run with no success after it, or else a long wait for a paused upstream."""
    by_name = {each.name: each for each in selected if each.is_live and not each.hold.is_disabled}
    suspects = dependents.held_up(snapshot.db, by_name, snapshot.now - STARVED_SECONDS)
    snapshot.remember(by_name[run.name] for run in suspects)
    holdups, problems = Holdups(snapshot, suspects), dict[str, HeldUp]()
    for run in suspects:
        schedule = by_name[run.name]
        is_paused_too = run.is_unfinished and pause_at(schedule, snapshot.now)
        if is_paused_too or schedule.has_ended(run.series) or run.name in problems:
            continue
        if holdup := holdups.of(run):
            problems[run.name] = HeldUp(
                schedule=run.name, run=run.id, is_waiting=run.is_unfinished, holdup=holdup
            )
    return problems


def with_earlier(snapshot: Snapshot, problems: Mapping[str, HeldUp]) -> dict[str, HeldUp]:
    """Each with what blocks its schedule's earlier runs, where the same kind of command repairs that."""
    blocked = {name: problem for name, problem in problems.items() if not problem.is_waiting}
    earlier = _earlier_runs(snapshot.db, blocked)
    known = runs.by_id(snapshot.db, (run for ids in earlier.values() for run in ids))
    holdups = Holdups(snapshot, known.values())
    found = {
        run.id: holdups.of(run)
        for run in known.values()
        if (schedule := snapshot.peek(run.name)) and not schedule.has_ended(run.series)
    }

    def alike(latest: Holdup, ids: Iterable[int]) -> Iterator[Holdup]:
        for each in filter(None, map(found.get, ids)):
            if each.is_repairable if latest.is_repairable else each.cause == latest.cause:
                yield each

    return dict(problems) | {
        name: replace(problems[name], earlier=frozenset(alike(problems[name].holdup, ids)))
        for name, ids in earlier.items()
    }


def _earlier_runs(db: Database, blocked: Mapping[str, HeldUp]) -> dict[str, list[int]]:
    """By schedule. Followers that one run of their leader blocks are held up alike, so one stands for all."""
    earlier, behind = defaultdict[str, list[int]](list), dict[int, int]()
    not_only_following = dependents.not_only_following(db) if blocked else set()
    for name, run, blocker in dependents.blocked_since_success(db, blocked):
        if run != blocked[name].run:
            earlier[name].append(
                behind.setdefault(blocker, run) if blocker and name not in not_only_following else run
            )
    return {name: ids[-MOST_IDS:] for name, ids in earlier.items()}


def unreported_holdups(snapshot: Snapshot) -> list[HeldUp]:
    """Each cause once for each `notify`, unless those targets hear of the upstream's own failure."""

    def targets(schedule: AnySchedule | None) -> frozenset[Target]:
        return frozenset(snapshot.job_or_default(schedule.job, schedule).notify if schedule else ())

    def is_reported(problem: HeldUp) -> bool:
        upstream = snapshot.peek(problem.holdup.schedule)
        is_failing = problem.holdup.state is RunState.FAILED and upstream and upstream.health.failed_run
        return bool(is_failing) and targets(snapshot.peek(problem.schedule)) <= targets(upstream)

    suspects = dependents.with_undecided(snapshot.db, snapshot.now - STARVED_SECONDS)
    problems = held_up(snapshot, schedules.named(snapshot.db, suspects)).values()
    snapshot.load(problem.holdup.schedule for problem in problems)
    unreported = {each.schedule: each for each in problems if not is_reported(each)}
    by_targets: dict[frozenset[Target], list[HeldUp]] = defaultdict(list)
    for name, problem in with_earlier(snapshot, unreported).items():
        by_targets[targets(snapshot.peek(name))].append(problem)
    return [problem for alike in by_targets.values() for problem in by_cause(alike)]
