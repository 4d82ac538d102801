"""What will run up to a given time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from recur.model.schedule import PauseSource
from recur.queries.outlook import Fold, Outlook, OutlookEntry
from recur.render.blocks import Block, Column, Span, Style, TableBlock, Text
from recur.render.keys import brief_timing
from recur.render.words import local, start_note
from recur.rules.contention import Conflict, Effect
from recur.units import as_time, format_elapsed, plural, time_or_none
from recur.wording import in_zone, some_of

_MOST_RIVALS = 3
_SCHEDULE, _TAKES, _NOTE = Column("SCHEDULE", wraps=True), Column("TAKES"), Column("NOTE", wraps=True)
_FOLD_COLUMNS = (_SCHEDULE, Column("WHEN", is_optional=True), Column("RUNS"), Column("FIRST"), _TAKES, _NOTE)


@dataclass(frozen=True, kw_only=True)
class OutlookRecord:
    schedule: str
    slot: datetime
    start: datetime | None  # None behind a pause with no end
    slots: int
    runs: int
    held_by: PauseSource | None
    typical_duration: float | None  # seconds
    conflict: Conflict | None


def outlook_records(outlook: Outlook) -> list[OutlookRecord]:
    return [
        OutlookRecord(
            schedule=entry.schedule.name,
            slot=as_time(entry.firing.start.slot),
            start=time_or_none(entry.firing.start.at),
            slots=entry.firing.slots.size,
            runs=entry.firing.runs,
            held_by=entry.firing.start.pause.source if entry.firing.start.pause else None,
            typical_duration=entry.typical_seconds,
            conflict=entry.conflict,
        )
        for entry in outlook.entries
    ]


def outlook_blocks(outlook: Outlook) -> Iterator[Block]:
    folds, entries = outlook.folded()
    if entries:
        yield TableBlock((Column("START"), _SCHEDULE, _TAKES, _NOTE), list(map(_entry_cells, entries)))
    if entries and folds:
        yield ""
    if folds:
        yield TableBlock(_FOLD_COLUMNS, list(map(_fold_cells, folds)))
    if not outlook.entries:
        yield "No slot is to come by then."


def outlook_notes(outlook: Outlook) -> Iterator[str]:
    """What the entries leave out."""
    if outlook.unlisted:
        yield f"not listed: {some_of([f'{name} ({why})' for name, why in outlook.unlisted.items()])}"
    if outlook.cut:
        yield f"too many slots to follow to the end: {some_of(outlook.cut)}"


def _entry_cells(entry: OutlookEntry) -> list[Text]:
    notes = [
        note for note in (_hold_text(entry), entry.conflict and _conflict_text(entry, entry.conflict)) if note
    ]
    notes += [f"after {leader}"] if (leader := entry.schedule.timing.leader) else []
    style = Style.WARNING if entry.conflict else Style.DIM
    return [_when(entry), (entry.schedule.name, Style.BOLD), _takes(entry), ("; ".join(notes), style)]


def _fold_cells(fold: Fold) -> list[Text]:
    first = next((entry for entry in fold.entries if entry.firing.runs), fold.entries[0])
    met = Counter((each.conflict.effect, each.conflict.other) for each in fold.entries if each.conflict)
    notes = [
        f"{count:,} would {_effect_text(first, *conflict)}"
        for conflict, count in met.most_common(_MOST_RIVALS)
    ]
    notes += [f"and {len(met) - _MOST_RIVALS:,} more"] if len(met) > _MOST_RIVALS else []
    held = [entry for entry in fold.entries if entry.firing.start.pause]
    notes += (
        [_hold_text(held[0]) + (f", and {len(held) - 1:,} more times" if held[1:] else "")] if held else []
    )
    return [
        (first.schedule.name, Style.BOLD),
        (brief_timing(first.schedule.timing), Style.DIM),
        ("at least " if fold.is_cut else "") + f"{fold.runs:,}",
        _when(first),
        _takes(first),
        ("; ".join(notes), Style.WARNING if met else Style.DIM),
    ]


def _when(entry: OutlookEntry) -> str:
    zone = entry.schedule.zone
    return f"{in_zone(entry.time, zone):%a} {local(entry.time, zone)}"


def _takes(entry: OutlookEntry) -> Span:
    is_known = entry.typical_seconds is not None and entry.firing.runs
    return format_elapsed(entry.typical_seconds or 0) if is_known else "-", Style.DIM


def _hold_text(entry: OutlookEntry) -> str:
    firing, zone = entry.firing, entry.schedule.zone
    if not firing.start.pause:
        return ""
    held = start_note(firing.start, zone)
    if firing.start.at is None:
        return f"{held} from here until `recur resume`"
    if firing.slots.size == firing.runs == 1 or entry.schedule.timing.leader:
        return f"for the slot of {local(firing.start.slot, zone)}, {held}"
    outcome = "it halts" if firing.halts else plural(firing.runs, "run") if firing.runs else "no run"
    return f"{held}; {firing.slots.words()} due by then, {outcome} (misfire: {entry.misfire})"


def _conflict_text(entry: OutlookEntry, conflict: Conflict) -> str:
    wait = f", about {format_elapsed(conflict.seconds)}" if conflict.seconds >= 1 else ""
    return f"would {_effect_text(entry, conflict.effect, conflict.other)}{wait}"


def _effect_text(entry: OutlookEntry, effect: Effect, other: str) -> str:
    verb = {Effect.WAITS: "wait for", Effect.SKIPPED: "be skipped behind", Effect.REPLACES: "replace"}[effect]
    return f"{verb} {'its earlier run' if other == entry.schedule.name else other}"
