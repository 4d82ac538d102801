"""Where the holdup of a run that waits for an upstream, or is blocked by one, begins."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from msgspec import Struct

from recur.engine.upstream import Upstreams
from recur.model.flow import Holdup, HoldupKind
from recur.model.job import Target
from recur.model.problem import HeldUp
from recur.model.run import MissReason, Run, RunState
from recur.model.schedule import AnySchedule, PauseSource
from recur.model.timing import Slot
from recur.rules.dependencies import Progress, Standing, by_cause, standing_in_flow
from recur.rules.health import STARVED_SECONDS
from recur.rules.holds import pause_at
from recur.rules.slots import SlotRange
from recur.store import dependents, missed_slots, schedules
from recur.store.unit_of_work import Snapshot
from recur.structs import replace


class Onset(Struct, frozen=True):
    standing: Standing
    held: Run  # by that


class Holdups:
    """It remembers what it has found, so that the runs of a long chain cost one walk together."""

    def __init__(self, snapshot: Snapshot, known: Iterable[Run] = ()) -> None:
        self._db, self._now = snapshot.db, snapshot.now
        self._upstreams = Upstreams(snapshot)
        self._runs: dict[int, Run | None] = {run.id: run for run in known}
        self._onsets: dict[int, Onset | None] = {}
        self._holdups: dict[int, Holdup | None] = {}
        self._to_requeue: dict[int, frozenset[int]] = {}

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
        if holdup and holdup.kind is HoldupKind.RUN_ENDED:
            return replace(holdup, runs=holdup.runs | self._all_to_requeue(run))
        return holdup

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
        if run.blocker and run.blocker not in self._runs:
            self._runs[run.blocker] = None
            self._runs |= {each.id: each for each in dependents.with_blockers(self._db, run.blocker)}
        return self._runs.get(run.blocker or 0)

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
        return self._not_run(upstream, standing.slot, held)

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
        holdup = replace(_holdup(HoldupKind.NOT_RUN, at_fault, held), first=slot, last=slot)
        if at_fault.timing and (leader := self._upstreams.schedule(at_fault.timing.leader or "")):
            left_out = (run.slot for run in dependents.unfollowed(self._db, leader, at_fault, slot))
            return replace(holdup, last=max((each for each in left_out if each <= held.slot), default=slot))
        for record in missed_slots.touching(self._db, at_fault.name, None, slot, slot):
            needed = SlotRange.of(record).after(min(held.since or slot, slot - 1))
            may_have_run = record.reason is MissReason.UNKNOWN
            holdup = replace(holdup, first=needed.first if needed else slot, may_have_run=may_have_run)
        return holdup

    def _root(self, schedule: AnySchedule) -> AnySchedule:
        return self._upstreams.schedule(schedule.root or schedule.name) or schedule

    def _all_to_requeue(self, run: Run) -> frozenset[int]:
        """Every run that blocks it, however far up, and is not blocked itself."""
        # A stack, since a chain may be too long for recursion.
        found, unmet, stack = self._to_requeue, dict[int, list[Run]](), [run]
        while stack:
            top = stack[-1]
            if top.id not in found and top.id not in unmet:
                unmet[top.id] = self._unmet(top)
                stack += [each for each in unmet[top.id] if each.awaits]
                continue
            if stack.pop().id not in found:
                found[top.id] = frozenset().union(
                    *(found.get(each.id, ()) if each.is_held_up else {each.id} for each in unmet[top.id])
                )
        return found[run.id]

    def _unmet(self, run: Run) -> list[Run]:
        if run.head and run.name not in self._not_only_following and (leader := self._blocker(run)):
            return [leader]
        schedule = self._upstreams.schedule(run.name)
        return self._upstreams.unmet_runs(run, schedule.timing) if schedule and schedule.timing else []

    @cached_property
    def _not_only_following(self) -> set[str]:
        """It spares loading each schedule of a long chain."""
        return dependents.not_only_following(self._db)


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


def unreported_holdups(snapshot: Snapshot) -> list[HeldUp]:
    """Each cause once for each `notify`, unless those targets hear of the upstream's own failure."""

    def targets(schedule: AnySchedule | None) -> frozenset[Target]:
        return frozenset(snapshot.job_or_default(schedule.job, schedule).notify if schedule else ())

    suspects = dependents.with_undecided(snapshot.db, snapshot.now - STARVED_SECONDS)
    problems = held_up(snapshot, schedules.named(snapshot.db, suspects)).values()
    snapshot.load(problem.holdup.schedule for problem in problems)
    by_targets: dict[frozenset[Target], list[HeldUp]] = defaultdict(list)
    for problem in problems:
        own, upstream = targets(snapshot.peek(problem.schedule)), snapshot.peek(problem.holdup.schedule)
        is_failing = problem.holdup.state is RunState.FAILED and upstream and upstream.health.failed_run
        if not (is_failing and own <= targets(upstream)):
            by_targets[own].append(problem)
    return [problem for alike in by_targets.values() for problem in by_cause(alike)]
