"""A sync's plan."""

from collections import Counter
from collections.abc import Iterator

from recur.model.declared import TIMING_KEYS, Instant
from recur.ops.revise import Action, Entry
from recur.ops.shared.wording import local, relative, utc_or_none, what_next
from recur.ops.sync import Plan
from recur.render.blocks import Block, Line, Span, Style
from recur.render.json import JsonObject
from recur.render.keys import clock_note, overrides_text, timing_text

_MOST_ALIKE = 20
_SIGNS: dict[Action, Span] = {
    "added": ("+", Style.GOOD),
    "removed": ("-", Style.BAD),
    "kept": ("=", Style.DIM),
}


def plan_json(plan: Plan) -> list[JsonObject]:
    return [
        {
            "name": entry.schedule.name,
            "action": entry.action,
            "next_run": utc_or_none(entry.schedule.cursor),
            "from_next_run": utc_or_none(entry.before),
            "changed": entry.changed,
            "discarded": entry.discarded.size,
            "discarded_exact": entry.discarded.exact,
            "overrides": entry.schedule.overrides,
            "notes": entry.notes,
        }
        for entry in plan.entries
    ]


def plan_blocks(plan: Plan, path: str, *, dry_run: bool, has_runner: bool) -> Iterator[Block]:
    """Past the first few of each action, only entries that lose something or have a note are spelt out."""
    counts: Counter[Action] = Counter()
    left_out: Counter[Action] = Counter()
    has_entries = False
    for entry in plan.entries:
        counts[entry.action] += 1
        is_notable = entry.discarded.size or entry.notes or entry.schedule.overrides
        if is_notable or (entry.action != "kept" and counts[entry.action] <= _MOST_ALIKE):
            has_entries = True
            yield from _entry_blocks(entry, plan.now)
        elif entry.action != "kept":
            left_out[entry.action] += 1
    for action, count in left_out.items():
        yield Line((f"  and {count:,} more {action}; --json lists them all", Style.DIM))
    if has_entries:
        yield ""

    kept = counts.pop("kept", 0)
    parts = [f"{count:,} {action}" for action, count in sorted(counts.items())]
    summary = ", ".join([*parts, f"{kept:,} unchanged"] if kept else parts) or "no schedules"
    yield Line((f"{'Would sync' if dry_run else 'Synced'} {path}: {summary}.", Style.BOLD))
    if dry_run:
        yield "This was a dry run: nothing was written."
    elif plan.entries and not has_runner:
        yield "No runner is up; `recur run` starts one."


def _entry_blocks(entry: Entry, now: Instant) -> Iterator[Block]:
    sign, style = _SIGNS.get(entry.action, ("~", Style.WARNING))
    action = "unchanged" if entry.action == "kept" else entry.action
    changed = f": {', '.join(entry.changed)}" if entry.changed else ""
    yield Line(
        [(f"{sign} ", style), (f"{entry.schedule.name}  ", Style.BOLD), (action + changed, style)], indent=4
    )
    yield from (Line(detail, "    ") for detail in _details(entry, now))


def _details(entry: Entry, now: Instant) -> Iterator[Span]:
    schedule = entry.schedule
    is_retimed = entry.action == "added" or TIMING_KEYS.intersection(entry.changed)
    if is_retimed:
        yield timing_text(schedule.timing), Style.PLAIN
    if not schedule.removed and (is_retimed or schedule.cursor != entry.before):
        if schedule.state == "active" and schedule.cursor is not None:
            yield (
                f"next run {local(schedule.cursor, schedule.zone)}, {relative(schedule.cursor, now)}",
                Style.PLAIN,
            )
        else:
            yield what_next(schedule, now), Style.PLAIN
    if entry.before not in (None, schedule.cursor):
        yield f"{'next run ' * schedule.removed}was {local(entry.before or 0, schedule.zone)}", Style.DIM
    if entry.discarded.size:
        yield f"{entry.discarded.words('owed slot')} discarded", Style.WARNING
    if schedule.overrides and not schedule.removed:
        undo = f"`recur reschedule {schedule.name} --reset` goes back to the file"
        yield f"overridden: {overrides_text(schedule.overrides)}; {undo}", Style.WARNING
    for note in entry.notes:
        yield f"note: {note}", Style.WARNING
    if is_retimed and (change := clock_note(schedule.timing, now)):
        yield f"note: {change}", Style.DIM
