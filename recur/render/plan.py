"""A sync's plan."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from recur.actions.jobs import JobRevision
from recur.actions.revise import Action, Revision, change_facts
from recur.actions.sync import Plan
from recur.config.changes import KeyChange
from recur.model.codec import Json, to_json
from recur.model.schedule import ScheduleState
from recur.model.timing import TIMING_KEYS, Instant
from recur.render.blocks import Block, Line, Span, Style
from recur.render.json import JsonObject
from recur.render.keys import clock_note, overrides_text, timing_text
from recur.render.replies import note_text
from recur.render.words import what_next
from recur.rules.starts import start_of
from recur.units import plural, time_or_none
from recur.wording import clauses, local, relative

_HOLD_KEYS = {"enabled", "blackout"}
_MOST_ALIKE = 20
_SIGNS: dict[Action, Span] = {
    Action.ADDED: ("+", Style.GOOD),
    Action.REMOVED: ("-", Style.BAD),
    Action.KEPT: ("=", Style.DIM),
}


def plan_json(plan: Plan, *, with_jobs: bool) -> list[JsonObject]:
    """Jobs are listed only on request, since scripts take each entry for a schedule."""
    return [*map(_revision_json, plan.revisions), *map(_job_json, plan.jobs if with_jobs else ())]


@dataclass(frozen=True, kw_only=True)
class RevisionRecord:
    """The public form of what a sync, or `Recur.apply`, did to one schedule."""

    name: str
    action: Action
    renamed_from: str | None
    next_run: datetime | None
    from_next_run: datetime | None
    changed: Sequence[str]
    changes: Sequence[KeyChange]
    discarded: int
    discarded_exact: bool
    overrides: Json
    notes: Sequence[str]


def revision_record(revision: Revision) -> RevisionRecord:
    return RevisionRecord(
        name=revision.schedule.name,
        action=revision.action,
        renamed_from=revision.renamed_from,
        next_run=time_or_none(revision.schedule.next_run),
        from_next_run=time_or_none(revision.previous_next_run),
        changed=revision.changed,
        changes=revision.changes,
        discarded=revision.discarded.size,
        discarded_exact=revision.discarded.exact,
        overrides=to_json(revision.schedule.overrides),
        notes=list(map(note_text, revision.notes)),
    )


def _revision_json(revision: Revision) -> JsonObject:
    return {"kind": "schedule", **vars(revision_record(revision))}


def _job_json(revision: JobRevision) -> JsonObject:
    return {
        "kind": "job",
        "name": revision.name,
        "action": revision.action,
        "changed": [change.key for change in revision.changes],
        "changes": change_facts(revision.changes),
    }


def plan_blocks(plan: Plan, path: str, *, dry_run: bool, has_runner: bool) -> Iterator[Block]:
    """Past the first few of each action, only those that lose something or have a note are spelt out."""
    counts: Counter[Action] = Counter()
    left_out: Counter[Action] = Counter()
    has_listed = bool(plan.jobs)
    yield from _job_blocks(plan.jobs)
    for revision in plan.revisions:
        counts[revision.action] += 1
        is_notable = revision.discarded.size or revision.notes or revision.schedule.overrides
        if is_notable or (revision.action is not Action.KEPT and counts[revision.action] <= _MOST_ALIKE):
            has_listed = True
            yield from _revision_blocks(revision, plan.now)
        elif revision.action != Action.KEPT:
            left_out[revision.action] += 1
    for action, count in left_out.items():
        yield Line((f"  and {count:,} more {action}; --json lists them all", Style.DIM))
    if has_listed:
        yield ""

    kept = counts.pop(Action.KEPT, 0)
    parts = [f"{count:,} {action}" for action, count in sorted(counts.items())]
    summary = ", ".join([*parts, f"{kept:,} unchanged"] if kept else parts) or "no schedules"
    summary += clauses(jobs_summary(plan))
    yield Line((f"{'Would sync' if dry_run else 'Synced'} {path}: {summary}.", Style.BOLD))
    if dry_run:
        yield "This was a dry run: nothing was written."
    elif plan.revisions and not has_runner:
        yield "No runner is up; `recur run` starts one."


def jobs_summary(plan: Plan) -> str:
    counts = Counter(revision.action for revision in plan.jobs)
    return ", ".join(f"{plural(count, 'job')} {action}" for action, count in sorted(counts.items()))


def _job_blocks(revisions: Sequence[JobRevision]) -> Iterator[Block]:
    counts: Counter[Action] = Counter()
    for revision in revisions:
        counts[revision.action] += 1
        if counts[revision.action] <= _MOST_ALIKE:
            yield from _heading(f"job {revision.name}", revision.action, revision.action, revision.changes)
    for action, count in counts.items():
        if count > _MOST_ALIKE:
            more = plural(count - _MOST_ALIKE, "more job")
            yield Line((f"  and {more} {action}; --json --jobs lists them all", Style.DIM))


def _revision_blocks(revision: Revision, now: Instant) -> Iterator[Block]:
    headline = "unchanged" if revision.action is Action.KEPT else revision.headline
    yield from _heading(revision.schedule.name, revision.action, headline, revision.changes)
    yield from (Line(detail, "    ") for detail in _details(revision, now))


def _heading(name: str, action: Action, headline: str, changes: Sequence[KeyChange]) -> Iterator[Block]:
    sign, style = _SIGNS.get(action, ("~", Style.WARNING))
    changed = f": {', '.join(change.key for change in changes)}" if changes else ""
    yield Line([(f"{sign} ", style), (f"{name}  ", Style.BOLD), (headline + changed, style)], indent=4)
    yield from (Line(str(change), "    ") for change in changes)


def _details(revision: Revision, now: Instant) -> Iterator[Span]:
    schedule = revision.schedule
    is_retimed = revision.action is Action.ADDED or TIMING_KEYS.keys() & revision.changed
    if is_retimed:
        yield timing_text(schedule.timing), Style.PLAIN
    if not schedule.removed and (is_retimed or schedule.next_run != revision.previous_next_run):
        start = schedule.next_run and start_of(schedule, schedule.next_run, now=now)
        if schedule.state is ScheduleState.ACTIVE and start and start.at and not start.pause:
            yield f"next run {local(start.at, schedule.zone)}, {relative(start.at, now)}", Style.PLAIN
        else:
            yield what_next(schedule, now), Style.PLAIN
    if revision.previous_next_run not in (None, schedule.next_run):
        yield (
            f"{'next run ' * schedule.removed}was {local(revision.previous_next_run or 0, schedule.zone)}",
            Style.DIM,
        )
    if revision.discarded.size:
        yield f"{revision.discarded.words('owed slot')} discarded", Style.WARNING
    if (revision.renamed_from or _HOLD_KEYS & {*revision.changed}) and schedule.hold.pause and not is_retimed:
        yield what_next(schedule, now), Style.WARNING
    if schedule.overrides and not schedule.removed:
        undo = f"`recur reschedule {schedule.name} --reset` goes back to the file"
        yield f"overridden: {overrides_text(schedule.overrides)}; {undo}", Style.WARNING
    for note in revision.notes:
        yield f"note: {note_text(note)}", Style.WARNING
    if is_retimed and (change := clock_note(schedule.timing, now)):
        yield f"note: {change}", Style.DIM
