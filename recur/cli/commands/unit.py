"""recur unit: print or install the systemd units."""

import os
import pwd
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated

import typer

from recur.cli import schedules_file
from recur.cli.dashboard_flags import (
    DEFAULT_HOST,
    DEFAULT_PORT,
    Host,
    Port,
    PublicUrl,
    ReadOnly,
    as_flags,
    require_web_extra,
)
from recur.cli.entry import account_name
from recur.cli.options import Queues
from recur.cli.terminal import say, warn
from recur.config.load import load
from recur.config.sources import from_here
from recur.errors import Invalid, InvalidFile, Refused
from recur.process.environment import inherited_environment
from recur.queries.location import is_url, locate, locate_as_owner
from recur.render.unit import Service, single_unit, unit_files
from recur.runner.sync import missing_variables
from recur.structs import replace

_POSTGRES_SECRETS = ("PGPASSWORD", "PGSSLPASSWORD")


def command(
    install: Annotated[
        bool, typer.Option("--install", help="Write the units that `limits` need, and reload systemd.")
    ] = False,
    user: Annotated[bool, typer.Option("--user", help="For your own systemd, not the system's.")] = False,
    account: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run as this user. The default is the state's owner.")
    ] = None,
    queue: Queues = None,
    dashboard: Annotated[
        bool, typer.Option("--dashboard", help="The dashboard's unit instead, with the next four flags.")
    ] = False,
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    read_only: ReadOnly = False,
    public_url: PublicUrl = None,
) -> None:
    """Print or install systemd units that run this file on this state, with today's PATH.

    The dashboard's service prints no link. People sign in with a token from `recur token create`.

    Examples:
      recur unit --install --user
      recur unit --install --db /var/lib/recur/state.db --account recur
      recur unit > recur.service
      recur unit --install --dashboard --public-url https://example.org/recur
    """
    flags = as_flags(host, port, public_url, read_only=read_only)
    if flags and not dashboard:
        raise Invalid(f"{flags[0]} is for the dashboard's unit", "add --dashboard")
    if dashboard:
        require_web_extra()
        if queue:
            raise Invalid("the dashboard serves no queue", "leave out --queue")
    if account:
        _check_account(account, is_system=not user)
    describe = partial(_describe, queue or [], flags if dashboard else None, is_system=not user)
    if install and os.geteuid() == 0:  # root reads the file as the state's owner, which can't be undone
        with ProcessPoolExecutor(1, get_context("fork")) as owner:
            service = owner.submit(describe).result()
    else:
        service = describe()
    service = replace(service, user=account or service.user)
    if install:
        _install(service)
    else:
        print(*single_unit(service), sep="\n")


def _check_account(account: str, *, is_system: bool) -> None:
    if not is_system:
        raise Invalid("a user unit runs as you", "leave out --account or --user")
    if not os.environ.get("RECUR_DB"):
        raise Invalid(f"the default state is yours, not that of {account}", "name the state with --db")
    try:
        uid = pwd.getpwnam(account).pw_uid
    except KeyError:
        raise Invalid(f"there is no user {account!r}", "create it with `useradd --system`") from None
    if os.path.exists(state := locate()) and os.stat(state).st_uid != uid:
        raise Refused(
            f"the state at {state} does not belong to {account}", "chown it, or leave out --account"
        )


def _describe(queues: list[str], dashboard_flags: list[str] | None, *, is_system: bool) -> Service:
    location = locate_as_owner()
    path = schedules_file.find_alone()
    if not os.path.exists(path):
        warn(f"{path} does not exist")
    public_location = inherited_environment()["RECUR_DB"]
    program, places = from_here(sys.argv[0]), ["--db", public_location, "--file", path]
    folders = filter(os.path.isabs, os.get_exec_path())
    variables = {"PATH": os.pathsep.join(dict.fromkeys(folders))}
    # Commands and the runner must agree on this host's name, on its spool, and on how to reach the state.
    shared, secrets = ["RECUR_HOST"], []
    if is_url(location):
        postgres = sorted(name for name in os.environ if name.startswith("PG"))
        shared += [
            "RECUR_SPOOL",
            "XDG_STATE_HOME",
            *(name for name in postgres if name not in _POSTGRES_SECRETS),
        ]
        in_url = ["PGPASSWORD"] if public_location != location else []
        secrets = [name for name in _POSTGRES_SECRETS if name in (*postgres, *in_url)]
    serves = [word for name in queues for word in ("--queue", name)]
    if dashboard_flags is None:
        dashboard, secrets = [], [*secrets, *_needed_by_targets(path)]
    else:
        dashboard = [program, "dashboard", "--db", public_location, "--no-link", *dashboard_flags]
    return Service(
        run=[program, "run", *places, "--on-stop", "leave", *serves],
        check=[program, "sync", "--dry-run", *places],
        keeper=[sys.executable, "-P", "-m", "recur.runner.keeper"],
        dashboard=dashboard,
        variables=variables | {name: os.environ[name] for name in shared if name in os.environ},
        secrets=secrets,
        is_system=is_system,
        user=account_name() if is_system and os.geteuid() != 0 else None,
    )


def _needed_by_targets(path: str) -> list[str]:
    """The variables of `notify` and `ping` that no job's `env` or `env_file` gives."""
    try:
        return missing_variables(load(path).jobs_as_run().values(), {})
    except InvalidFile:
        return []


def _install(service: Service) -> None:
    if service.is_system and os.geteuid() != 0:
        raise Refused("only root can install a system unit", "use sudo, or add --user")
    config_home = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    folder = Path("/etc/systemd/system") if service.is_system else config_home / "systemd/user"
    systemctl = ["systemctl"] if service.is_system else ["systemctl", "--user"]
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in unit_files(service).items():
        _write_unit(folder / name, os.fsencode(text))
    _reload(systemctl)
    if service.secrets:
        secrets_file = (Path("/etc") if service.is_system else config_home) / "recur/recur.env"
        say(f"Set {', '.join(service.secrets)} in {secrets_file}, and let nobody else read it.")
    prefix = " ".join(systemctl)
    say(f"Start it with `{prefix} enable {service.name} && {prefix} restart {service.name}`.")
    if not service.is_system:
        say("`loginctl enable-linger` keeps it running while you are logged out.")


def _write_unit(path: Path, text: bytes) -> None:
    """A unit that differs is kept, since it may have been edited."""
    kept = ""
    if path.exists() and path.read_bytes() != text:
        kept = f"; the one before is now {path.rename(f'{path}.old').name}"
    path.write_bytes(text)
    say(f"Wrote {path}{kept}.")


def _reload(systemctl: list[str]) -> None:
    command = [*systemctl, "daemon-reload"]
    try:
        subprocess.run(command, check=True, capture_output=True, text=True)
    except (OSError, subprocess.CalledProcessError) as error:
        cause = error.strerror if isinstance(error, OSError) else error.stderr.strip()
        fix = f"run `{' '.join(command)}` where systemd is running"
        raise Refused(f"the units are written, but systemd was not reloaded: {cause}", fix) from None
