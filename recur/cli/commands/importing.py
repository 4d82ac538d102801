"""The command that turns other schedulers' files into a schedules file."""

import os
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Annotated

import typer

from recur.cli.entry import account_name
from recur.cli.options import choice
from recur.cli.terminal import warn
from recur.config.importers.crons import Dialect
from recur.config.importers.crontab import MAX_CRONTAB_BYTES, Crontab, Host, crontabs_in, import_crontabs
from recur.config.importers.crontab_lines import SENDMAIL
from recur.config.importers.systemd import import_systemd
from recur.config.importers.writing import Imported
from recur.config.starter import host_zone
from recur.errors import Diagnostic, Invalid, Refused
from recur.render.output import Relay
from recur.structs import replace


def command(
    source: Annotated[
        str,
        typer.Argument(
            metavar="crontab|systemd", parser=choice(["crontab", "systemd"]), help="What to read."
        ),
    ],
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH", help="Files, folders or timers' names; - is standard input."),
    ] = None,
    system: Annotated[
        bool, typer.Option("--system", help="They have a user column, as /etc/crontab and /etc/cron.d do.")
    ] = False,
    dialect: Annotated[
        str | None,
        typer.Option(metavar="|".join(Dialect), parser=choice(list(Dialect)), help="The cron that ran them."),
    ] = None,
) -> None:
    """Print a schedules file that means what crontabs or systemd timers mean.

    Whatever can't be carried over is reported by line, on standard error. Exits 1 if nothing could be.

    Examples:
      crontab -l | recur import crontab > schedules.yaml
      recur import crontab --dialect debian --system /etc/crontab /etc/cron.d
      recur import systemd backup.timer
      recur import systemd /etc/systemd/system
    """
    if source == "crontab":
        imported = _from_crontabs(paths or ["-"], system, Dialect(dialect) if dialect else None)
    elif system or dialect:
        raise Invalid("--system and --dialect are for crontabs", "leave them out")
    elif not paths:
        raise Invalid("no timer was given", "name one, or a folder such as /etc/systemd/system")
    else:
        imported = import_systemd(paths, zone=host_zone(), home=os.path.expanduser("~"), now=time.time())
    with Relay(sys.stdout) as relay:
        relay.write(imported.yaml.encode())
    for problem in imported.problems:
        warn(str(problem))
    if not imported.schedules:
        raise Refused("nothing was imported")


def _from_crontabs(given: Sequence[str], system: bool, dialect: Dialect | None) -> Imported:
    paths: list[str] = []
    problems: list[Diagnostic] = []
    for path in given:
        files, left_out = crontabs_in(path, dialect) if os.path.isdir(path) else ([path], [])
        paths += files
        problems += left_out
    host = Host(
        zone=host_zone(),
        user=account_name(),
        home=os.path.expanduser("~"),
        has_sendmail=os.path.exists(SENDMAIL),
    )
    if dialect in (Dialect.DEBIAN, Dialect.CRONIE) and not host.has_sendmail:
        cause = "there is no such program, so output is not mailed to a crontab's owner"
        problems.append(Diagnostic(SENDMAIL, 0, cause, "to hear of failures, set `notify`"))
    each_once = {os.path.abspath(path): path for path in paths}.values()
    imported = import_crontabs([_read(path) for path in each_once], host, system=system, dialect=dialect)
    return replace(imported, problems=problems + imported.problems)


def _read(path: str) -> Crontab:
    if path == "-" and sys.stdin.isatty():
        raise Invalid("no crontab was given", "name a file, or run: crontab -l | recur import crontab")
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
        return Crontab(path, file.read(MAX_CRONTAB_BYTES + 1))
