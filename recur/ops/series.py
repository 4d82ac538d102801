"""Ending a schedule's series, and beginning another."""

from recur.errors import Refused
from recur.model.declared import Keys
from recur.model.recorded import Schedule
from recur.ops import course, find, lines, retime
from recur.ops.change import Change
from recur.ops.find import Reply
from recur.ops.revise import nothing_to_run
from recur.ops.session import transaction
from recur.ops.wording import utc_or_none, what_next
from recur.rules import merge
from recur.rules.stretch import Tally
from recur.store import runs
from recur.timing.timeline import settle
from recur.units import plural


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
    if not (schedule.fault or find.damage(schedule)):
        schedule, discarded = course.discard_owed(change, schedule, "discarded", "cancel")
    # An earlier series that still has a run going ends too, or that run could be retried under this one.
    ended = {str(series): change.now for series in (schedule.series, *(run.series for run in unfinished))}
    schedule = find.next_version(schedule)._replace(cursor=None, asking=None, halted=None, pause=None)
    change.save(schedule._replace(cancelled=ended | schedule.cancelled))
    withdrawn = lines.withdraw(change, unfinished, "cancelled")
    stopping = lines.ask_to_stop(change, running, "cancelled") if kill else []

    effects = f", with {plural(len(withdrawn), 'pending run')}" if withdrawn else ""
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
    message = f"{name} is cancelled{effects}.\nIt won't run again until `recur restart {name}`."
    return Reply(message, (find.to_act_on(change, name),), (*withdrawn, *stopping))


@transaction
def restart(change: Change, name: str, *, if_version: int | None = None) -> Reply:
    old = find.to_act_on(change, name, if_version)
    if old.removed:
        raise find.removed(old)
    if find.damage(old) or old.state not in ("cancelled", "finished"):
        raise Refused(
            f"{name} is {'broken' if find.damage(old) else old.state}; "
            "only a cancelled or finished schedule can be restarted",
            "`recur sync` mends it"
            if old.fault or find.damage(old)
            else f"`recur cancel {name}` ends its series first",
        )
    new = begin_series(change, old, merge.written_keys(old.timing))
    return Reply(f"{name} begins series {new.series}.\n{what_next(new, change.now)}", (new,))


def begin_series(change: Change, old: Schedule, written: Keys) -> Schedule:
    """Nothing of the old series carries over but the definition."""
    new = old._replace(**Schedule._field_defaults)._replace(
        version=old.version + 1,
        series=old.series + 1,
        began=change.now,
        last_run=old.last_run,
        pruned=old.pruned,
    )
    new = retime.afresh(
        change, new, settle(written, now=change.now, previous=old.timing, new_series=True), lenient=True
    )
    if new.finished:
        raise Refused(nothing_to_run(new).cause, "give it a later `until` first")
    new = change.save(retime.fitted(new, change.job(new.job, new)))
    lines.realign(change, runs.unfinished_of(change.db, [new.name]))
    facts = {"version": new.version, "series": new.series, "next_run": utc_or_none(new.cursor)}
    change.emit("schedule.restarted", f"restarted, as series {new.series}", new.name, None, "info", **facts)
    return new
