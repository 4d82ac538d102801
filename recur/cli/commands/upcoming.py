"""The command that lists the slots to come."""

import time
from dataclasses import dataclass
from functools import partial
from typing import Annotated

import typer

from recur.cli import state, timing_flags
from recur.cli.options import Json, OptionalName, whole_number
from recur.cli.terminal import note, print_blocks, print_json, screen, warn
from recur.errors import Invalid
from recur.model.declared import Instant, Keys
from recur.ops.shared import find
from recur.ops.shared.session import Session
from recur.ops.shared.wording import what_next
from recur.queries import upcoming
from recur.queries.selector import read_time
from recur.queries.upcoming import SlotSource, UpcomingSlot
from recur.render.slots import agenda_block, calendar_blocks, heading_blocks, slots_block, slots_json
from recur.timing.keys import warnings

_SLOTS, _MONTHS, _MOST_MONTHS = 10, 3, 120


@dataclass(frozen=True, kw_only=True)
class _Request:
    name: str | None
    count: int  # of slots, or of months for a calendar
    after: str | None
    calendar: bool
    as_json: bool


@timing_flags.with_flags([key for key in timing_flags.TIMING if key not in ("provider", "jitter")])
def next_(
    name: OptionalName = None,
    count: Annotated[
        int | None,
        typer.Option(
            "--count",
            "-n",
            metavar="N",
            parser=whole_number(1, 100_000),
            help=f"How many slots ({_SLOTS}), or months with --calendar ({_MONTHS}).",
        ),
    ] = None,
    after: Annotated[
        str | None, typer.Option(metavar="T", help="From this time, not now: 2027-03-10, tomorrow, +2d.")
    ] = None,
    calendar: Annotated[
        bool, typer.Option("--calendar", help="Draw months, with the run days marked.")
    ] = False,
    as_json: Json = False,
    **flags: timing_flags.Value,
) -> None:
    """List the slots to come: of one schedule, of all together, or of a timing given as flags.

    A timing given as flags needs no file or state, and is in UTC without --timezone.

    Examples:
      recur next
      recur next payroll --calendar
      recur next --cron '30 2 * * *' --timezone America/New_York -n 3
    """
    count = count or (_MONTHS if calendar else _SLOTS)
    request = _Request(name=name, count=count, after=after, calendar=calendar, as_json=as_json)
    if calendar and count > _MOST_MONTHS:
        raise Invalid(f"{count:,} months is over the limit of {_MOST_MONTHS}", "ask for fewer")
    if timing := timing_flags.given(flags):
        if name:
            raise Invalid(
                "a name and a timing were both given",
                f"give one; to try a change, use `recur reschedule {name} --dry-run`",
            )
        now = time.time()
        trial = upcoming.trial(timing, after, now=now)
        for _, cause, fix in warnings(trial.timing):
            warn(f"{cause}\n  fix: {fix}")
        _print_slots(request, trial.timing, trial.slots, trial.after, now)
    elif calendar and not name:
        raise Invalid("--calendar shows one timing", "name a schedule, or give --cron, --rrule or --every")
    else:
        with state.opened() as session:
            if name:
                _print_schedule(request, session, name)
            else:
                _print_agenda(request, session)


def _print_schedule(request: _Request, session: Session, name: str) -> None:
    db = session.db
    schedule, now = find.schedule(db, name), db.now()
    if schedule.state != "active":
        note(what_next(schedule, now))
    source = partial(upcoming.slots_of, session, schedule)
    _print_slots(request, schedule.timing, source, read_time(db, request.after, name), now)


def _print_slots(
    request: _Request, timing: Keys, source: SlotSource, after: Instant | None, now: Instant
) -> None:
    zone, start = timing.get("timezone", "UTC"), now if after is None else after
    months = upcoming.months_from(start, zone, request.count) if request.calendar else []
    run_days = upcoming.first_of_each_day(source, zone, start, months[-1]) if months else {}
    slots = [
        UpcomingSlot(schedule=request.name, slot=slot, zone=zone)
        for slot in (run_days.values() if months else source(request.count, after))
    ]
    if request.as_json:
        print_json(slots_json(slots))
    else:
        body = calendar_blocks(screen(), months, run_days) if months else [slots_block(slots, timing, now)]
        print_blocks([*heading_blocks(request.name, timing, start), *body])


def _print_agenda(request: _Request, session: Session) -> None:
    slots = upcoming.agenda(session, request.count, read_time(session.db, request.after, None))
    if request.as_json:
        print_json(slots_json(slots))
    else:
        print_blocks([agenda_block(slots, session.db.now())])
