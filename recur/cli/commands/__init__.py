"""Every command. Each is a Typer function, whose docstring is its help and ends with examples.

A module is imported only when one of its commands is run.
"""

from collections.abc import Mapping

from msgspec import Struct


class Command(Struct, frozen=True):
    function: str  # module:name, within this package
    summary: str


SECTIONS: Mapping[str, Mapping[str, Command]] = {
    "Set up": {
        "init": Command("setup:init", "Write a starter file"),
        "validate": Command("setup:validate", "Check the file"),
        "sync": Command("sync:sync", "Merge the file into the state"),
        "run": Command("run:command", "Run the schedules"),
        "unit": Command("unit:command", "Print or install the systemd units"),
        "token": Command("tokens:command", "Create, list or revoke tokens for HTTP"),
        "import": Command("importing:command", "Turn crontabs or timers into a schedules file"),
        "schema": Command("setup:schema", "Print the file's JSON Schema"),
        "doctor": Command("maintenance:doctor", "Check the state and its surroundings"),
        "backup": Command("maintenance:backup", "Copy the state to a file, safely"),
        "copy-state": Command("maintenance:copy_state", "Move the state between SQLite and PostgreSQL"),
    },
    "Look": {
        "status": Command("status:status", "Runners and schedules, trouble first"),
        "show": Command("status:show", "One schedule or one run, in full"),
        "next": Command("upcoming:next_", "The slots to come"),
        "history": Command("history:history", "Runs, newest first"),
        "logs": Command("history:logs", "A run's output"),
        "events": Command("history:events", "What happened, and who did it"),
        "why": Command("accounting:why", "What became of a slot"),
        "gaps": Command("accounting:gaps", "Slots that no successful run stands for"),
        "runners": Command("status:runners", "List the runners, or release a silent one"),
        "metrics": Command("monitoring:metrics", "Print Prometheus metrics"),
        "dashboard": Command("monitoring:dashboard", "Serve the web page and the HTTP API"),
    },
    "Act": {
        "trigger": Command("runs:trigger", "Run a schedule or a job now"),
        "requeue": Command("runs:requeue", "Run a failed, cancelled or skipped run again"),
        "backfill": Command("runs:backfill", "Run past slots that were not run"),
        "reschedule": Command("schedules:reschedule", "Change when a schedule fires"),
        "reevaluate": Command("schedules:reevaluate", "Work out a schedule's next run afresh"),
        "pause": Command("schedules:pause", "Stop schedules from starting runs"),
        "resume": Command("schedules:resume", "Release a pause or a halt"),
        "skip": Command("schedules:skip", "Discard the next slots"),
        "cancel": Command("runs:cancel", "Cancel a run, or end a schedule's series"),
        "dismiss": Command("monitoring:dismiss", "Clear a failed hook, or a failed run with no schedule"),
        "restart": Command("schedules:restart", "Begin a new series of an ended schedule"),
        "add": Command("schedules:add", "Add a schedule outside the file"),
        "remove": Command("schedules:remove", "Remove a schedule that `add` made"),
        "notify-test": Command("monitoring:notify_test", "Send a test alert"),
    },
}
COMMANDS = {name: command for section in SECTIONS.values() for name, command in section.items()}
