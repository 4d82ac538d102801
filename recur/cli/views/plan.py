"""A sync's plan."""

from collections import Counter
from collections.abc import Iterator

from recur.cli.layout import wrapped
from recur.cli.terminal import Screen, Style
from recur.cli.views.timings import clock_note, in_words, overrides_in_words
from recur.model.declared import TIMING_KEYS, Keys
from recur.ops.revise import Action, Entry
from recur.ops.shared.wording import local, relative, utc_or_none, what_next
from recur.ops.sync import Plan

_MOST_ALIKE = 20
_SIGNS: dict[Action, tuple[str, Style]] = {
    "added": ("+", "good"),
    "removed": ("-", "bad"),
    "kept": ("=", "dim"),
}


def plan_json(plan: Plan) -> list[Keys]:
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


def plan_lines(screen: Screen, plan: Plan, path: str, *, dry_run: bool, has_runner: bool) -> Iterator[str]:
    """Past the first few of each action, only entries that lose something or have a note are spelt out."""
    counts: Counter[Action] = Counter()
    left_out: Counter[Action] = Counter()
    has_entries = False
    for entry in plan.entries:
        counts[entry.action] += 1
        is_notable = entry.discarded.size or entry.notes or entry.schedule.overrides
        if is_notable or (entry.action != "kept" and counts[entry.action] <= _MOST_ALIKE):
            has_entries = True
            yield from _entry_lines(screen, entry, plan.now)
        elif entry.action != "kept":
            left_out[entry.action] += 1
    for action, count in left_out.items():
        yield screen.paint(f"  and {count:,} more {action}; --json lists them all", "dim")
    if has_entries:
        yield ""

    kept = counts.pop("kept", 0)
    parts = [f"{count:,} {action}" for action, count in sorted(counts.items())]
    summary = ", ".join([*parts, f"{kept:,} unchanged"] if kept else parts) or "no schedules"
    yield from wrapped(screen, f"{'Would sync' if dry_run else 'Synced'} {path}: {summary}.", "bold")
    if dry_run:
        yield "This was a dry run: nothing was written."
    elif plan.entries and not has_runner:
        yield "No runner is up; `recur run` starts one."


def _entry_lines(screen: Screen, entry: Entry, now: float) -> Iterator[str]:
    sign, style = _SIGNS.get(entry.action, ("~", "warning"))
    action = "unchanged" if entry.action == "kept" else entry.action
    heading = f"{screen.paint(sign, style)} {screen.paint(entry.schedule.name, 'bold')}  "
    changed = f": {', '.join(entry.changed)}" if entry.changed else ""
    yield from wrapped(screen, action + changed, style, first=heading, indent=4)
    for text, style in _details(entry, now):
        yield from wrapped(screen, text, style, first="    ")


def _details(entry: Entry, now: float) -> Iterator[tuple[str, Style]]:
    schedule = entry.schedule
    is_retimed = entry.action == "added" or TIMING_KEYS.intersection(entry.changed)
    if is_retimed:
        yield in_words(schedule.timing), ""
    if not schedule.removed and (is_retimed or schedule.cursor != entry.before):
        if schedule.state == "active" and schedule.cursor is not None:
            yield f"next run {local(schedule.cursor, schedule.zone)}, {relative(schedule.cursor, now)}", ""
        else:
            yield what_next(schedule, now), ""
    if entry.before not in (None, schedule.cursor):
        yield f"{'next run ' * schedule.removed}was {local(entry.before or 0, schedule.zone)}", "dim"
    if entry.discarded.size:
        yield f"{entry.discarded.words('owed slot')} discarded", "warning"
    if schedule.overrides and not schedule.removed:
        undo = f"`recur reschedule {schedule.name} --reset` goes back to the file"
        yield f"overridden: {overrides_in_words(schedule.overrides)}; {undo}", "warning"
    for note in entry.notes:
        yield f"note: {note}", "warning"
    if is_retimed and (change := clock_note(schedule.timing, now)):
        yield f"note: {change}", "dim"
