"""recur unit"""

import os
import sys
from typing import Annotated

import typer

from recur.cli import schedules_file, state
from recur.cli.account import account_name
from recur.cli.options import Queues
from recur.cli.terminal import print_lines, warn
from recur.cli.views.unit import unit_lines
from recur.config.load import load
from recur.errors import InvalidFile
from recur.process.environment import inherited_environment
from recur.runner.sync import missing_variables
from recur.store.location import is_url


def command(
    user: Annotated[bool, typer.Option("--user", help="For your own systemd, not the system's.")] = False,
    queue: Queues = None,
) -> None:
    """Print a systemd unit that runs this file on this state, with today's PATH.

    Examples:
      recur unit | sudo tee /etc/systemd/system/recur.service
      recur unit --user > ~/.config/systemd/user/recur.service
    """
    location = state.location()
    path = schedules_file.find_alone()
    if not os.path.exists(path):
        warn(f"{path} does not exist")
    public_location = inherited_environment()["RECUR_DB"]
    has_password = is_url(location) and (public_location != location or "PGPASSWORD" in os.environ)
    runner = [schedules_file.absolute(sys.argv[0]), "run", "--db", public_location, "--file", path]
    runner += ["--on-stop", "leave", *(word for name in queue or () for word in ("--queue", name))]

    folders = filter(os.path.isabs, os.get_exec_path())
    variables = {"PATH": os.pathsep.join(dict.fromkeys(folders))}
    # Commands and the runner must agree on this host's name, and on where its spool is.
    shared = ["RECUR_HOST", *(["RECUR_SPOOL", "XDG_STATE_HOME"] if is_url(location) else [])]
    variables |= {name: os.environ[name] for name in shared if name in os.environ}
    print_lines(
        unit_lines(
            runner,
            variables,
            is_system=not user,
            user=None if user or os.geteuid() == 0 else account_name(),
            secrets=[*(["PGPASSWORD"] if has_password else []), *_needed_by_targets(path)],
        )
    )


def _needed_by_targets(path: str) -> list[str]:
    """The variables of `notify` and `ping` that no job's `env` or `env_file` gives."""
    try:
        config = load(path)
    except InvalidFile:
        return []
    laid_over = [(config.jobs[one.job], one.job_keys) for one in config.schedules.values()]
    used = {one.job for one in config.schedules.values()}
    return missing_variables(
        [*laid_over, *((keys, {}) for name, keys in config.jobs.items() if name not in used)], {}
    )
