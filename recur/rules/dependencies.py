"""The rule of `after`.

A run starts when each upstream has a success that stands for all of its slots in the run's window or, if it
has none there, for its latest earlier slot.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum, auto

from msgspec import Struct

from recur.errors import Invalid
from recur.model.flow import Holdup
from recur.model.problem import HeldUp
from recur.model.run import MissedSlots, Run, RunState
from recur.model.schedule import AnySchedule
from recur.model.timing import Slot, Timing
from recur.rules.slots import SlotRange
from recur.structs import replace
from recur.timing.timeline import timeline


class Progress(Enum):
    MET = auto()
    AWAITED = auto()
    UNMET = auto()  # until it is repaired
    CALLED_OFF = auto()  # the leader's condition said no


class Standing(Struct, frozen=True, kw_only=True):
    """How far one upstream has come with what a run needs of it."""

    progress: Progress
    upstream: str
    slot: Slot | None = None  # the one that decides; None if none counts, or is known
    run: Run | None = None  # the upstream's, which stands for that slot
    cancelled: str | None = None  # the upstream, or its root, if that has ended its slots


class UpstreamHistory(Struct, frozen=True, kw_only=True):
    """An upstream's records: those of a window, the latest before it, and the runs that stand for those."""

    upstream: AnySchedule
    root: AnySchedule  # whose slots it has
    runs: Mapping[Slot, Run]
    root_runs: Mapping[Slot, Run]
    missed: Sequence[MissedSlots] = ()  # the root's
    covers: Mapping[int, Run]  # by id, the root's runs that stand for other slots
    to_be_covered: frozenset[int] = frozenset()  # the root's skipped runs that its next run will stand for


def before_first_slot(timing: Timing, slot: Slot) -> Slot | None:
    """Where the window of a slot with none before it begins: as far back as the next slot is ahead."""
    with suppress(Invalid):
        if second := timeline(replace(timing, until=None)).after(slot):
            return slot - (second - slot)
    return None


def progress_of(run: Run) -> Progress:
    if run.is_unfinished:
        return Progress.AWAITED
    is_done = run.state is RunState.SUCCEEDED or run.is_condition_skip
    return Progress.MET if is_done else Progress.UNMET


def standing_in_flow(upstream_run: Run, *, is_leader: bool) -> Standing:
    """Of an upstream that has a run in the same flow, and so for the same window."""
    is_called_off = is_leader and upstream_run.is_condition_skip
    return Standing(
        progress=Progress.CALLED_OFF if is_called_off else progress_of(upstream_run),
        upstream=upstream_run.name,
        slot=upstream_run.slot,
        run=upstream_run,
    )


def standing_ahead(upstream: AnySchedule, root: AnySchedule, slot: Slot) -> Standing | None:
    """Set if an upstream's records are not complete up to a slot, as they must be for `standing`."""
    for schedule in (upstream, root):
        if schedule.series.cancellations.get(schedule.series.number, slot) < slot:
            return Standing(progress=Progress.UNMET, upstream=upstream.name, cancelled=schedule.name)
    is_unasked = root.ask_after is not None and root.ask_after < slot
    if is_unasked or (root.next_run is not None and root.next_run <= slot):
        return Standing(progress=Progress.AWAITED, upstream=upstream.name, slot=root.next_run)
    return None


def that_count(history: UpstreamHistory, since: Slot | None, slot: Slot) -> list[Standing]:
    """The slots of the window after `since` and through `slot`, or else the latest before it."""
    by_slot = sorted(_slots(history, slot), key=lambda each: each.slot or 0)
    return [each for each in by_slot if since is not None and (each.slot or 0) > since] or by_slot[-1:]


def standing(history: UpstreamHistory, since: Slot | None, slot: Slot) -> Standing:
    """Of the slots that count, the one that decides."""
    counted = that_count(history, since, slot)
    unmet = [each for each in counted if each.progress is Progress.UNMET]
    awaited = [each for each in counted if each.progress is Progress.AWAITED]
    nothing_counts = Standing(progress=Progress.MET, upstream=history.upstream.name)
    # Runs mostly end in order, so to await the last is to be judged least often.
    return (unmet[:1] or awaited or counted or [nothing_counts])[-1]


def _slots(history: UpstreamHistory, last: Slot) -> Iterator[Standing]:
    """One for each slot that counts, through `last`. Of a record of missed slots, for the last of them."""
    upstream, root = history.upstream, history.root
    # A follower has no run for a slot from before it followed, nor any more for one that it has pruned.
    known_from = max(upstream.cursor.timing_since, upstream.cursor.pruned_through or 0)

    def of(slot: Slot, standing_for_it: Run | None) -> Standing | None:
        unmet = Standing(progress=Progress.UNMET, upstream=upstream.name, slot=slot)
        if standing_for_it and standing_for_it.covered_by in history.covers:
            standing_for_it = history.covers[standing_for_it.covered_by or 0]
        if standing_for_it and standing_for_it.id in history.to_be_covered:
            own = replace(unmet, progress=Progress.AWAITED)
        elif run := standing_for_it and history.runs.get(standing_for_it.slot):
            return replace(unmet, progress=progress_of(run), run=run)
        else:
            is_coming = standing_for_it is not None and standing_for_it.is_unfinished
            own = replace(unmet, progress=Progress.AWAITED) if is_coming else unmet
        return own if upstream is root or slot > known_from else None

    standings = [of(slot, run) for slot, run in {**history.runs, **history.root_runs}.items() if slot <= last]
    for record in history.missed:
        if part := SlotRange.of(record).through(last):
            standings.append(of(part.last, history.covers.get(record.run or 0)))
    return filter(None, standings)


def holdup(standings: Iterable[Standing], *, is_thorough: bool) -> Standing | None:
    """What keeps a run from starting. Unless `is_thorough`, no upstream after the first such is looked at."""
    awaited = None
    for each in standings:
        if each.progress is Progress.AWAITED and is_thorough:
            awaited = awaited or each
        elif each.progress is not Progress.MET:
            return each
    return awaited


def together(holdups: Sequence[Holdup]) -> Holdup:
    """As one, those that have one cause. It names the latest run that ended."""
    return replace(
        max(holdups, key=lambda each: each.run),
        runs=frozenset().union(*(each.runs for each in holdups)),
        stretches=frozenset().union(*(each.stretches for each in holdups)),
    )


def by_cause(problems: Iterable[HeldUp]) -> list[HeldUp]:
    """One for each cause, which names the other schedules that it holds up."""
    groups: dict[Holdup, list[HeldUp]] = defaultdict(list)
    for problem in problems:
        groups[problem.holdup.cause].append(problem)
    return [
        replace(
            first,
            holdup=together([each.holdup for each in (first, *others)]),
            others=tuple(each.schedule for each in others),
            earlier=first.earlier.union(*(each.earlier for each in others)),
        )
        for first, *others in (sorted(group, key=lambda each: each.schedule) for group in groups.values())
    ]
