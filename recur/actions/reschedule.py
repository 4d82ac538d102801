"""Changing when a live schedule fires."""

from enum import StrEnum
from itertools import islice

from recur.actions.common import Result, load_runnable, why_no_slots, wrong_state
from recur.actions.holds import fit_hold
from recur.config.flags import Flags, read_flags
from recur.engine import cursor, locks, retime
from recur.engine.retime import KeptSkip
from recur.errors import ErrorCode, Invalid, Refused
from recur.model.cause import ByCommand
from recur.model.event import EventKind, Level
from recur.model.keys import NO_KEYS, KeyValues
from recur.model.run import MissReason
from recur.model.schedule import Schedule
from recur.model.timing import Instant, Slot
from recur.rules import merge
from recur.rules.health import CLOCK_TOLERANCE_SECONDS
from recur.rules.reposition import Mode
from recur.rules.slots import MOST_COUNTED, Count, SlotRange
from recur.rules.surprises import DaySurprise, day_surprise
from recur.session import transaction
from recur.store import meta
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.timing import identity, search
from recur.timing.days import merged
from recur.timing.timeline import anchored
from recur.units import format_utc
from recur.wording import clauses, local, program, slot_span, utc_or_none


class Move(StrEnum):
    RESCHEDULED = "rescheduled"
    REBASED = "rebased"
    REEVALUATED = "reevaluated"


class Rescheduled(Result, frozen=True, kw_only=True):
    move: Move
    old: Schedule
    new: Schedule
    discarded: Count
    kept_skip: KeptSkip | None
    reopened: SlotRange | None  # slots that could run again, now that a wrong clock is undone
    surprise: DaySurprise | None
    dry_run: bool

    @property
    def halt_released(self) -> bool:
        return self.old.hold.halted_at is not None

    @property
    def effects(self) -> str:
        return clauses(
            self.halt_released and "its halt is released",
            self.discarded.size and f"{self.discarded.words('owed slot')} discarded",
        )

    @property
    def facts(self) -> dict[str, str | int | None]:
        """As its event and its JSON have them."""
        return {
            "mode": "rebase" if self.move is Move.REBASED else "recalculate",
            "from_version": self.old.version,
            "version": self.new.version,
            "from_next_run": utc_or_none(self.old.next_run),
            "next_run": utc_or_none(self.new.next_run),
            "halt_released": self.halt_released,
            "discarded": self.discarded.size,
            "discarded_exact": self.discarded.exact,
            **({"reopened": self.reopened.count().size} if self.reopened else {}),
        }


class Skipped(Result, frozen=True, kw_only=True):
    first: Slot
    last: Slot
    count: int

    @property
    def facts(self) -> dict[str, str | int | None]:
        """As its event and its JSON have them."""
        return {"count": self.count, "first": format_utc(self.first), "last": format_utc(self.last)}


@transaction
def reschedule(
    work: UnitOfWork,
    name: str,
    flags: Flags,
    *,
    rebase: bool = False,
    reset: bool = False,
    dry_run: bool = False,
    if_version: int | None = None,
) -> Rescheduled:
    """`flags` holds timing and misfire keys as users type them. Each becomes an override."""
    if not flags and not reset:
        raise Invalid(
            "nothing to change was given",
            f"give a key, such as `at: 10:00`; or use `recur reevaluate {name}`",
        )
    changes = read_flags(flags, meta.CALENDARS.get(work.db))
    old = load_runnable(work, name, if_version)
    if old.root:
        raise wrong_state(
            f"{name} follows {old.timing.leader}, and has no timing of its own",
            f"reschedule {old.root}, or give {name} a timing in the file",
        )
    if not changes and not old.overrides:
        raise wrong_state(
            f"{name} has no override to drop",
            f"to work out its next run afresh: {program()} reevaluate {name}",
        )
    if changes.get("first_run") and (old.timing.first_slot or 0) <= work.now:
        raise wrong_state(
            f"{name}'s series has begun, so it has no first run to move",
            f"to run it now: {program()} trigger {name}",
        )
    declared_job = old.definition.job_from(work.job(old.job))
    overrides = merge.with_changes(
        old.definition.timing, declared_job, NO_KEYS if reset else old.overrides, changes
    )
    work.dry_run = dry_run
    return _move(work, old, overrides, Move.REBASED if rebase else Move.RESCHEDULED)


@transaction
def reevaluate(
    work: UnitOfWork, name: str, *, force: bool = False, dry_run: bool = False, if_version: int | None = None
) -> Rescheduled:
    """It alone takes a clock that is behind the state to be right."""
    old = rewound = load_runnable(work, name, if_version)
    work.dry_run = dry_run
    again = None
    # Provider calls can take seconds, so read the clock again.
    if old.updated_at - CLOCK_TOLERANCE_SECONDS > max(work.now, work.db.now()):
        again = retime.would_run_again(work, old)
        if again and not (force or dry_run):
            raise _needs_force(old, again, work.now)
        rewound = retime.rewind(work, old)
    return _move(work, rewound, old.overrides, Move.REEVALUATED, again)


def _needs_force(schedule: Schedule, again: SlotRange, now: Instant) -> Refused:
    zone = schedule.zone
    return Refused(
        f"the clock says {local(now, zone)}, but {schedule.name} has dealt with later slots; "
        f"{again.count().words()} could run again, "
        f"from {local(again.first, zone)} to {local(again.last, zone)}",
        "if the clock is wrong, correct it; if it is right, add `force`",
        code=ErrorCode.NEEDS_FORCE,
    )


def _move(
    work: UnitOfWork, old: Schedule, overrides: KeyValues, move: Move, reopened: SlotRange | None = None
) -> Rescheduled:
    name, is_rebase = old.name, move is Move.REBASED
    written = merge.overridden(old.definition.timing, overrides)
    timing = anchored(written, now=work.now, previous=old.timing, keep_phase=is_rebase)
    command = "reevaluate" if move is Move.REEVALUATED else "reschedule"
    retimed = retime.retime(
        work, old, timing, Mode.REBASE if is_rebase else Mode.FROM_NOW, command, lenient=False
    )
    new, discarded = retimed.schedule.next_version(), retimed.discarded
    if new.is_finished:
        raise Refused(
            why_no_slots(new), f"to end the series, use `recur cancel {name}`", code=ErrorCode.NO_SLOTS
        )
    new = replace(new, overrides=overrides)
    new = fit_hold(work, work.save(retime.fitted(new, work.job_of(new))), is_new=old.is_finished)
    locks.realign(work, work.unfinished_of(name))

    result = Rescheduled(
        now=work.now,
        schedules=[new],
        move=move,
        old=old,
        new=new,
        discarded=discarded,
        reopened=reopened,
        kept_skip=retimed.kept_skip,
        surprise=None if is_rebase else day_surprise(old, new, now=work.now),
        dry_run=work.dry_run,
    )
    where = "" if new.next_run is None else f" to {local(new.next_run, new.zone)}"
    level = Level.WARNING if discarded.size else Level.INFO
    work.emit(
        EventKind.SCHEDULE_RESCHEDULED,
        f"{move}{where}{result.effects}",
        name,
        None,
        level,
        of_job=None,
        **result.facts,
    )
    return result


@transaction
def skip(work: UnitOfWork, name: str, count: int = 1, *, if_version: int | None = None) -> Skipped:
    if not 1 <= count <= MOST_COUNTED:
        raise Invalid(
            f"can't skip {count:,} slots", f"give 1 to {MOST_COUNTED:,}; for longer, use `recur pause`"
        )
    schedule = load_runnable(work, name, if_version)
    if schedule.root:
        raise wrong_state(
            f"{name} follows {schedule.timing.leader}, and has no slots of its own to skip",
            f"`recur skip {schedule.root}` skips the whole pipeline; `recur pause {name}` holds this step",
        )
    # After a restore, a provider's owed slots may have run, and a record of a skip would deny that.
    while work.restoration and (
        past := cursor.past_unknown(work, schedule, cursor.slots_ahead(work, schedule, work.now, count))
    ):
        schedule = past
    first = schedule.next_run
    if first is None:
        raise wrong_state(f"{name} has no next run to skip", f"`recur show {name}` says why")
    remaining = cursor.slots_ahead(work, schedule, work.now, count)
    *_, last = first, *islice(search.slots(remaining.timeline, first), count - 1)
    slots, cause = (
        SlotRange(remaining.timeline, first, last),
        ByCommand(action=ByCommand.SKIP, by=work.actor.name),
    )
    records = cursor.as_missed(work, schedule, remaining.timing, slots, MissReason.DISCARDED, cause)
    work.missed_slots += records
    following = remaining.timeline.after(last)
    new_skip = identity.skip_of(
        remaining.timing, list(slots.slots()), following, by=work.actor.name, at=work.now
    )
    skips = (*schedule.cursor.skips, new_skip)
    schedule = replace(
        cursor.advanced(replace(schedule, cursor=replace(schedule.cursor, skips=skips)), remaining, last),
        version=schedule.version + 1,
        timing=replace(schedule.timing, spent=merged([*schedule.timing.spent, *new_skip.slots])),
    )
    skipped = cursor.total(records)
    schedule = work.save(retime.fitted(schedule, work.job_of(schedule)))

    result = Skipped(now=work.now, schedules=[schedule], first=first, last=last, count=skipped.size)
    message = f"skips {slot_span(first, last, skipped.size, schedule.zone)}"
    work.emit(
        EventKind.SCHEDULE_SKIPPED,
        message,
        name,
        None,
        Level.WARNING,
        of_job=None,
        version=schedule.version,
        **result.facts,
    )
    return result
