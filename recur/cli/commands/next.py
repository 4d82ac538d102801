"""recur next"""

import time
from functools import partial
from typing import Annotated, NamedTuple

import typer

from recur.cli import state, timing_flags
from recur.cli.options import Json, OptionalName
from recur.cli.terminal import Screen, note, print_json, print_lines, say, warn
from recur.cli.views import slots as views
from recur.cli.zones import read_time
from recur.errors import Invalid
from recur.model.declared import REBOOT, Instant, Keys
from recur.ops.reports import preview, upcoming
from recur.ops.reports.preview import Slots
from recur.ops.shared import find
from recur.ops.shared.session import Session
from recur.ops.shared.wording import what_next
from recur.units import format_utc

_SLOTS, _MONTHS, _MOST_MONTHS = 10, 3, 120


class _Asked(NamedTuple):
    number: int | None
    after: str | None
    calendar: bool
    as_json: bool


@timing_flags.with_flags([key for key in timing_flags.TIMING if key not in ("provider", "jitter")])
def command(
    name: OptionalName = None,
    count: Annotated[
        int | None,
        typer.Option(
            "--count",
            "-n",
            metavar="N",
            min=1,
            max=100_000,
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
    asked = _Asked(count, after, calendar, as_json)
    if calendar and (count or 0) > _MOST_MONTHS:
        raise Invalid(f"{count:,} months is over the limit of {_MOST_MONTHS}", "ask for fewer")
    if timing := timing_flags.given(flags):
        if name:
            raise Invalid(
                "a name and a timing were both given",
                f"give one; to try a change, use `recur reschedule {name} --dry-run`",
            )
        now = time.time()
        trial = preview.trial(timing, after, now=now)
        for warning in trial.warnings:
            warn(warning)
        _print_slots(asked, None, trial.timing, trial.slots, trial.after, now)
    elif calendar and not name:
        raise Invalid("--calendar shows one timing", "name a schedule, or give --cron, --rrule or --every")
    else:
        with state.opened() as session:
            if name:
                _print_schedule(asked, session, name)
            else:
                _print_agenda(asked, session)


def _print_schedule(asked: _Asked, session: Session, name: str) -> None:
    db = session.db
    schedule, now = find.schedule(db, name), db.now()
    if schedule.state != "active":
        note(what_next(schedule, now))
    slots = partial(upcoming.slots_of, session, schedule)
    _print_slots(asked, name, schedule.timing, slots, read_time(db, asked.after, name), now)


def _print_slots(
    asked: _Asked, name: str | None, timing: Keys, slots: Slots, after: Instant | None, now: Instant
) -> None:
    screen, zone = Screen(), timing.get("timezone", "UTC")
    start = now if after is None else after
    if asked.calendar:
        months = preview.months_from(start, zone, asked.number or _MONTHS)
        firsts = preview.first_of_each_day(slots, zone, start, months[-1])
        found, lines = list(firsts.values()), views.calendar_lines(screen, months, firsts)
    else:
        found = slots(asked.number or _SLOTS, after)
        lines = views.slot_lines(screen, found, zone, now)
    if asked.as_json:
        print_json([{"schedule": name, "slot": format_utc(slot)} for slot in found])
        return
    print_lines([*views.heading_lines(screen, name, timing, start), *lines])
    if not found and not asked.calendar:
        say("It has no slot on the clock." if timing.get("cron") == REBOOT else "No slot is to come.")


def _print_agenda(asked: _Asked, session: Session) -> None:
    agenda = upcoming.agenda(session, asked.number or _SLOTS, read_time(session.db, asked.after, None))
    if asked.as_json:
        print_json([{"schedule": schedule.name, "slot": format_utc(slot)} for slot, schedule in agenda])
    else:
        print_lines(
            views.agenda_lines(Screen(), agenda, session.db.now()) if agenda else ["No slot is to come."]
        )
