"""A runner's sync: what is logged of it, and the child process that does it on SIGHUP."""

import os
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache

from recur.config.targets import VARIABLE
from recur.errors import RecurError
from recur.model.declared import Keys
from recur.ops.files import RunnerSync, sync_for_runner
from recur.process.environment import read_env_file_if_possible
from recur.rules import merge
from recur.runner.log import WriteLog, write_to_parent
from recur.runner.sessions import open_session
from recur.store import mentions, runners
from recur.store.database import Database

_MOST_NAMES_LISTED = 10


def log_sync(result: RunnerSync, path: str, write: WriteLog) -> None:
    if result.refusal:
        write("sync.refused", f"{path} was NOT synced; running the schedules that are stored", "error")
        for line in str(result.refusal).splitlines():
            write("sync.refused", line, "error")
        return
    for warning in result.warnings:
        write("sync.warning", " ".join(warning.split("\n ")), "warning")
    entries = result.plan.entries if result.plan else []
    for entry in entries:
        discarded = [f"{entry.discarded.words('owed slot')} discarded"] if entry.discarded.size else []
        for note in (*discarded, *entry.notes):
            write("sync.warning", f"{entry.schedule.name}: {note}", "warning")
    actions = Counter(entry.action for entry in entries)
    summary = ", ".join(f"{count:,} {action}" for action, count in actions.items())
    write("sync.done", f"synced {path}: {summary or 'nothing changed'}", "info")


def missing_variables(jobs: Iterable[tuple[Keys, Keys]], environ: Mapping[str, str]) -> list[str]:
    """The variables in `notify` and `ping` URLs that have no value.

    Each job comes as its shared keys, and those that a schedule overrides.
    """
    read_env_file, missing = cache(read_env_file_if_possible), set()
    for shared, overrides in jobs:
        job = merge.job_keys(shared, overrides, {}) if overrides else shared
        urls = [url for url in (*job.get("notify", ()), job.get("ping")) if isinstance(url, str)]
        for name in VARIABLE.findall(" ".join(urls)):
            files = [
                read_env_file(os.path.join(job.get("cwd", ""), path)) for path in job.get("env_file", ())
            ]
            layers = [job.get("env", {}), *reversed(files), environ]
            if not next((layer[name] for layer in layers if name in layer), None):
                missing.add(name)
    return sorted(missing)


def warn_of_missing_variables(db: Database, write: WriteLog) -> None:
    if names := missing_variables(mentions.of_variables(db), dict(os.environ)):
        listed, unlisted = names[:_MOST_NAMES_LISTED], names[_MOST_NAMES_LISTED:]
        subject = ", ".join(listed) + (f" and {len(unlisted):,} more" if unlisted else "")
        fix = "set each in its job's `env_file`, or in the unit"
        write("alerts.unset", f"alerts and pings can't be sent without {subject}; {fix}", "warning")


def main(path: str, runner_id: str) -> None:
    try:
        session = open_session(None)
        result = sync_for_runner(session, path)
        log_sync(result, path, write_to_parent)
        warn_of_missing_variables(session.db, write_to_parent)
        with session.db.writing(alone=False):
            runners.set_fingerprint(session.db, runner_id, result.fingerprint)
    except RecurError as error:
        log_sync(RunnerSync("", refusal=error), path, write_to_parent)


if __name__ == "__main__":
    main(*sys.argv[1:])
