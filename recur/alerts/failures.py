"""Failed hooks, and failed runs with no schedule. Each is told once, and is trouble until a success."""

from recur.alerts import notices
from recur.masking import without_values
from recur.model.alert import AlertKind
from recur.model.event import EventKind, Level
from recur.model.job import HookName
from recur.model.outcome import Output
from recur.model.run import Attempt, Run, RunState
from recur.model.trouble import Failure
from recur.store import trouble
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace
from recur.units import plural
from recur.wording import ending, last_line, program


def report_unscheduled_end(work: UnitOfWork, run: Run, attempt: Attempt, output: Output) -> None:
    if run.state is RunState.SUCCEEDED:
        report_success(work, run, None)
    elif run.state is RunState.FAILED:
        job = work.next_job_of(run)
        tail = notices.tail_of(output, job)
        if _record_failure(work, run, None, ending(attempt), tail):
            notices.send_failure(work, job, run, attempt, tail)


def report_failed_hook(work: UnitOfWork, run: Run, hook: HookName, how: str, output: Output) -> None:
    job = work.next_job_of(run)
    message, tail = f"the {hook} hook of run {run.id} failed ({how})", notices.tail_of(output, job)
    work.emit(
        EventKind.HOOK_FAILED, message, run.schedule, run.id, Level.WARNING, run.job, hook=hook, output=tail
    )
    if job.hook(hook) and _record_failure(work, run, hook, how, tail):
        body = f"The {hook} hook of run {run.id} failed ({without_values(how, job.env)})."
        body += f"\n\nIts output ended:\n{tail}" if tail else ""
        body += f"\n\nIt is trouble until it next succeeds, or until: {program()} dismiss {run.name}"
        notices.send_alert(
            work, job, AlertKind.HOOK, run.schedule, run.id, f"{_subject(run, hook)} failed", body
        )


def report_success(work: UnitOfWork, run: Run, hook: HookName | None) -> None:
    """Of a hook or, with none, of a run that has no schedule."""
    if failure := trouble.failure_before(work.db, run, hook):
        trouble.FAILURES.delete(work.db, [failure])
        what = f"The {hook} hook of run {run.id}" if hook else f"Run {run.id}"
        title = f"{_subject(run, hook)} recovered"
        body = f"{what} succeeded, after {plural(failure.in_a_row, 'failure')}."
        notices.send_alert(
            work, work.next_job_of(run), AlertKind.RECOVERED, run.schedule, run.id, title, body
        )


def _record_failure(work: UnitOfWork, run: Run, hook: HookName | None, how: str, tail: str) -> bool:
    """Returns whether it is the first since a success."""
    failure = Failure(
        run=run.id,
        schedule=run.schedule,
        job=run.job,
        lock=None if hook else run.lock,
        hook=hook,
        ending=how,
        last_line=last_line(tail),
    )
    if earlier := trouble.failure_before(work.db, run, hook):
        trouble.FAILURES.delete(work.db, [earlier])
        failure = replace(failure, in_a_row=earlier.in_a_row + 1)
    trouble.FAILURES.add(work.db, [failure])
    return earlier is None


def _subject(run: Run, hook: HookName | None) -> str:
    return f"{run.name}'s {hook} hook" if hook else run.name
