"""What an action did, and what happens next, in sentences."""

from collections.abc import Sequence
from typing import assert_never

from recur.actions.backfill import Backfilled, NothingToBackfill
from recur.actions.common import Result
from recur.actions.one_offs import Booked, OneOffsCancelled
from recur.actions.pause import PausedSchedules, ResumedSchedules
from recur.actions.rename import SetAside
from recur.actions.reschedule import Rescheduled, Skipped
from recur.actions.revise import (
    Action,
    Note,
    OverridesDropped,
    PendingCancelled,
    RebaseRefused,
    Repaired,
    Unblocked,
)
from recur.actions.runs import Requeued, RunCancelled, Triggered
from recur.actions.schedules import Added, Removed, Restarted, SeriesCancelled
from recur.actions.sync import JobKept, OlderCopy, SyncWarning
from recur.engine.retime import KeptSkip
from recur.errors import Diagnostic
from recur.model.problem import NoRunner, Paused
from recur.model.run import Origin, RunState
from recur.model.schedule import AnySchedule, Pause, PauseSource, Stall
from recur.model.timing import Instant
from recur.queries.records import RunRecord, run_records
from recur.render.problems import wait_phrase
from recur.render.words import end_of_pause, local, what_next
from recur.rules.renames import MaybeRenamed, RenameIgnored
from recur.rules.surprises import DaySurprise, LockClash
from recur.session import Session
from recur.timing.checks import Advice
from recur.units import plural
from recur.wording import clauses, program, run_ids, slot_span, some_of

_MOST_LISTED = 10
_MOST_FILE_WARNINGS = 50


def describe_result(session: Session, result: Result) -> str:
    """Of many runs, only so many are looked up as it takes to know that they won't be listed."""
    return reply_text(result, run_records(session.db, result.runs[: _MOST_LISTED + 1]))


def reply_text(result: Result, runs: Sequence[RunRecord]) -> str:
    """`runs` are the records of the result's runs, or of the first few."""
    now = result.now
    match result:
        case Added(schedules=[schedule]):
            done = "unchanged" if result.action is Action.KEPT else result.action
            warnings = "".join(f"\nwarning: {warning}" for warning in warnings_of_add(result))
            still = "It stays cancelled; add --restart to begin a new series."
            outlook = still if schedule.is_cancelled else what_next(schedule, now)
            return f"{schedule.name} is {done}. {outlook}{warnings}"
        case Removed(schedules=[schedule]):
            return f"{schedule.name} is removed{clauses(*map(note_text, result.notes))}. Its history stays."
        case SeriesCancelled(schedules=[schedule]):
            until = f"It won't run again until `recur restart {schedule.name}`."
            return f"{schedule.name} is cancelled{result.effects}.\n{until}"
        case Restarted(schedules=[schedule]):
            then = clauses(result.unblocked and f"downstream, {note_text(Unblocked(result.unblocked))}")
            return (
                f"{schedule.name} begins series {schedule.series.number}{then}.\n{what_next(schedule, now)}"
            )
        case Rescheduled():
            return _rescheduled(result)
        case Skipped(schedules=[schedule]):
            which = slot_span(result.first, result.last, result.count, schedule.zone)
            return f"{schedule.name} skips {which}.\n{what_next(schedule, now)}"
        case PausedSchedules():
            return _paused(result)
        case ResumedSchedules():
            return _resumed(result)
        case Triggered():
            then = f" Its followers have {run_ids(result.followers)}." if result.followers else ""
            return f"Run {runs[0].id} of {runs[0].name} is triggered. {run_outlook(runs[0], now)}{then}"
        case Booked():
            return _booked(result, runs[0]) if len(result.runs) == 1 else _booked_many(result)
        case OneOffsCancelled():
            stopping = sum(run.state is RunState.RUNNING for run in result.runs)
            cancelled = plural(len(result.runs) - stopping, "one-off")
            return f"{cancelled} cancelled{clauses(stopping and f'{stopping:,} being stopped')}."
        case Requeued():
            return _requeued(result, runs)
        case RunCancelled():
            return _run_cancelled(result, runs[0])
        case Backfilled():
            if result.dry_run:
                return backfill_summary(result)
            first = f"Run {runs[0].id} is first. " if len(runs) > 1 else ""
            return f"{backfill_summary(result)}\n{first}{run_outlook(runs[0], now)}"
        case NothingToBackfill():
            return _nothing_to_backfill(result)
    raise TypeError(result)


def note_text(note: Note | SyncWarning) -> str:
    match note:
        case OverridesDropped():
            return f"the override of {', '.join(note.keys)} is dropped, since its definition changed"
        case Repaired():
            return "its stored definition could not be read, and is repaired"
        case RebaseRefused() | Stall():
            return note.cause
        case PendingCancelled():
            return f"{plural(note.count, 'pending run')} cancelled"
        case Unblocked():
            return f"{plural(note.count, 'blocked run')} will go on"
        case KeptSkip():
            return f"its skip stands: it skips {slot_span(note.first, note.last, note.count.size, note.zone)}"
        case DaySurprise():
            what, verb = ("runs twice", "skip") if note.runs_twice else ("does not run", "trigger")
            avoided = note.can_rebase and "an edit that is made with --rebase avoids that"
            return f"it {what} today, unless you then `recur {verb} {note.name}`{clauses(avoided)}"
        case MaybeRenamed():
            keys = " or ".join(f"`renamed_from: {name}`" for name in note.candidates)
            return f"if this is a rename, give it {keys} before it runs, to keep its history and any pause"
        case RenameIgnored():
            return f"its `renamed_from` is ignored, since {note.old_name} is still in the file"
        case SetAside():
            return f"a removed schedule had this name; its history is now under {note.name}"
        case Advice():
            return f"{note.cause}; {note.fix}"
        case Diagnostic():
            return str(note)
        case JobKept():
            users = "pending one-offs" if note.for_one_offs else "dynamic schedules"
            return f"the job {note.name!r} is gone from the file, but stays: {users} use it"
        case LockClash():
            return (
                f"{' and '.join(note.names)} share the lock {note.lock!r} and both fire at "
                f"{local(note.slot, note.zone)}, so one will be skipped; "
                "remove `overlap: skip`, or give each its own `lock`"
            )
        case OlderCopy():
            stays = "which stays in force; `recur sync` goes back to it"
            return f"{note.path} is older than the copy last synced, {stays}"
        case _:
            assert_never(note)


def warnings_of_sync(warnings: Sequence[SyncWarning]) -> list[str]:
    """Only the first few that are about the file."""
    of_file = [note_text(warning) for warning in warnings if isinstance(warning, Diagnostic)]
    if (more := len(of_file) - _MOST_FILE_WARNINGS) > 0:
        of_file[_MOST_FILE_WARNINGS:] = [f"and {more:,} more about the file; `recur validate` lists them all"]
    return of_file + [note_text(warning) for warning in warnings if not isinstance(warning, Diagnostic)]


def warnings_of_add(result: Added) -> list[str]:
    discarded = [f"{result.discarded.words('owed slot')} discarded"] if result.discarded.size else []
    return discarded + [note_text(note) for note in result.notes]


# Schedules


def _rescheduled(result: Rescheduled) -> str:
    old, new = result.old, result.new
    verb = f"would be {result.move}" if result.dry_run else f"is {result.move}"
    was = (
        f" (its next run was {local(old.next_run, old.zone)})"
        if old.next_run and old.next_run != new.next_run
        else ""
    )
    surprise = clauses(*(note_text(note) for note in (result.kept_skip, result.surprise) if note))
    if again := result.reopened:
        which = slot_span(again.first, again.last, again.count().size, new.zone)
        surprise += f"; {which}, which it had dealt with, can run again"
    return f"{new.name} {verb}{was}{result.effects}{surprise}.\n{what_next(new, result.now)}"


def _paused(result: PausedSchedules) -> str:
    if result.of_all or len(result.schedules) > _MOST_LISTED:
        starts = {local(result.pauses[each.name].since, each.zone) for each in result.schedules}
        paused = f"will be paused from {some_of(sorted(starts)) or 'then'}" if result.is_planned else "paused"
        ends = {local(end, each.zone) for each in result.schedules if (end := result.pauses[each.name].until)}
        until = ", until `recur resume --all`" if result.of_all and not result.has_end else ""
        until += f" until {some_of(sorted(ends))}" if ends else ""
        lines = [f"{plural(len(result.schedules), 'schedule')} {paused}{until}."]
        lines += ["Any that is added meanwhile is paused too, and one-offs wait."] if result.of_all else []
    else:
        lines = [_pause_text(each, result.pauses[each.name], result.now) for each in result.schedules]
    if result.still_running:
        lines.append(f"{plural(result.still_running, 'run')} still going will finish.")
    return "\n".join(lines)


def _pause_text(schedule: AnySchedule, pause: Pause, now: Instant) -> str:
    paused = f"will be paused from {local(pause.since, schedule.zone)}" if pause.since > now else "is paused"
    return f"{schedule.name} {paused} until {end_of_pause(schedule, pause)}."


def _resumed(result: ResumedSchedules) -> str:
    if result.withdrew_plans:
        return (
            f"The planned pause of {some_of([each.name for each in result.schedules]) or 'all'} is withdrawn."
        )
    if not 0 < len(result.resumptions) <= _MOST_LISTED:
        return f"{plural(len(result.resumptions), 'schedule')} resumed."
    return "\n".join(
        f"{each.schedule.name} is resumed{each.effects}."
        + ("" if each.owes_slots else f" {what_next(each.schedule, result.now)}")
        for each in result.resumptions
    )


# Runs


def run_outlook(run: RunRecord, now: Instant) -> str:
    """A sentence on what an unfinished run waits for. Empty if it waits for nothing."""
    match run.waiting:
        case None if run.state is RunState.BLOCKED and run.origin is Origin.TRIGGER:  # and so is no gap
            return f"It is blocked by {run.awaits}; `recur show {run.blocker}` says what that needs."
        case None if run.state is RunState.BLOCKED:
            return f"It is blocked by {run.awaits}; `recur gaps {run.schedule}` says what that needs."
        case None:
            return "It has been asked to stop." if run.stopping else ""
        case Paused(source=PauseSource.COMMAND | PauseSource.ALL, until=None):
            return f"It is held until `recur resume {run.schedule or '--all'}`."
        case NoRunner(queue=queue):
            serving, flag = (f" for the queue {queue}", f" --queue {queue}") if queue else ("", "")
            return f"No runner is up{serving}; it starts with the next `recur run{flag}`."
    return f"It {wait_phrase(run.waiting, run.timezone, now)}."


def _with_slot(run: RunRecord) -> str:
    return f"Run {run.id} of {run.name}, for {local(run.slot, run.timezone)},"


def _booked(result: Booked, run: RunRecord) -> str:
    if result.new or result.replaced:
        done = "triggered" if result.new else "replaced"
        return f"Run {run.id} of {run.name} is {done}. {run_outlook(run, result.now)}"
    again = "" if run.attempts else "; --replace books it again"
    outlook = run_outlook(run, result.now) or f"Its state is {run.state}{again}."
    return f"Run {run.id} of {run.name} already has that key, and is unchanged. {outlook}"


def _booked_many(result: Booked) -> str:
    kept = len(result.runs) - result.new - result.replaced
    others = clauses(
        result.replaced and f"{result.replaced:,} replaced", kept and f"{kept:,} unchanged, by key"
    )
    return f"{plural(result.new, 'one-off')} triggered{others}."


def _requeued(result: Requeued, runs: Sequence[RunRecord]) -> str:
    if len(runs) > _MOST_LISTED:
        lines = [f"{plural(len(result.runs), 'run')} requeued. Each starts in its turn."]
    else:
        lines = [f"{_with_slot(run)} is requeued. {run_outlook(run, result.now)}" for run in runs]
    lines = lines or ["There is no failed run to requeue."]
    if result.left:
        lines.append(f"Left as they are: {plural(result.left, 'run')} of cancelled or removed schedules.")
    return "\n".join(lines)


def _run_cancelled(result: RunCancelled, run: RunRecord) -> str:
    if run.state is RunState.CANCELLED:
        return f"{_with_slot(run)} is cancelled. To run it after all: {program()} requeue {run.id}"
    if result.has_runner:
        return f"{_with_slot(run)} is being stopped: SIGTERM now, SIGKILL after its stop_grace."
    return f"{_with_slot(run)} will be stopped by its runner, or by the next one to start."


def backfill_summary(result: Backfilled) -> str:
    """Which slots it runs; not when it starts."""
    [schedule], first, last = result.schedules, result.runs[0], result.runs[-1]
    which = slot_span(first.slot, last.slot, len(result.runs), schedule.zone)
    ids = run_ids([run.id for run in result.runs])
    text = (
        f"{schedule.name} would run {which}."
        if result.dry_run
        else f"{schedule.name} will run {which}, as {ids}."
    )
    if result.repeated:
        text += f"\nThat repeats {plural(result.repeated, 'slot')} that succeeded."
    if result.followers:
        text += f"\nIt flows to {some_of(result.followers)}."
    if standing := result.stood_for_by:
        who = f"Run {standing[0]}" if len(set(standing)) == 1 else "A catch-up run"
        text += (
            f"\n{who} already stands for {'it' if len(result.runs) == 1 else f'{len(standing):,} of them'}."
        )
    return text


def _nothing_to_backfill(result: NothingToBackfill) -> str:
    [schedule], (first, last) = result.schedules, result.window
    name, zone, next_run = schedule.name, schedule.zone, schedule.next_run
    span = f"from {local(first, zone)} until {local(last + 1, zone)}"
    if schedule.root and not result.runs_in_window:
        return (
            f"{name} has nothing to backfill {span}: its leader has no run there. "
            f"A backfill of {schedule.root} flows to it."
        )
    if next_run is not None and next_run <= last:
        owed = f"Its slots from {local(next_run, zone)} on are still owed: see `recur gaps {name}`."
        return f"{name} has nothing to backfill {span}. {owed}"
    if result.runs_in_window:
        return (
            f"{name} has nothing to backfill {span}: every slot has a run "
            f"({plural(result.runs_in_window, 'run')}). `recur gaps {name}` lists any that did not succeed."
        )
    start = f" Its `start` is {schedule.timing.start}." if schedule.timing and schedule.timing.start else ""
    return f"{name} has no slot to backfill {span}.{start}"
