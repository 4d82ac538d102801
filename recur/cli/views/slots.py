"""Slots to come: a list, an agenda, or month grids."""

from calendar import Calendar
from collections.abc import Collection, Iterator, Sequence
from datetime import date
from itertools import zip_longest

from recur.cli.layout import Cell, table, wrapped
from recur.cli.terminal import Screen
from recur.cli.views.timings import clock_note, in_words
from recur.model.declared import Instant, Keys, Slot
from recur.model.recorded import Schedule
from recur.ops.shared.wording import local, relative
from recur.timing.zones import to_local

_WEEKDAYS = "Mo Tu We Th Fr Sa Su "
_BETWEEN_MONTHS = "    "


def heading_lines(screen: Screen, name: str | None, timing: Keys, now: Instant) -> Iterator[str]:
    yield from wrapped(
        screen, in_words(timing), first=f"{screen.paint(name, 'bold')}: " if name else "", indent=2
    )
    if note := clock_note(timing, now):
        yield from wrapped(screen, f"note: {note}", "dim", indent=2)
    yield ""


def slot_lines(screen: Screen, slots: Sequence[Slot], zone: str, now: Instant) -> Iterator[str]:
    return table(screen, ("", ""), [_when(slot, zone, now) for slot in slots])


def agenda_lines(screen: Screen, agenda: Sequence[tuple[Slot, Schedule]], now: Instant) -> Iterator[str]:
    rows: list[list[Cell]] = [[*_when(slot, one.zone, now), (one.name, "bold")] for slot, one in agenda]
    return table(screen, ("SLOT", "", "SCHEDULE"), rows, yielding=[2])


def _when(slot: Slot, zone: str, now: Instant) -> list[Cell]:
    return [(f"{to_local(slot, zone):%a} {local(slot, zone)}", ""), (relative(slot, now), "dim")]


def calendar_lines(screen: Screen, months: Sequence[date], run_days: Collection[date]) -> Iterator[str]:
    across = max(((screen.width or 80) + len(_BETWEEN_MONTHS)) // len(_WEEKDAYS + _BETWEEN_MONTHS), 1)
    for start in range(0, len(months), across):
        grids = [_grid(screen, month, run_days) for month in months[start : start + across]]
        for parts in zip_longest(*grids, fillvalue=" " * len(_WEEKDAYS)):
            yield _BETWEEN_MONTHS.join(parts).rstrip()
        yield ""
    yield screen.paint(f"Days with a slot are {'highlighted' if screen.has_colour else 'starred'}.", "dim")


def _grid(screen: Screen, month: date, run_days: Collection[date]) -> Iterator[str]:
    def cell(day: int) -> str:
        if not day:
            return "   "
        if month.replace(day=day) not in run_days:
            return f"{day:2} "
        return screen.paint(f"{day:2}", "marked") + (" " if screen.has_colour else "*")

    yield screen.paint(f"{month:%B %Y}".center(len(_WEEKDAYS) - 1), "bold") + " "
    yield screen.paint(_WEEKDAYS, "dim")
    for week in Calendar().monthdayscalendar(month.year, month.month):
        yield "".join(map(cell, week))
