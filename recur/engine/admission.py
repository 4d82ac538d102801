"""Letting booked one-offs in, once they are due, and only as many as could start.

Until then one holds no lock and no place in line, so neither a distant one nor a great many delay other runs.
"""

from collections.abc import Collection, Sequence
from math import floor

from recur.alerts import notices
from recur.engine import complete, holds, locks
from recur.model.alert import AlertKind
from recur.model.definition import Settings
from recur.model.event import EventKind, Level
from recur.model.run import Reason, Run, RunState
from recur.model.runner import Runner
from recur.rules.overlap import lock_of
from recur.store import one_offs, runs
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.units import format_duration, plural
from recur.wording import program

LONGEST_LINE = 100
"""With this many waiting for one lock, further one-offs are set aside until the line shortens."""


def admit(
    work: UnitOfWork, runner: Runner, queues: Sequence[str], settings: Settings, places: int, lock: str | None
) -> tuple[bool, bool]:
    """Returns whether more should be let in at once, and whether another runner's locks left some."""
    db, now = work.db, work.now
    has_more = is_contended = False
    for queue in queues:
        crowded = one_offs.locks_set_aside(db, queue)
        is_any_due = one_offs.first_due(db, queue, now) is not None
        if (crowded or is_any_due) and holds.holds_one_offs(work):
            break
        waiting = one_offs.count_waiting(db, crowded)
        for name in (name for name in crowded if waiting[name] <= LONGEST_LINE // 2):
            if aside := one_offs.take_set_aside(db, queue, name, LONGEST_LINE // 2):
                has_more = True
                is_contended |= _let_in(work, aside, crowded=()) < len(aside)
        if not is_any_due:
            continue
        room = min(places, settings.queues.get(queue, places))
        # A runner for one lock starts no other run, so those are not in its way.
        wanted = room if lock else room - one_offs.count_awaiting_room(db, queue, runner.host, now)
        if wanted > 0 and (due := one_offs.take_due(db, queue, now, wanted, lock)):
            is_contended |= _let_in(work, due, crowded) < len(due)
            has_more |= (
                len(due) == wanted and one_offs.count_awaiting_room(db, queue, runner.host, now) < room
            )
    return has_more, is_contended


def _let_in(work: UnitOfWork, due: Sequence[Run], crowded: Collection[str]) -> int:
    """Returns how many it dealt with. Those under a `crowded` lock go behind the ones that are set aside."""
    jobs = {name: work.job_or_default(name, None) for name in {run.job for run in due}}
    starts = {name: holds.one_off_start(work, job, work.now) for name, job in jobs.items()}
    lock_names = {run.id: lock_of(run.job, jobs[run.job], None, run.args) for run in due}
    locked = work.db.try_advisory_lock(set(lock_names.values()))
    waiting = one_offs.count_waiting(work.db, locked)
    changed, expired = [], dict[str, list[Run]]()
    for run in (run for run in due if lock_names[run.id] in locked):
        job, lock = jobs[run.job], lock_names[run.id]
        if job.max_age is not None and not run.attempts and floor(work.now) - run.slot > job.max_age:
            changed.append(complete.finish_run(work, run, RunState.SKIPPED, Reason.EXPIRED))
            expired.setdefault(run.job, []).append(run)
        elif starts[run.job] > work.now:
            changed.append(replace(run, ready_at=starts[run.job], in_backlog=False))
        elif lock in crowded or waiting[lock] >= LONGEST_LINE:
            changed.append(replace(run, lock=lock, in_backlog=True))
        else:
            # It joins the line at the back, or a backlog of one-offs would keep every schedule waiting.
            changed.append(locks.enqueue(work, replace(run, ready_at=work.now, in_backlog=False), job, None))
    runs.save(work.db, changed)
    for name, late in expired.items():
        _report_expired(work, name, late)
    work.flush()
    return len(changed)


def _report_expired(work: UnitOfWork, name: str, late: Sequence[Run]) -> None:
    job = work.job(name)
    why = f"later than max_age ({format_duration(job.max_age or 0)})"
    for run in late:
        work.emit_for(run, EventKind.RUN_SKIPPED, f"of {name} skipped: it is {why}", Level.WARNING, job=name)
    ids = " ".join(str(run.id) for run in late)
    body = f"{plural(len(late), 'one-off')} would have started {why}."
    body += f"\n\nTo run anyway: {program()} requeue {ids}"
    notices.send_alert(work, job, AlertKind.MISSED, None, late[0].id, f"{name} missed a one-off", body)
