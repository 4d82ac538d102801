"""Running past slots that were not run."""

from math import ceil

from recur.errors import Invalid, Refused
from recur.model.declared import Instant, Slot
from recur.model.recorded import Range, Run, Schedule
from recur.ops import backfillable, by_hand
from recur.ops.backfillable import Candidate
from recur.ops.engine import course, lines
from recur.ops.shared import find
from recur.ops.shared.change import Change
from recur.ops.shared.reply import Reply
from recur.ops.shared.session import transaction
from recur.ops.shared.wording import local
from recur.rules.stretch import Stretch, stretch_of
from recur.store import accounts, ranges, runs
from recur.timing.moments import read_moment
from recur.units import format_utc, plural


@transaction
def backfill(
    change: Change,
    name: str,
    start: str | Instant,
    end: str | Instant,
    *,
    force: bool = False,
    dry_run: bool = False,
    if_version: int | None = None,
) -> Reply:
    """`start` is included and `end` is not; as text, each is read in the schedule's zone.

    In a dry run, the reply's runs have the id 0.
    """
    schedule = find.live(change, name, if_version)
    first, last = _window(schedule, start, end, change.now)
    slots, cut = backfillable.select(change, schedule, first, last, force=force)
    if not slots:
        return Reply(_nothing_to_do(change, schedule, first, last), (schedule,))
    if not force and (doubtful := [one for one in slots if one.doubt]):
        raise _needs_force(schedule, doubtful)

    job, now = change.job(schedule.job, schedule), change.now
    model = Run(0, name, 0, schedule.job, 0, "backfill", now, schedule.run_count, patient=True, ready=now)
    model = lines.in_line(change, model, job, schedule)
    made = [model._replace(series=one.series, slot=one.slot, since=one.since) for one in slots]
    which = _in_words(slots, schedule.zone)
    notes = _notes(schedule, slots)
    if dry_run:
        change.dry_run = True
        return Reply("\n".join([f"{name} would run {which}.", *notes]), (schedule,), tuple(made))

    made = runs.TABLE.add(change.db, made)
    _split(change, schedule, cut)
    if own := [one.slot for one in slots if one.series == schedule.series]:
        schedule = course.with_accounted(schedule, own[-1])
    schedule = change.save(schedule.next_version()._replace(last_run=made[-1].id))
    ids = f"run {made[0].id}" if len(made) == 1 else f"runs {made[0].id} to {made[-1].id}"
    change.emit(
        "schedule.backfilled",
        f"backfills {which}, as {ids}",
        name,
        version=schedule.version,
        count=len(made),
        first=format_utc(slots[0].slot),
        last=format_utc(slots[-1].slot),
        forced=any(one.doubt for one in slots),
    )
    change.flush()
    made[0] = find.run(change.db, made[0].id)  # it may have been given its turn
    outlook = (f"Run {made[0].id} is first. " if len(made) > 1 else "") + by_hand.outlook(change.db, made[0])
    return Reply(
        "\n".join([f"{name} will run {which}, as {ids}.", *notes, outlook]), (schedule,), tuple(made)
    )


def _window(schedule: Schedule, start: str | Instant, end: str | Instant, now: Instant) -> tuple[Slot, Slot]:
    """Its first and last whole second."""
    zone = schedule.zone
    begins, ends = (read_moment(one, zone, now=now) if isinstance(one, str) else one for one in (start, end))
    if begins >= ends:
        raise Invalid(
            f"--from, {local(begins, zone)}, is not before --to, {local(ends, zone)}",
            "give a later --to: the time that it names is left out",
        )
    if ends > now + 1:  # a slot of this very second needs a --to in the next
        raise Invalid(
            f"--to, {local(ends, zone)}, is still to come, and only past slots can be backfilled",
            "give a past time, or --to now",
        )
    return ceil(begins), ceil(ends) - 1


def _split(change: Change, schedule: Schedule, cut: list[tuple[Range, Stretch]]) -> None:
    """What is left of a range on either side keeps its reason, and the run that stands for it."""
    db = change.db
    ranges.TABLE.delete(db, [recorded for recorded, _ in cut])
    for recorded, part in cut:
        whole = stretch_of(recorded)
        for rest in filter(None, (whole.through(part.first - 1), whole.after(part.last))):
            change.ranges += [
                piece._replace(series=recorded.series, recorded=recorded.recorded, run=recorded.run)
                for piece in course.as_ranges(
                    change, schedule, recorded.timing, rest, recorded.reason, recorded.cause
                )
            ]
    change.flush()

    given_up = {recorded.run: part.last for recorded, part in cut if recorded.run}
    still_stood_for = accounts.ranges_of_runs(db, given_up)
    narrowed = []
    for run in runs.by_id(db, given_up).values():
        left = still_stood_for.get(run.id, [])
        since = (
            backfillable.slot_before(change, schedule, left[0], left[0].first) if left else given_up[run.id]
        )
        narrowed.append(run._replace(missed=sum(one.size for one in left), since=since))
    runs.TABLE.update(db, narrowed, "missed", "since")


def _in_words(slots: list[Candidate], zone: str) -> str:
    first, last = local(slots[0].slot, zone), local(slots[-1].slot, zone)
    return f"the slot of {first}" if len(slots) == 1 else f"{len(slots):,} slots, from {first} to {last}"


def _notes(schedule: Schedule, slots: list[Candidate]) -> list[str]:
    notes = []
    if standing := [one.stood_for_by for one in slots if one.stood_for_by]:
        who = f"Run {standing[0]}" if len(set(standing)) == 1 else "A catch-up run"
        notes.append(f"{who} already stands for {'it' if len(slots) == 1 else f'{len(standing):,} of them'}.")
    return notes


def _needs_force(schedule: Schedule, doubtful: list[Candidate]) -> Refused:
    zone = schedule.zone
    reasons = {
        "pruned": f"history is pruned through {local(schedule.pruned or 0, zone)}",
        "timing": f"today's timing holds only since {local(schedule.timing_since, zone)}",
        "series": f"this series began only at {local(schedule.began, zone)}",
        "cancelled": "the series of that time was cancelled",
    }
    kinds = {one.doubt for one in doubtful}
    risk = "was called off" if kinds == {"cancelled"} else "may have been done already"
    because = ", and ".join(words for kind, words in reasons.items() if kind in kinds)
    return Refused(
        f"the work of {_in_words(doubtful, zone)}{',' * (len(doubtful) > 1)} {risk}: {because}",
        f"add --force to run {'them' if len(doubtful) > 1 else 'it'} all the same; "
        f"`recur gaps {schedule.name}` lists the slots that are known not to have run",
    )


def _nothing_to_do(change: Change, schedule: Schedule, first: Slot, last: Slot) -> str:
    name, zone, cursor = schedule.name, schedule.zone, schedule.cursor
    span = f"from {local(first, zone)} until {local(last + 1, zone)}"
    if cursor is not None and cursor <= last:
        return (
            f"{name} has nothing to backfill {span}. Its slots from {local(cursor, zone)} on are still owed: "
            f"see `recur gaps {name}`."
        )
    if count := len(runs.slots_between(change.db, name, schedule.series, first, last)):
        return (
            f"{name} has nothing to backfill {span}: every slot has a run ({plural(count, 'run')}). "
            f"`recur gaps {name}` lists any that did not succeed."
        )
    if begins := schedule.timing.get("start"):
        return f"{name} has no slot to backfill {span}. Its `start` is {begins}."
    return f"{name} has no slot to backfill {span}."
