"""The systemd units: one for the runner, one that holds its jobs, and one for the dashboard.

Jobs have a unit of their own because systemd can't restart a unit whose cgroup is still in use by its
children, and stops nothing at a shutdown that a unit has left behind.
"""

import os
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from recur.process.cgroup import JOBS_UNIT, VARIABLE

RUNNER_UNIT = "recur.service"
DASHBOARD_UNIT = "recur-dashboard.service"

# Units stop in the reverse of this order. One that the machine lacks is ignored.
_NEEDED_BY_JOBS = (
    "network-online.target time-sync.target remote-fs.target nss-user-lookup.target",
    "postgresql.service mysql.service mariadb.service redis.service redis-server.service docker.service",
)


class Service(Struct, frozen=True, kw_only=True):
    run: Sequence[str]  # the runner's command
    check: Sequence[str]  # a command that fails if the file would be refused
    keeper: Sequence[str]  # the command of the jobs' unit
    dashboard: Sequence[str] = ()  # its command, if its unit is wanted in place of the other two
    variables: Mapping[str, str]
    secrets: Sequence[str]  # the variables whose values are to be kept out of the unit
    is_system: bool
    user: str | None

    @property
    def name(self) -> str:
        return (DASHBOARD_UNIT if self.dashboard else RUNNER_UNIT).removesuffix(".service")


def single_unit(service: Service) -> Iterator[str]:
    """The dashboard's unit; or the runner's alone, under which jobs have no cgroups."""
    if service.is_system:
        yield f"# Save as /etc/systemd/system/{service.name}.service, then:"
        yield f"#   systemctl daemon-reload && systemctl enable --now {service.name}"
    else:
        yield f"# Save as ~/.config/systemd/user/{service.name}.service, then:"
        yield f"#   systemctl --user daemon-reload && systemctl --user enable --now {service.name}"
        yield "#   loginctl enable-linger    (so that it runs while you are logged out)"
    if service.dashboard:
        yield from ("", *_dashboard_unit(service))
        return
    yield "# For `limits`, and to stop jobs in order at a shutdown, use `recur unit --install` instead."
    yield ""
    yield from _runner_unit(service, has_jobs_unit=False)


def unit_files(service: Service) -> dict[str, str]:
    """The text of each unit, by name."""
    header = "# Written by `recur unit --install`. Make your changes with `systemctl edit`."
    if service.dashboard:
        units = {DASHBOARD_UNIT: _dashboard_unit(service)}
    else:
        units = {JOBS_UNIT: _jobs_unit(service), RUNNER_UNIT: _runner_unit(service, has_jobs_unit=True)}
    return {name: "\n".join([header, "", *lines, ""]) for name, lines in units.items()}


def _runner_unit(service: Service, *, has_jobs_unit: bool) -> Iterator[str]:
    variables = dict(service.variables)
    yield from _unit_section(service, "recur scheduler")
    if has_jobs_unit:
        yield from (f"Requires={JOBS_UNIT}", f"After={JOBS_UNIT}")
        variables[VARIABLE] = f"../{JOBS_UNIT}"
    yield from _service_section(service, service.run)
    yield "ExecReload=/bin/sh -c 'kill -HUP $MAINPID'"
    yield f"ExecReload={_command_line(service.check)}"
    yield from _environment(service, variables)
    yield from ("WatchdogSec=60", "# Jobs outlive a restart of the runner.", "KillMode=process")
    yield from _install_section(service)


def _dashboard_unit(service: Service) -> Iterator[str]:
    yield from _unit_section(service, "recur dashboard and HTTP API")
    yield from _service_section(service, service.dashboard, kind="exec")
    yield from _environment(service, service.variables)
    yield from _install_section(service)


def _environment(service: Service, variables: Mapping[str, str]) -> Iterator[str]:
    yield from (f"Environment={_quoted(f'{name}={value}')}" for name, value in variables.items())
    if service.secrets:
        yield "# Set these in the file below, and let nobody else read it:"
        yield from (f"#   {name}=..." for name in service.secrets)
        yield f"EnvironmentFile=-{'/etc' if service.is_system else '%E'}/recur/recur.env"


def _install_section(service: Service) -> Iterator[str]:
    yield from ("", "[Install]", f"WantedBy={'multi-user' if service.is_system else 'default'}.target")


def _jobs_unit(service: Service) -> Iterator[str]:
    yield from _unit_section(service, "recur jobs")
    yield from _service_section(service, service.keeper)
    yield from ("Delegate=cpu memory pids", f"Environment={VARIABLE}=.")
    yield from (
        "# The main process stops each job, and asks for the time that its grace takes.",
        "KillMode=mixed",
    )


def _unit_section(service: Service, description: str) -> Iterator[str]:
    yield from ("[Unit]", f"Description={description}", "StartLimitIntervalSec=0")
    if service.is_system:
        yield "Wants=network-online.target"
        yield from (f"After={units}" for units in _NEEDED_BY_JOBS)


def _service_section(service: Service, command: Sequence[str], kind: str = "notify") -> Iterator[str]:
    yield from ("", "[Service]", f"Type={kind}")
    if service.user:
        yield f"User={service.user}"
    yield from (f"ExecStart={_command_line(command)}", "Restart=always", "RestartSec=2")
    if not service.dashboard:
        yield from ("# One job's running out of memory stops no other.", "OOMPolicy=continue")
        yield from (
            "# A start that is cut short, on a busy machine, only begins again.",
            "TimeoutStartSec=15min",
        )


def _command_line(command: Sequence[str]) -> str:
    if any(sign in command[0] for sign in "$\"'\\") or not command[0].isprintable():
        command = ["/usr/bin/env", *command]  # systemd allows these in an argument, and not in the program
    return " ".join(_quoted(word.replace("$", "$$")) for word in command)


def _quoted(word: str) -> str:
    def escaped(char: str) -> str:
        if char in '"\\':
            return "\\" + char
        return char if char.isprintable() else "".join(f"\\x{byte:02x}" for byte in os.fsencode(char))

    text = "".join(map(escaped, word)).replace("%", "%%")
    return f'"{text}"' if text != word or any(sign in word for sign in " ';") else text
