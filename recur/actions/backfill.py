"""Running past slots that were not run, and repeating those that succeeded."""

from collections.abc import Iterator, Sequence
from enum import Enum, auto
from functools import partial
from heapq import merge
from itertools import groupby, islice
from math import ceil, floor
from operator import attrgetter

from msgspec import Struct

from recur.actions.common import Result, load_runnable, load_schedule, wrong_state
from recur.actions.runs import reloaded, run_again
from recur.actions.selection import for_each
from recur.engine import cursor, flows, locks
from recur.errors import ErrorCode, Invalid, Refused
from recur.model.event import EventKind
from recur.model.run import MissedSlots, MissReason, Origin, Run, RunState
from recur.model.schedule import Schedule
from recur.model.timing import Instant, Slot, Span, Timing
from recur.queries.selector import Scope, Selector
from recur.rules.repairs import reach
from recur.rules.slots import SlotRange, slot_range
from recur.session import BATCH, Session, in_batches, look, transaction
from recur.store import claims, dependencies, dependents, missed_slots, runs
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.timing import identity, search
from recur.timing.days import merged
from recur.timing.moments import read_moment
from recur.units import format_utc
from recur.wording import exact_time, local, run_ids, slot_span

MOST_SLOTS = 100_000


class Doubt(Enum):
    """Why a slot's work may have been done already, or was meant never to be."""

    PRUNED = auto()
    TIMING = auto()
    SERIES = auto()
    CANCELLED = auto()
    RESTORED = auto()


class Candidate(Struct, frozen=True):
    slot: Slot
    since: Slot | None
    series: int  # that its run belongs to
    timing: Timing  # that gives it
    doubt: Doubt | None
    stood_for_by: int | None = None
    leader: Run | None = None  # of a follower's slot


class Backfilled(Result, frozen=True, kw_only=True):
    """In a dry run, its new runs have the id 0."""

    repeated: int  # of its runs, which had succeeded
    followers: Sequence[str]  # the schedules that it flows to
    downstream: Sequence[int]  # the runs that it made there, repeats or has unblocked
    stood_for_by: Sequence[int]  # the catch-up run of each slot that has one
    dry_run: bool


class NothingToBackfill(Result, frozen=True, kw_only=True):
    window: Span
    runs_in_window: int


class _Asked(Struct, frozen=True, kw_only=True):
    start: str | Instant
    end: str | Instant
    force: bool
    rerun: bool
    only: bool
    if_version: int | None
    planned: frozenset[Slot] | None = None  # a batch's slots, as they were chosen with the whole time in view


def backfill(
    session: Session,
    name: str,
    start: str | Instant,
    end: str | Instant,
    *,
    force: bool = False,
    rerun: bool = False,
    only: bool = False,
    dry_run: bool = False,
    if_version: int | None = None,
) -> Backfilled | NothingToBackfill:
    """`start` is included and `end` is not; as text, each is read in the schedule's zone.

    With `rerun`, slots that succeeded run again. Its followers do likewise, unless `only`.
    """
    asked = _Asked(start=start, end=end, force=force, rerun=rerun, only=only, if_version=if_version)
    plan = look(session, partial(_backfill, name=name, asked=asked, dry_run=True))
    if dry_run:
        return plan
    if len(plan.runs) <= BATCH:
        return _backfill(session, name, asked)
    if session.confirm:
        session.confirm(plan)
    return _in_batches(replace(session, confirm=None), plan, asked)


def backfill_selected(
    session: Session,
    selector: Selector,
    start: str | Instant,
    end: str | Instant,
    *,
    force: bool = False,
    rerun: bool = False,
    only: bool = False,
    dry_run: bool = False,
    if_version: int | None = None,
) -> list[Backfilled | NothingToBackfill]:
    """As `backfill`. If any of the schedules is refused, none is backfilled."""
    asked = _Asked(start=start, end=end, force=force, rerun=rerun, only=only, if_version=if_version)
    plans = for_each(
        session, selector, Scope.LIVE, partial(_backfill, asked=asked, dry_run=True), dry_run=True
    )
    if dry_run:
        return plans
    if len(plans) + sum(len(plan.runs) for plan in plans) <= BATCH:
        return for_each(session, selector, Scope.LIVE, partial(_backfill, asked=asked))
    results: list[Backfilled | NothingToBackfill] = []
    for plan in plans:
        [schedule] = plan.schedules
        if schedule.root:  # its leader may have been given runs just now
            plan = _backfill(session, schedule.name, asked, dry_run=True)
        results.append(_in_batches(session, plan, asked) if plan.runs else plan)
    return results


def _in_batches(
    session: Session, plan: Backfilled | NothingToBackfill, asked: _Asked
) -> Backfilled | NothingToBackfill:
    name, slots = plan.schedules[0].name, sorted({run.slot for run in plan.runs})

    def begin(work: UnitOfWork) -> list[Slot]:
        load_runnable(work, name, asked.if_version)
        return slots

    def backfill_batch(work: UnitOfWork, batch: Sequence[Slot]) -> Backfilled | NothingToBackfill:
        part = replace(asked, start=batch[0], end=batch[-1] + 1, if_version=None, planned=frozenset(batch))
        return _backfill(work, name, part)

    results = in_batches(session, begin, backfill_batch)
    if not (batches := [each for each in results if isinstance(each, Backfilled)]):
        return results[0]
    return replace(
        batches[-1],
        runs=[run for batch in batches for run in batch.runs],
        repeated=sum(batch.repeated for batch in batches),
        downstream=[run for batch in batches for run in batch.downstream],
        stood_for_by=[run for batch in batches for run in batch.stood_for_by],
    )


@transaction
def _backfill(
    work: UnitOfWork, name: str, asked: _Asked, *, dry_run: bool = False
) -> Backfilled | NothingToBackfill:
    schedule, now = load_runnable(work, name, asked.if_version), work.now
    window, only = _window(schedule, asked.start, asked.end, now), asked.only
    slots, taken_from = _select(work, schedule, *window, asked)
    if schedule.root:  # it has missed slots of its own only from when it had a timing
        by_slot = {each.slot: each for each in (*_unfollowed(work, schedule, *window), *slots)}
        slots = sorted(by_slot.values(), key=attrgetter("slot"))
    repeated = _succeeded(work, schedule, *window) if asked.rerun else []
    if not (slots or repeated):
        count = len(runs.slots_between(work.db, name, schedule.series.number, *window))
        return NothingToBackfill(now=now, schedules=[schedule], window=window, runs_in_window=count)
    if len(slots) + len(repeated) > MOST_SLOTS:
        raise _too_many(
            schedule, sorted([each.slot for each in slots] + [run.slot for run in repeated])[MOST_SLOTS]
        )
    if not asked.force and (doubtful := [candidate for candidate in slots if candidate.doubt]):
        raise _needs_force(schedule, doubtful)

    followers = [] if only else dependencies.followers_of(work.db, name)
    repeated_downstream = _to_repeat_in(work, followers, repeated)
    made = _new_runs(work, schedule, slots)
    work.dry_run, downstream = dry_run, []
    if not dry_run:
        made = runs.TABLE.add(work.db, made)
        schedule = work.save(_claim(work, schedule, made, slots))
        _split(work, schedule, taken_from)
        work.flow.add_new(made, with_followers=not only)
        again = run_again(work, [*repeated, *repeated_downstream], in_backlog=asked.planned is not None)
        work.flow.leading += [] if only else again  # a follower may have been added since
        repeated = again[: len(repeated)]
    chosen = sorted([*made, *repeated], key=attrgetter("slot"))
    if not dry_run:
        schedule = work.save(load_runnable(work, name).next_version().with_last_run(chosen[-1].id))
        _emit(work, schedule, chosen, forced=any(candidate.doubt for candidate in slots))
        downstream = [run.id for run in repeated_downstream] + flows.settle_all(work)
        chosen[:1] = reloaded(work, chosen[:1])
    return Backfilled(
        now=now,
        schedules=[schedule],
        runs=chosen,
        repeated=len(repeated),
        followers=followers,
        downstream=downstream,
        stood_for_by=[candidate.stood_for_by for candidate in slots if candidate.stood_for_by],
        dry_run=dry_run,
    )


def _new_runs(work: UnitOfWork, schedule: Schedule, slots: Sequence[Candidate]) -> list[Run]:
    template = Run(
        schedule=schedule.name,
        series=0,
        job=schedule.job,
        slot=0,
        origin=Origin.BACKFILL,
        created=work.now,
        number=schedule.series.run_count,
        always_queue=True,
        in_backlog=True,
        ready_at=work.now,
    )
    template = locks.enqueue(
        work, locks.behind_upstreams(template, schedule), work.job_of(schedule), schedule
    )
    return [
        replace(
            template,
            series=each.series,
            slot=each.slot,
            since=each.since,
            head=each.leader.flow if each.leader else None,
            missed=each.leader.missed if each.leader else 0,
        )
        for each in slots
    ]


def _window(schedule: Schedule, start: str | Instant, end: str | Instant, now: Instant) -> Span:
    zone = schedule.zone
    begins, ends = (
        read_moment(time, zone, now=now) if isinstance(time, str) else time for time in (start, end)
    )
    if begins >= ends:
        raise Invalid(
            f"`from`, {local(begins, zone)}, is not before `to`, {local(ends, zone)}",
            "give a later `to`: the time that it names is left out",
            key="to",
        )
    if ends > now + 1:  # a slot of this very second needs an end in the next
        raise Invalid(
            f"`to`, {local(ends, zone)}, is still to come, and only past slots can be backfilled",
            "give a past time, or `to: now`",
            key="to",
        )
    return ceil(begins), ceil(ends) - 1


def _claim(work: UnitOfWork, schedule: Schedule, made: Sequence[Run], slots: Sequence[Candidate]) -> Schedule:
    claimed = [
        (run, _unclaimed(work, schedule, candidate)) for run, candidate in zip(made, slots, strict=True)
    ]
    claims.add(work.db, claimed)
    own = [(run, identities) for run, identities in claimed if run.series == schedule.series.number]
    if not own:
        return schedule
    moved = [(each, each) for run, identities in own for each in identities if each != run.slot]
    handled = merged([*schedule.cursor.handled, *moved])
    return replace(schedule, cursor=replace(schedule.cursor, handled=handled)).accounting_for(own[-1][0].slot)


def _unclaimed(work: UnitOfWork, schedule: Schedule, candidate: Candidate) -> list[Slot]:
    identities = identity.identities_of(candidate.timing, candidate.slot)
    if identities == [candidate.slot]:
        return identities  # `_select` has checked these together
    holders = claims.holders(work.db, schedule.name, candidate.series, identities)
    return [each for each in identities if each not in holders]


def _emit(work: UnitOfWork, schedule: Schedule, made: Sequence[Run], *, forced: bool) -> None:
    first, last, ids = made[0], made[-1], run_ids([run.id for run in made])
    work.emit(
        EventKind.SCHEDULE_BACKFILLED,
        f"backfills {slot_span(first.slot, last.slot, len(made), schedule.zone)}, as {ids}",
        schedule.name,
        version=schedule.version,
        count=len(made),
        first=format_utc(first.slot),
        last=format_utc(last.slot),
        forced=forced,
    )


def _split(work: UnitOfWork, schedule: Schedule, taken_from: Sequence[tuple[MissedSlots, SlotRange]]) -> None:
    """What is left of a record on either side keeps its reason, and the run that stands for it."""
    db = work.db
    missed_slots.TABLE.delete(db, [record for record, _ in taken_from])
    for record, part in taken_from:
        whole = SlotRange.of(record)
        for rest in filter(None, (whole.through(part.first - 1), whole.after(part.last))):
            [piece] = cursor.as_missed(work, schedule, record.timing, rest, record.reason, record.cause)
            exact = piece.exact and not (record.is_open_ended and piece.last == record.last)
            work.missed_slots.append(
                replace(piece, exact=exact, series=record.series, recorded=record.recorded, run=record.run)
            )
    work.flush()

    given_up = {record.run: part.last for record, part in taken_from if record.run}
    still_stood_for = missed_slots.of_runs(db, given_up)
    covered = runs.covered_by(db, given_up)
    narrowed = []
    for run in runs.by_id(db, given_up).values():
        left = still_stood_for.get(run.id, [])
        since = _slot_before(work, schedule, left[0], left[0].first) if left else given_up[run.id]
        skipped = covered.get(run.id, [])  # these come first in its window
        missed = sum(record.size for record in left) + sum(1 + each.missed for each in skipped)
        narrowed.append(replace(run, missed=missed, since=run.since if skipped else since))
    heads = {run.id: run for run in narrowed}
    for follower in dependents.of_heads(db, heads):
        head = heads[follower.flow]
        narrowed.append(replace(follower, missed=head.missed, since=head.since))
    runs.TABLE.update(db, narrowed, "missed", "since")


def _needs_force(schedule: Schedule, doubtful: Sequence[Candidate]) -> Refused:
    zone, several = schedule.zone, len(doubtful) > 1
    reasons = {
        Doubt.PRUNED: f"history is pruned through {local(schedule.cursor.pruned_through or 0, zone)}",
        Doubt.TIMING: f"today's timing holds only since {local(schedule.cursor.timing_since, zone)}",
        Doubt.SERIES: f"this series began only at {local(schedule.series.started_at, zone)}",
        Doubt.CANCELLED: "the series of that time was cancelled",
        Doubt.RESTORED: "the state was restored from a backup, and has no record of that time",
    }
    doubts = {candidate.doubt for candidate in doubtful}
    risk = "was called off" if doubts == {Doubt.CANCELLED} else "may have been done already"
    because = ", and ".join(words for doubt, words in reasons.items() if doubt in doubts)
    which = slot_span(doubtful[0].slot, doubtful[-1].slot, len(doubtful), zone)
    return Refused(
        f"the work of {which}{',' * several} {risk}: {because}",
        f"add `force` to run {'them' if several else 'it'} all the same; "
        f"`recur gaps {schedule.name}` lists the slots that are known not to have run",
        code=ErrorCode.NEEDS_FORCE,
    )


# Which slots a backfill would run


def _select(
    work: UnitOfWork, schedule: Schedule, first: Slot, last: Slot, asked: _Asked
) -> tuple[list[Candidate], list[tuple[MissedSlots, SlotRange]]]:
    """The slots that have no run, oldest first; and each record that holds some, with that part of it."""
    db = work.db
    last = min(last, reach(schedule, schedule.series.number, work.now))
    records = [
        _listed(work, schedule, each) for each in missed_slots.touching(db, schedule.name, None, first, last)
    ]
    taken_from = []
    for record in records:
        end = min(last, reach(schedule, record.series, work.now))
        # The last slot that is known of an open-ended record stays, so that the rest keeps a record.
        reached = SlotRange.of(record).through(
            min(end, record.last_known - 1) if record.is_open_ended else end
        )
        if part := reached and reached.after(first - 1):
            taken_from.append((record, part))
    streams = [_recorded(work, schedule, record, part) for record, part in taken_from]
    known = [(record.first, record.last) for record in records]
    planned = asked.planned
    known += [] if asked.force or planned else _between_records(work, schedule, known, first, last)
    unrecorded = _unrecorded(work, schedule, known, first, last)
    streams.append(each for each in unrecorded if planned is None or each.slot in planned)

    ran = {
        slot
        for series in range(1, schedule.series.number + 1)
        for slot in (
            *runs.slots_between(db, schedule.name, series, first, last),
            *claims.between(db, schedule.name, series, first, last),
        )
    }
    by_slot = groupby(merge(*streams, key=attrgetter("slot")), attrgetter("slot"))  # two series may share one
    without_run = (next(alike) for slot, alike in by_slot if slot not in ran)
    slots = list(islice((each for each in without_run if _unclaimed(work, schedule, each)), MOST_SLOTS + 1))
    if len(slots) > MOST_SLOTS:
        raise _too_many(schedule, slots[-1].slot)
    return slots, taken_from


def _unfollowed(work: UnitOfWork, schedule: Schedule, first: Slot, last: Slot) -> list[Candidate]:
    """A follower's slots are those of its leader's runs."""
    leader, pruned = load_schedule(work, schedule.timing.after[0]), schedule.cursor.pruned_through or 0
    ran = {run.slot for run in dependents.in_window(work.db, schedule, first - 1, last)}
    leading = {run.slot: run for run in dependents.in_window(work.db, leader, first - 1, last)}
    return [
        Candidate(
            slot,
            run.since,
            schedule.series.number,
            schedule.timing,
            Doubt.PRUNED if slot <= pruned else None,
            leader=run,
        )
        for slot, run in sorted(leading.items())
        if slot not in ran and not run.is_overlap_skip
    ]


def _succeeded(work: UnitOfWork, schedule: Schedule, first: Slot, last: Slot) -> list[Run]:
    return [
        run
        for run in dependents.in_window(work.db, schedule, first - 1, last)
        if run.state is RunState.SUCCEEDED and not schedule.has_ended(run.series)
    ]


def _to_repeat_in(work: UnitOfWork, followers: Sequence[str], repeated: Sequence[Run]) -> list[Run]:
    """The followers' runs for the slots of these, less those that await an upstream already."""
    slots, chosen = {run.slot for run in repeated}, list[Run]()
    for name in followers if slots else ():
        follower = load_schedule(work, name)
        for run in dependents.in_window(work.db, follower, min(slots) - 1, max(slots)):
            if run.slot in slots and run.state is RunState.RUNNING:
                raise wrong_state(
                    f"run {run.id} of {name} is still running on what would be repeated",
                    f"wait for it, or end it with `recur cancel {run.id}`",
                )
            if run.slot in slots and not (run.awaits or follower.has_ended(run.series)):
                chosen.append(run)
    return chosen


def _listed(work: UnitOfWork, schedule: Schedule, record: MissedSlots) -> MissedSlots:
    """With the slots that its provider had no time to list when it was made."""
    if not record.is_open_ended or record.timing.provider != schedule.timing.provider:
        return record
    known, unfiltered = record.timing.provided, replace(schedule.cursor, accounted_through=None)
    asked = replace(schedule, timing=replace(schedule.timing, spent=()), cursor=unfiltered)
    remaining = cursor.slots_after(work, asked, known[-1], record.last)
    more = slot_range(remaining.timeline, remaining.timeline.after(known[-1]), remaining.through)
    provided = (*known, *(more.slots() if more else ()))
    last = record.last if remaining.is_partial else provided[-1]
    timing = replace(record.timing, provided=provided)
    return replace(record, timing=timing, last=last, size=len(provided), exact=not remaining.is_partial)


def _too_many(schedule: Schedule, fitting_end: Slot) -> Refused:
    end = exact_time(fitting_end, schedule.zone)
    return Refused(
        f"that time holds more than {MOST_SLOTS:,} slots to run, which is the limit for one backfill",
        f"do it in parts: `to: {end}` fits, and the next part is `from: {end}`",
        code=ErrorCode.OVER_LIMIT,
    )


def _recorded(
    work: UnitOfWork, schedule: Schedule, record: MissedSlots, part: SlotRange
) -> Iterator[Candidate]:
    doubt = Doubt.CANCELLED if record.series in schedule.series.cancellations else None
    series = schedule.series.number if doubt else record.series
    doubt = doubt or (Doubt.RESTORED if record.reason is MissReason.UNKNOWN else None)
    since = _slot_before(work, schedule, record, part.first)
    for slot in part.slots():
        yield Candidate(slot, since, series, record.timing, doubt, record.run)
        since = slot


def _slot_before(work: UnitOfWork, schedule: Schedule, record: MissedSlots, slot: Slot) -> Slot | None:
    """The one before a slot of a record. Records come first, since the timing may have changed just there."""
    whole = SlotRange.of(record)
    if earlier := whole.through(slot - 1):
        return earlier.last
    run = runs.at_or_before(work.db, schedule.name, record.series, slot - 1)
    missed = missed_slots.ended_before(work.db, schedule.name, slot)
    known = [run.slot] if run else []
    known += [missed.last] if missed and missed.series == record.series else []
    # Further back than this, the latest record need not be the latest slot.
    complete_from = max(floor(schedule.created), schedule.cursor.pruned_through or 0)
    return max(known) if known and max(known) >= complete_from else search.previous(whole.timeline, slot)


def _between_records(
    work: UnitOfWork, schedule: Schedule, known: list[Span], first: Slot, last: Slot
) -> list[Span]:
    """The doubtful times between slots that are known not to have run.

    Nobody who names those slots means these times too, so a gap's command never needs `force`.
    """
    ends = runs.backfilled_ends(work.db, schedule.name, schedule.series.number, first, last)
    ends += [end for span in known for end in span]
    if not ends:
        return []
    start, end, pruned = min(ends), max(ends), schedule.cursor.pruned_through
    spans = [(max(start, floor(schedule.created) + 1), end)]
    spans += [] if pruned is None else [(start, min(end, pruned))]
    return [span for span in spans if span[0] <= span[1]]


def _unrecorded(
    work: UnitOfWork, schedule: Schedule, known: list[Span], first: Slot, last: Slot
) -> Iterator[Candidate]:
    """Today's timing gives the slots of the times of which there is no complete record."""
    last = min(last, max(floor(schedule.cursor.timing_since), schedule.cursor.pruned_through or 0))
    holes = list(_outside(known, first, last))
    if not holes:
        return
    # `first_slot` rules out all slots before it, and `accounted_through` would load every later record.
    regular = replace(
        schedule,
        timing=replace(schedule.timing, first_slot=None),
        cursor=replace(schedule.cursor, accounted_through=None),
    )
    remaining = cursor.slots_after(work, regular, holes[0][0] - 1, holes[-1][1])
    provided, timeline = remaining.timing.provided, remaining.timeline
    if remaining.is_partial:
        raise _too_many(schedule, provided[-1] + 1)
    for start, end in holes:
        if slots := slot_range(timeline, timeline.after(start - 1), end):
            since = search.previous(timeline, slots.first)
            for slot in slots.slots():
                yield Candidate(slot, since, schedule.series.number, remaining.timing, _doubt(schedule, slot))
                since = slot


def _outside(spans: list[Span], first: Slot, last: Slot) -> Iterator[Span]:
    for start, end in sorted(spans):
        if first <= min(start - 1, last):
            yield first, min(start - 1, last)
        first = max(first, end + 1)
    if first <= last:
        yield first, last


def _doubt(schedule: Schedule, slot: Slot) -> Doubt | None:
    pruned = schedule.cursor.pruned_through
    if pruned is not None and slot <= pruned:
        return Doubt.PRUNED
    if slot <= schedule.created:
        return None
    return Doubt.SERIES if slot <= schedule.series.started_at else Doubt.TIMING
