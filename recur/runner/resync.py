"""A runner's sync, at its start and on SIGHUP. The runner itself never loads the file's reader."""

import sys
from collections import Counter
from collections.abc import Callable

from recur.errors import RecurError
from recur.model.recorded import Level
from recur.ops.files import RunnerSync, sync_for_runner
from recur.runner.errand import report
from recur.runner.sessions import open_session
from recur.runner.unfilled import warn_of_unfilled
from recur.store import runners


def tell(result: RunnerSync, path: str, say: Callable[[str, str, Level], None]) -> None:
    if result.refusal:
        say("sync.refused", f"{path} was NOT synced; running the schedules that are stored", "error")
        for line in str(result.refusal).splitlines():
            say("sync.refused", line, "error")
        return
    for warning in result.warnings:
        say("sync.warning", " ".join(warning.split("\n ")), "warning")
    entries = result.plan.entries if result.plan else []
    for entry in entries:
        discarded = [f"{entry.discarded.words('owed slot')} discarded"] if entry.discarded.size else []
        for note in (*discarded, *entry.notes):
            say("sync.warning", f"{entry.schedule.name}: {note}", "warning")
    counts = ", ".join(
        f"{count:,} {action}" for action, count in Counter(entry.action for entry in entries).items()
    )
    say("sync.done", f"synced {path}: {counts or 'nothing changed'}", "info")


def main(path: str, runner: str) -> None:
    try:
        session = open_session(None)
        result = sync_for_runner(session, path)
        tell(result, path, report)
        warn_of_unfilled(session.db, report)
        with session.db.writing(alone=False):
            runners.set_fingerprint(session.db, runner, result.fingerprint)
    except RecurError as error:
        tell(RunnerSync("", refusal=error), path, report)


if __name__ == "__main__":
    main(*sys.argv[1:])
