"""Schemathesis against a server of its own, on loopback. Too slow for the suite.

scripts/fuzz-http [--postgres] [options of `schemathesis run`, such as --seed 1 --max-examples 200]
"""

import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from tests.support import postgres
from tests.support.command import Recur
from tests.web.serving import start_dashboard

FILE = """
    calendars:
      closed: {weekdays: [sun]}
    jobs:
      report: {command: "true"}
    schedules:
      backup: {every: day, at: "02:00", timezone: Europe/Rome, command: "exit 1", labels: {team: ops}}
"""
# Left to chance, nearly every request would name nothing that exists, and stop there.
SETTINGS = """
    [dictionaries.names]
    values = ["backup", "report", "tenant"]
    [dictionaries.ids]
    values = [1, 2, 3]
    [parameters]
    "path.name" = { dictionary = "names", probability = 0.8 }
    "path.run_id" = { dictionary = "ids", probability = 0.8 }
    "body.job" = { dictionary = "names", probability = 0.8 }
    "body.names[*]" = { dictionary = "names", probability = 0.8 }
"""
# The document gives a value's type. Whether text is a time, or a cron expression, only recur can tell.
CHECKS = ["--checks", "all", "--exclude-checks", "positive_data_acceptance,use_after_free"]


def main(arguments):
    with ExitStack() as stack:
        folder, location = stack.enter_context(TemporaryDirectory()), None
        if "--postgres" in arguments:
            arguments.remove("--postgres")
            stack.callback((server := postgres.Server()).close)
            location = server.new_database()
        recur = stack.enter_context(Recur(folder, location))
        recur.sync(FILE)
        recur("trigger", "backup", "--wait", status=1)
        recur("add", "tenant", "--job", "report", "--every", "hour")
        (recur.folder / "schemathesis.toml").write_text(SETTINGS)
        header = f"Authorization: Bearer {recur.json('token', 'create', 'fuzz')['token']}"
        process, link = start_dashboard(recur, "--no-link")
        program = os.path.join(os.path.dirname(sys.executable), "schemathesis")
        command = [program, "run", f"{link.geturl()}api/v1/openapi.json", "--header", header, *CHECKS]
        done = subprocess.run([*command, *arguments], cwd=folder)
        print(process.log.read_text())
        return done.returncode


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it too clears up
    sys.exit(main(sys.argv[1:]))
