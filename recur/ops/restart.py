"""Beginning a new series of a schedule that has ended."""

from recur.errors import Refused
from recur.model.declared import Keys
from recur.model.recorded import Schedule
from recur.ops.engine import lines, retime
from recur.ops.revise import nothing_to_run
from recur.ops.shared import find
from recur.ops.shared.change import Change
from recur.ops.shared.reply import Reply
from recur.ops.shared.session import transaction
from recur.ops.shared.wording import utc_or_none, what_next
from recur.rules import merge
from recur.store import runs
from recur.timing.timeline import anchored


@transaction
def restart(change: Change, name: str, *, if_version: int | None = None) -> Reply:
    old = find.to_act_on(change, name, if_version)
    if old.removed:
        raise find.removed(old)
    if old.damage:
        raise find.broken(old)
    if old.state not in ("cancelled", "finished"):
        raise Refused(
            f"{name} is {old.state}; only a cancelled or finished schedule can be restarted",
            f"`recur cancel {name}` ends its series first",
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
        change, new, anchored(written, now=change.now, previous=old.timing, new_series=True), lenient=True
    )
    if new.finished:
        raise Refused(nothing_to_run(new).cause, _way_to_a_later_end(old))
    new = change.save(retime.fitted(new, change.job(new.job, new)))
    lines.realign(change, runs.unfinished_of(change.db, [new.name]))
    facts = {"version": new.version, "series": new.series, "next_run": utc_or_none(new.cursor)}
    change.emit("schedule.restarted", f"restarted, as series {new.series}", new.name, None, "info", **facts)
    return new


def _way_to_a_later_end(schedule: Schedule) -> str:
    name = schedule.name
    if schedule.source == "dynamic":
        return f"`recur add {name} …` again, with a later --until"
    if schedule.state == "finished":
        return f"give it a later end first: recur reschedule {name} --until T"
    return "change its `until` in the file, and run `recur sync` first"
