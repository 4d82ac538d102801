"""Cancelling one run, or ending a whole series."""

from recur.errors import Refused
from recur.ops.by_hand import past_tense, raise_versions, with_slot
from recur.ops.engine import course, lines
from recur.ops.engine.presence import live_runners
from recur.ops.shared import find
from recur.ops.shared.change import Change
from recur.ops.shared.reply import Reply
from recur.ops.shared.session import transaction
from recur.rules.stretch import Tally
from recur.store import runs
from recur.units import plural


@transaction
def cancel_run(change: Change, run_id: int, *, if_version: int | None = None) -> Reply:
    run = find.run(change.db, run_id)
    if run.schedule:
        find.to_act_on(change, run.schedule, if_version)
    if not run.unfinished:
        raise Refused(f"run {run.id} has already {past_tense(run)}", f"`recur show {run.id}` gives its end")
    if run.state == "pending":
        [run] = lines.withdraw(change, [run], "cancelled")
        change.emit_for(run, "cancelled", "cancelled", "warning")
        said = f"is cancelled. To run it after all: recur requeue {run.id}"
    else:
        [run] = lines.ask_to_stop(change, [run], "cancelled")
        change.emit_for(run, "stopping", "asked to stop", "warning")
        said = "is being stopped: SIGTERM now, SIGKILL in 10s."
        if not live_runners(change.db):
            said = "will be stopped by its runner, or by the next one to start."
    return Reply(f"Run {run.id} of {with_slot(change, run)} {said}", raise_versions(change, [run]), (run,))


@transaction
def cancel_series(change: Change, name: str, *, kill: bool = False, if_version: int | None = None) -> Reply:
    schedule = find.to_act_on(change, name, if_version)
    unfinished = runs.unfinished_of(change.db, [name])
    running = [run for run in unfinished if run.state == "running"]
    if schedule.state in ("cancelled", "removed") and not (kill and running):
        way = (
            f"`recur cancel {name} --kill` stops its run"
            if running
            else f"`recur show {name}` gives its state"
        )
        raise Refused(f"{name} is already {schedule.state}", way)
    discarded = Tally()
    if not schedule.damage:
        schedule, discarded = course.discard_owed(change, schedule, "discarded", "cancel")
    # An earlier series that still has a run going ends too, or that run could be retried under this one.
    ended = {str(series): change.now for series in (schedule.series, *(run.series for run in unfinished))}
    schedule = schedule.next_version()._replace(cursor=None, ask_after=None, halted=None, pause=None)
    change.save(schedule._replace(cancelled=ended | schedule.cancelled))
    withdrawn = lines.withdraw(change, unfinished, "cancelled")
    stopping = lines.ask_to_stop(change, running, "cancelled") if kill else []

    effects = f"; {plural(len(withdrawn), 'pending run')} cancelled" if withdrawn else ""
    effects += f"; {discarded.words('owed slot')} discarded" if discarded.size else ""
    if running:
        effects += (
            f"; {plural(len(running), 'run')} still going will "
            f"{'be stopped' if kill else 'finish, without retries'}"
        )
    facts = {
        "version": schedule.version,
        "series": schedule.series,
        "discarded": discarded.size,
        "kill": kill,
    }
    change.emit("schedule.cancelled", f"cancelled{effects}", name, None, "warning", **facts)
    message = f"{name} is cancelled{effects}.\nIt won't run again until `recur restart {name}`"
    message += ", or until it is added again." if schedule.source == "dynamic" else "."
    return Reply(message, (find.to_act_on(change, name),), (*withdrawn, *stopping))
