"""A runner's sync: what is logged of it, and the child process that does it on SIGHUP."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

from recur.actions.sync import RunnerSync, sync_for_runner
from recur.config.targets import VARIABLE
from recur.errors import RecurError
from recur.model.event import Level
from recur.model.job import Job
from recur.process.environment import read_env_file_if_possible
from recur.render.plan import jobs_summary
from recur.render.replies import note_text, warnings_of_sync
from recur.runner.log import WriteLog, write_to_parent
from recur.session import open_session
from recur.store import jobs, runners, schedules
from recur.store.database import Database
from recur.store.unit_of_work import Snapshot
from recur.wording import some_of

_MOST_NAMES_LISTED = 10


def log_sync(result: RunnerSync, path: str, write: WriteLog) -> None:
    if result.refusal:
        write("sync.refused", f"{path} was NOT synced; running the schedules that are stored", Level.ERROR)
        for line in str(result.refusal).splitlines():
            write("sync.refused", line, Level.ERROR)
        return
    for warning in warnings_of_sync(result.warnings):
        write("sync.warning", " ".join(warning.split("\n ")), Level.WARNING)
    revisions = result.plan.revisions if result.plan else []
    for revision in revisions:
        discarded = [f"{revision.discarded.words('owed slot')} discarded"] if revision.discarded.size else []
        for note in (*discarded, *map(note_text, revision.notes)):
            write("sync.warning", f"{revision.schedule.name}: {note}", Level.WARNING)
    actions = Counter(revision.action for revision in revisions)
    summary = ", ".join(f"{count:,} {action}" for action, count in actions.items())
    of_jobs = jobs_summary(result.plan) if result.plan else ""
    summary = "; ".join(filter(None, (summary, of_jobs)))
    write("sync.done", f"synced {path}: {summary or 'nothing changed'}", Level.INFO)


def missing_variables(checked: Iterable[Job], environ: Mapping[str, str]) -> list[str]:
    """The variables in `notify` and `ping` URLs that have no value."""
    read_env_file, missing = cache(read_env_file_if_possible), set()
    for job in checked:
        for name in VARIABLE.findall(" ".join(job.urls)):
            files = [read_env_file(os.path.join(job.cwd, path)) for path in job.env_file]
            layers = [job.env, *reversed(files), environ]
            if not next((layer[name] for layer in layers if name in layer), None):
                missing.add(name)
    return sorted(missing)


def warn_of_missing_variables(db: Database, write: WriteLog) -> None:
    if names := missing_variables(_jobs_with_variables(db), os.environ):
        subject = some_of(names, _MOST_NAMES_LISTED)
        fix = "set each in its job's `env_file`, or in the unit"
        write("alerts.unset", f"alerts and pings can't be sent without {subject}; {fix}", Level.WARNING)


def _jobs_with_variables(db: Database) -> Iterator[Job]:
    """Each as its schedules run it, or as it is if it has none."""
    snapshot = Snapshot(db, db.now())
    scheduled = snapshot.remember(schedules.with_variables(db))
    yield from (snapshot.job_or_default(schedule.job, schedule) for schedule in scheduled)
    used = {schedule.job for schedule in scheduled}
    yield from (job for name, job in jobs.with_variables(db).items() if job and name not in used)


def main(path: str, runner_id: str) -> None:
    try:
        session = open_session(None)
        result = sync_for_runner(session, path)
        log_sync(result, path, write_to_parent)
        warn_of_missing_variables(session.db, write_to_parent)
        with session.db.writing(exclusive=False):
            runners.set_fingerprint(session.db, runner_id, result.fingerprint)
    except RecurError as error:
        log_sync(RunnerSync(fingerprint=None, refusal=error), path, write_to_parent)


if __name__ == "__main__":
    main(*sys.argv[1:])
