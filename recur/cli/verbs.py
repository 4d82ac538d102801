"""Every verb. A verb's module is imported only when it is run."""

SECTIONS = {
    "Set up": {
        "init": "Write a starter file",
        "validate": "Check the file",
        "sync": "Merge the file into the state",
        "run": "Run the schedules",
        "unit": "Print a systemd unit",
        "import": "Turn a crontab into a schedules file",
        "schema": "Print the file's JSON Schema",
        "doctor": "Check the state and its surroundings",
        "backup": "Copy the state to a file, safely",
        "copy-state": "Move the state between SQLite and PostgreSQL",
    },
    "Look": {
        "status": "Runners and schedules, trouble first",
        "show": "One schedule or one run, in full",
        "next": "The slots to come",
        "history": "Runs, newest first",
        "logs": "A run's output",
        "events": "What happened, and who did it",
        "why": "What became of a slot",
        "gaps": "Slots that no successful run stands for",
        "runners": "List the runners, or release a silent one",
        "metrics": "Print Prometheus metrics",
        "dashboard": "Serve the web page",
    },
    "Act": {
        "trigger": "Run a schedule or a job now",
        "requeue": "Run a failed, cancelled or skipped run again",
        "backfill": "Run past slots that were not run",
        "reschedule": "Change when a schedule fires",
        "reevaluate": "Work out a schedule's next run afresh",
        "pause": "Stop schedules from starting runs",
        "resume": "Release a pause or a halt",
        "skip": "Discard the next slots",
        "cancel": "Cancel a run, or end a schedule's series",
        "restart": "Begin a new series of an ended schedule",
        "add": "Add a schedule outside the file",
        "remove": "Remove a schedule that `add` made",
        "notify-test": "Send a test alert",
    },
}

VERBS = {verb: summary for section in SECTIONS.values() for verb, summary in section.items()}


def module_of(verb: str) -> str:
    return "recur.cli.commands." + ("import_crontab" if verb == "import" else verb.replace("-", "_"))
