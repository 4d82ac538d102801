"""The command that lists the slots to come."""

import time
from functools import partial
from typing import Annotated

import typer
from msgspec import Struct

from recur.cli import state, timing_flags
from recur.cli.options import Having, Json, Names, not_empty, selector_of, whole_number
from recur.cli.terminal import note, print_blocks, print_json, screen, warn
from recur.errors import Invalid
from recur.model.schedule import AnySchedule, ScheduleState
from recur.model.timing import CLOCK_KEYS, TIMING_KINDS, Instant, Timing
from recur.queries import find, upcoming
from recur.queries.selector import Selector, owner_named, read_time
from recur.queries.upcoming import MOST_SLOTS, SlotSource, UpcomingSlot, next_slots
from recur.render.slots import agenda_block, calendar_blocks, heading_blocks, slots_block, slots_json
from recur.render.words import flag_of, what_next
from recur.rules.starts import ExpectedStart
from recur.session import Session
from recur.timing.checks import warnings

_SLOTS, _MONTHS, _MOST_MONTHS = 10, 3, 120
# A provider needs a job to run in, and jitter a schedule to take its offset from.
_TRIAL_KEYS = [name for name in CLOCK_KEYS if name not in ("provider", "jitter")]
_KINDS = [flag_of(name) for name in TIMING_KINDS if name in _TRIAL_KEYS]
_ANY_KIND = f"{', '.join(_KINDS[:-1])} or {_KINDS[-1]}"


class _Request(Struct, frozen=True, kw_only=True):
    name: str | None
    count: int  # of slots, or of months for a calendar
    after: str | None
    calendar: bool
    as_json: bool


@timing_flags.takes(_TRIAL_KEYS)
def next_(
    names: Names = None,
    having: Having = None,
    count: Annotated[
        int | None,
        typer.Option(
            "--count",
            "-n",
            metavar="N",
            parser=whole_number(1, MOST_SLOTS),
            help=f"How many slots ({_SLOTS}), or months with --calendar ({_MONTHS}).",
        ),
    ] = None,
    after: Annotated[
        str | None, typer.Option(metavar="T", help="From this time, not now: 2027-03-10, tomorrow, +2d.")
    ] = None,
    to: Annotated[
        str | None,
        typer.Option(
            metavar="T", callback=not_empty, help="All that runs up to this time: 09:00, monday, 12h."
        ),
    ] = None,
    calendar: Annotated[
        bool, typer.Option("--calendar", help="Draw months, with the run days marked.")
    ] = False,
    as_json: Json = False,
    **flags: timing_flags.Value,
) -> None:
    """List the slots to come: of one schedule, of several or all together, or of a timing given as flags.

    A timing given as flags needs no file or state, and is in UTC without --timezone.

    --to also gives usual durations, and marks runs that would wait for each other.
    With --file, it shows that file as a sync would leave it.

    Examples:
      recur next
      recur next payroll --calendar
      recur next 'backup-*' report --to 'monday 09:00'
      recur next --to 24h --file new.yaml
      recur next --cron '30 2 * * *' --timezone America/New_York -n 3
    """
    selector = selector_of(names, having)
    if to is not None:
        if count or calendar or timing_flags.given(flags):
            raise Invalid("--to takes no --count, --calendar or timing flags", "leave one of them out")
        from recur.cli.outlook import print_outlook

        print_outlook(selector, after, to, as_json=as_json)
        return
    name = selector.name
    count = count or (_MONTHS if calendar else _SLOTS)
    request = _Request(name=name, count=count, after=after, calendar=calendar, as_json=as_json)
    if calendar and count > _MOST_MONTHS:
        raise Invalid(f"{count:,} months is over the limit of {_MOST_MONTHS}", "ask for fewer")
    if timing := timing_flags.given(flags):
        if not selector.is_empty:
            raise Invalid(
                "a name and a timing were both given",
                f"give one; to try a change, use `recur reschedule {name or 'NAME'} --dry-run`",
            )
        if timing.keys().isdisjoint(TIMING_KINDS):
            raise Invalid("no kind of timing was given", f"add one of {_ANY_KIND}")
        now = time.time()
        trial = upcoming.trial(timing, after, now=now)
        for advice in warnings(trial.timing):
            warn(f"{advice.cause}\n  fix: {advice.fix}")
        _print_slots(request, trial.timing, trial.slots, trial.after, now)
    elif calendar and not name:
        raise Invalid("--calendar shows one timing", f"name a schedule, or give {_ANY_KIND}")
    else:
        with state.opened() as session:
            if name and (calendar or owner_named(session.db, name).schedule):
                _print_schedule(request, session, name)
            else:
                _print_agenda(request, session, selector)


def _print_schedule(request: _Request, session: Session, name: str) -> None:
    db = session.db
    schedule, now = find.schedule(db, name), db.now()
    if schedule.state is not ScheduleState.ACTIVE:
        note(what_next(schedule, now))
    source = partial(upcoming.slots_of, session, schedule)
    _print_slots(request, schedule.timing, source, read_time(db, request.after, name), now, schedule)


def _print_slots(
    request: _Request,
    timing: Timing | None,
    source: SlotSource,
    after: Instant | None,
    now: Instant,
    schedule: AnySchedule | None = None,
) -> None:
    zone, start = timing.timezone if timing else "UTC", now if after is None else after
    months = upcoming.months_from(start, zone, request.count) if request.calendar else []
    run_days = upcoming.first_of_each_day(source, zone, start, months[-1]) if months else {}
    slots = [
        UpcomingSlot.of(schedule, slot, now)
        if schedule
        else UpcomingSlot(schedule=None, start=ExpectedStart(slot=slot, at=slot), zone=zone)
        for slot in (run_days.values() if months else source(request.count, after))
    ]
    if request.as_json:
        print_json(slots_json(slots))
    else:
        body = calendar_blocks(screen(), months, run_days) if months else [slots_block(slots, timing, now)]
        print_blocks([*heading_blocks(request.name, timing, start), *body])


def _print_agenda(request: _Request, session: Session, selector: Selector) -> None:
    slots = next_slots(session, selector, request.count, request.after)
    if request.as_json:
        print_json(slots_json(slots))
    else:
        print_blocks([agenda_block(slots, session.db.now())])
