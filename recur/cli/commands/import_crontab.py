"""recur import crontab"""

import os
import sys
from contextlib import nullcontext
from typing import Annotated, Literal

import typer

from recur.cli.account import account_name
from recur.cli.job_output import Relay
from recur.cli.terminal import warn
from recur.config.crontab import import_crontab
from recur.config.crontab.convert import MAX_CRONTAB_BYTES
from recur.config.starter import host_zone
from recur.errors import Invalid


def command(
    source: Annotated[Literal["crontab"], typer.Argument(metavar="crontab", help="The format to read.")],
    path: Annotated[str, typer.Argument(metavar="FILE", help="The crontab; - is standard input.")] = "-",
    system: Annotated[
        bool, typer.Option("--system", help="It has a user column, as /etc/crontab and /etc/cron.d do.")
    ] = False,
) -> None:
    """Print a schedules file that means what a crontab means.

    Whatever can't be carried over is reported by line, on standard error.

    Examples:
      crontab -l | recur import crontab > schedules.yaml
      recur import crontab /etc/cron.d/certbot --system
    """
    if path == "-" and sys.stdin.isatty():
        raise Invalid("no crontab was given", "name a file, or run: crontab -l | recur import crontab")
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        data = file.read(MAX_CRONTAB_BYTES + 1)
    imported = import_crontab(
        data,
        name=source if path == "-" else path,
        system=system,
        zone=host_zone(),
        home=os.path.expanduser("~"),
        user=account_name(),
    )
    with Relay(sys.stdout) as relay:
        relay.write(imported.yaml.encode())
    for problem in imported.problems:
        warn(str(problem))
