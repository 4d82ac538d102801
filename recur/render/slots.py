"""Slots to come: a list, an agenda, or month grids."""

from calendar import Calendar
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import zip_longest

from recur.model.timing import Instant, Timing
from recur.queries.upcoming import UpcomingSlot
from recur.render.blocks import Block, Column, Line, Screen, Span, Style, TableBlock, Text
from recur.render.keys import clock_note, timing_text
from recur.render.words import local, relative, start_note
from recur.units import as_time, time_or_none
from recur.wording import in_zone

_WEEKDAYS = "Mo Tu We Th Fr Sa Su "
_BETWEEN_MONTHS = "    "
_NO_SLOT = "No slot is to come."


@dataclass(frozen=True, kw_only=True)
class SlotRecord:
    schedule: str | None
    slot: datetime
    start: datetime | None  # with jitter, and past any pause; None behind one with no end


def slot_records(slots: Sequence[UpcomingSlot]) -> list[SlotRecord]:
    return [
        SlotRecord(schedule=each.schedule, slot=as_time(each.slot), start=time_or_none(each.start.at))
        for each in slots
    ]


def slots_json(slots: Sequence[UpcomingSlot]) -> list[dict[str, object]]:
    """Only a slot whose run starts at another time has `start`."""
    return [
        {name: value for name, value in vars(each).items() if name != "start" or value != each.slot}
        for each in slot_records(slots)
    ]


def heading_blocks(name: str | None, timing: Timing | None, start: Instant) -> Iterator[Block]:
    yield Line([(f"{name}: " if name else "", Style.BOLD), (timing_text(timing), Style.PLAIN)], indent=2)
    if note := clock_note(timing, start):
        yield Line((f"note: {note}", Style.DIM), indent=2)
    yield ""


def slots_block(slots: Sequence[UpcomingSlot], timing: Timing | None, now: Instant) -> Block:
    if not slots:
        return "It has no slot on the clock." if timing and timing.is_reboot else _NO_SLOT
    return TableBlock(
        (Column(), Column(), Column(wraps=True)),
        [[*_time_cells(entry, now), start_note(entry.start, entry.zone)] for entry in slots],
    )


def agenda_block(slots: Sequence[UpcomingSlot], now: Instant) -> Block:
    rows = [
        [*_time_cells(entry, now), (entry.schedule or "", Style.BOLD), start_note(entry.start, entry.zone)]
        for entry in slots
    ]
    return (
        TableBlock((Column("SLOT"), Column(), Column("SCHEDULE", wraps=True), Column(wraps=True)), rows)
        if rows
        else _NO_SLOT
    )


def _time_cells(entry: UpcomingSlot, now: Instant) -> list[Text]:
    slot, zone, start = entry.slot, entry.zone, entry.start
    comes = slot if start.pause or start.at is None else start.at
    return [f"{in_zone(slot, zone):%a} {local(slot, zone)}", (relative(comes, now), Style.DIM)]


def calendar_blocks(screen: Screen, months: Sequence[date], run_days: Collection[date]) -> Iterator[Block]:
    across = max(((screen.width or 80) + len(_BETWEEN_MONTHS)) // len(_WEEKDAYS + _BETWEEN_MONTHS), 1)
    blank = [(" " * len(_WEEKDAYS), Style.PLAIN)]
    for start in range(0, len(months), across):
        grids = [_grid(screen, month, run_days) for month in months[start : start + across]]
        for weeks in zip_longest(*grids, fillvalue=blank):
            row = [span for week in weeks for span in (*week, (_BETWEEN_MONTHS, Style.PLAIN))]
            while not row[-1][0].strip():
                row.pop()
            yield Line(row, wraps=False)
        yield ""
    yield Line((f"Days with a slot are {'highlighted' if screen.has_colour else 'starred'}.", Style.DIM))


def _grid(screen: Screen, month: date, run_days: Collection[date]) -> Iterator[list[Span]]:
    def day_spans(day: int) -> tuple[Span, Span]:
        if day and month.replace(day=day) in run_days:
            return (f"{day:2}", Style.MARKED), (" " if screen.has_colour else "*", Style.PLAIN)
        return (f"{day or '':>2}", Style.PLAIN), (" ", Style.PLAIN)

    def line(text: str, style: Style) -> list[Span]:
        return [(text.rstrip(), style), (" " * (len(_WEEKDAYS) - len(text.rstrip())), Style.PLAIN)]

    yield line(f"{month:%B %Y}".center(len(_WEEKDAYS) - 1), Style.BOLD)
    yield line(_WEEKDAYS, Style.DIM)
    for week in Calendar().monthdayscalendar(month.year, month.month):
        yield [span for day in week for span in day_spans(day)]
