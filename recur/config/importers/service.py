"""Turns a systemd service into a job's keys, or into a command that has systemd start it.

A directive that is not known here keeps the service with systemd, so none is lost.
"""

import os
import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from math import ceil

from recur.config.entries import diagnostic
from recur.config.importers.unit_commands import ExecLine, as_command, as_tests, conditions_of, exec_lines
from recur.config.importers.unit_environment import read_environment
from recur.config.importers.unit_files import (
    Directive,
    SystemdUnit,
    UnitFolders,
    Unsupported,
    read_flag,
    read_time_span,
    reading,
)
from recur.config.importers.writing import Written
from recur.config.values import (
    read_account,
    read_cores,
    read_count,
    read_duration,
    read_memory,
    read_nice,
    read_processes,
    read_umask,
)
from recur.errors import Diagnostic, Invalid
from recur.model.limits import IoPriority
from recur.units import format_duration, format_size

_CARRIED = re.compile(
    r"Exec(Condition|Start|StartPre|StartPost|Stop|StopPost)|User|Group|WorkingDirectory|Environment(File)?|"
    r"Timeout(Start|Stop)?Sec|RuntimeMaxSec|Nice|IOScheduling(Class|Priority)|UMask|Memory(Max|Limit)|CPUQuota|"
    r"TasksMax|SuccessExitStatus|Syslog\w+|TimeoutStopFailureMode|"
    r"(Condition|Assert)(?!User|Group|Environment|Credential)\w+"  # those four ask about the manager itself
)
# What makes no difference to a job under recur, as NAME=value.
_NO_EFFECT = re.compile(
    r"(Description|Documentation|DefaultDependencies|ExecReload)=.*|Type=(oneshot|simple|exec|idle)|"
    r"Standard(Output|Error)=(journal|syslog|inherit)|StandardInput=null|KillMode=control-group|"
    r"KillSignal=SIGTERM|(Private\w+|Protect\w+|NoNewPrivileges|DynamicUser|RemainAfterExit|Restart|"
    r"IgnoreSIGPIPE)=(no|false|off|0)"
)
# recur's own unit starts after these, and stops before them.
_MET_TARGETS = re.compile(
    r"(sysinit|basic|local-fs|remote-fs|network|network-online|nss-lookup|nss-user-lookup|time-set|time-sync|"
    r"shutdown)\.target"
)
_IO_PRIORITIES = {0: IoPriority.HIGH, 4: IoPriority.NORMAL, 7: IoPriority.LOW}
_EXIT_STATUSES = {
    **dict(zip(("SUCCESS", "FAILURE", "INVALIDARGUMENT", "NOTIMPLEMENTED"), range(4), strict=True)),
    **dict(zip(("NOPERMISSION", "NOTINSTALLED", "NOTCONFIGURED", "NOTRUNNING"), range(4, 8), strict=True)),
    **{name[3:]: status for name, status in vars(os).items() if name.startswith("EX_")},
}


@dataclass(kw_only=True)
class ServiceJob:
    command: str | list[str] = ""
    tests: list[str] = field(default_factory=list)  # for `only_if`, which also gets the timer's
    keys: Written = field(default_factory=dict)
    comment: str = ""
    problems: list[Diagnostic] = field(default_factory=list)


def convert_service(service: SystemdUnit, folders: UnitFolders, timer_name: str) -> ServiceJob:
    try:
        if lacking := [directive for directive in service.directives if _is_lacking(directive, timer_name)]:
            names = list(dict.fromkeys(f"{directive.name}=" for directive in lacking))
            more = f" and {len(names) - 3} more" if len(names) > 3 else ""
            raise Unsupported(lacking[0].place, f"recur can't carry over {', '.join(names[:3])}{more}")
        return _Converter(service, folders).convert()
    except Unsupported as error:
        return _started_by_systemd(service, folders, error)


def has_no_effect(directive: Directive, partner: str) -> bool:
    """`partner` is the timer of a service, or the service of a timer."""
    if directive.name in ("Wants", "Requires") and partner.endswith(".service"):
        partner = ""  # a timer that pulls in its service also runs it at each boot
    if directive.name in ("After", "Before", "Wants", "Requires", "Conflicts"):
        return all(unit == partner or _MET_TARGETS.fullmatch(unit) for unit in directive.value.split())
    return bool(_NO_EFFECT.fullmatch(f"{directive.name}={directive.value}"))


def _is_lacking(directive: Directive, timer_name: str) -> bool:
    return not _CARRIED.fullmatch(directive.name) and not has_no_effect(directive, timer_name)


def _started_by_systemd(service: SystemdUnit, folders: UnitFolders, why: Unsupported) -> ServiceJob:
    problems = [diagnostic(why.place, f"{why.cause}, so systemd still starts {service.name}", why.fix)]
    stays_active = read_flag(service.value("RemainAfterExit"))
    if stays_active and (directive := service.last("RemainAfterExit")):
        cause = "RemainAfterExit= keeps the service active, so later runs succeed and start nothing"
        problems.append(diagnostic(directive.place, cause, "remove it, unless something stops the service"))
    for directive in service.all("Wants", "Requires", "BindsTo"):
        if any(unit.endswith(".timer") for unit in directive.value.split()):
            cause = f"{directive.name}= starts a timer again each time that recur starts {service.name}"
            problems.append(
                diagnostic(directive.place, cause, "if recur took over that timer, remove it here")
            )
    return ServiceJob(
        command=_starting_script(service.name, is_users=bool(folders.home), stays_active=stays_active),
        comment=f"Keep {service.name} installed: {why.cause}",
        problems=problems,
    )


def _starting_script(name: str, *, is_users: bool, stays_active: bool) -> str:
    """`systemctl start` alone shows none of the service's output, and leaves it running when it is killed."""
    unit, manager = shlex.quote(name), " --user" if is_users else ""
    show = f"journalctl{manager} -q -o cat -u {unit} --since @$began"
    if not is_users:  # only root may wait for the journal to take in the last lines
        show = f"journalctl --sync && {show}"
    wait = "" if stays_active else " --wait"  # which returns once the service is inactive
    return "\n".join(
        [
            "began=$(date +%s.%6N)",
            f"trap {shlex.quote(f'{show} || true')} EXIT",
            f"trap {shlex.quote(f'systemctl{manager} stop {unit}')} TERM",
            f"systemctl{manager} start{wait} {unit}",
        ]
    )


def as_duration(text: str) -> str:
    """A time span of systemd's, rounded up to seconds."""
    duration = format_duration(ceil(round(read_time_span(text), 6)))
    read_duration(duration)
    return duration


class _Converter:
    """Its methods raise Unsupported for a value that no key can hold."""

    def __init__(self, service: SystemdUnit, folders: UnitFolders) -> None:
        self._service = service
        self._home = folders.home
        self._is_oneshot = service.value("Type") == "oneshot"
        self._environment = read_environment(service, folders.root)
        self._job = ServiceJob(problems=self._environment.problems)

    def convert(self) -> ServiceJob:
        keys, environment = self._job.keys, self._environment
        self._add_account()
        self._carry(keys, "cwd", self._folder, "WorkingDirectory")
        if environment.variables:
            keys["env"] = {**environment.variables}
        if environment.files:
            keys["env_file"] = environment.files
        self._carry(keys, "umask", lambda text: read_umask(text.zfill(3)), "UMask")
        self._add_limits()
        self._add_commands()
        self._add_conditions()
        self._carry(keys, "stop_grace", _stop_grace, "TimeoutStopSec", "TimeoutSec")
        for directive in self._service.directives:
            if directive.name.startswith(("Syslog", "TimeoutStopFailureMode")):
                self._report(directive, "is dropped")
        return self._job

    def _report(self, directive: Directive, what: str) -> None:
        self._job.problems.append(diagnostic(directive.place, f"{directive.name}= {what}", ""))

    def _carry(self, keys: Written, key: str, read: Callable[[str], str | None], *names: str) -> None:
        if directive := self._service.last(*names):
            with reading(directive):
                if value := read(directive.value):
                    keys[key] = value

    def _add_account(self) -> None:
        if directive := self._service.last("User", "Group"):
            with reading(directive):
                if self._home:
                    raise Invalid("a user's service can't change its account")
                user, group = self._service.value("User") or "root", self._service.value("Group")
                account = read_account(self._service.expand(f"{user}:{group}" if group else user))
            if account != "root":
                self._job.keys["user"] = account

    def _folder(self, text: str) -> str:
        folder = self._service.expand(text.removeprefix("-"))
        if text.startswith("-") and (directive := self._service.last("WorkingDirectory")):
            self._report(directive, "may be missing under systemd, but `cwd` must exist")
        if folder == "~":
            return self._home or f"~{self._service.expand(self._service.value('User')) or 'root'}"
        if not folder.startswith("/"):
            raise Invalid("it is not a full path")
        return folder

    def _add_limits(self) -> None:
        limits: Written = {}
        self._carry(limits, "memory", _memory, "MemoryMax", "MemoryLimit")
        self._carry(limits, "cpu", _cores, "CPUQuota")
        self._carry(limits, "processes", _processes, "TasksMax")
        self._carry(limits, "nice", lambda text: str(read_nice(text)), "Nice")
        self._carry(limits, "io", lambda _: self._io_priority(), "IOSchedulingClass", "IOSchedulingPriority")
        if limits:
            self._job.keys["limits"] = limits

    def _io_priority(self) -> str:
        io_class = self._service.value("IOSchedulingClass") or "best-effort"
        if io_class in ("idle", "3"):
            return IoPriority.IDLE.value
        if io_class not in ("best-effort", "2"):
            raise Invalid(f"recur has no I/O class {io_class}")
        directive = self._service.last("IOSchedulingPriority")
        level = read_count(directive.value, least=0, most=7) if directive else 4
        nearest = min(_IO_PRIORITIES, key=lambda known: abs(known - level))
        if directive and nearest != level:
            self._report(directive, f"became {nearest}, which is `io: {_IO_PRIORITIES[nearest]}`")
        return _IO_PRIORITIES[nearest].value

    def _lines(self, *names: str) -> list[ExecLine]:
        env = self._environment.variables | self._environment.from_files
        return [line for name in names for line in exec_lines(self._service, name, env)]

    def _add_commands(self) -> None:
        service, keys = self._service, self._job.keys
        if not service.all("ExecStart"):
            raise Unsupported((service.path, 0), "there is no ExecStart=")
        if not self._is_oneshot and (directive := service.last("ExecStartPost", "ExecStop")):
            raise Unsupported(
                directive.place, f"{directive.name}= can be carried over only with Type=oneshot"
            )
        lines = self._lines("ExecStartPre", "ExecStart", "ExecStartPost", "ExecStop")
        ok_exit = self._ok_exit()
        asserts = as_tests(service, conditions_of(service, "Assert"))
        self._job.command = as_command(lines, ok_exit=ok_exit, before=asserts)
        if ok_exit:
            keys["ok_exit"] = ["0", *ok_exit]
        if directive := service.last("ExecStopPost"):
            keys["on_success"] = keys["on_failure"] = as_command(self._lines("ExecStopPost"))
            self._report(directive, "became `on_success` and `on_failure`, which get no $SERVICE_RESULT")
        self._add_timeout(len(lines))

    def _ok_exit(self) -> list[str]:
        statuses = set()
        for directive in self._service.all("SuccessExitStatus"):
            with reading(directive):
                for word in directive.value.split():
                    if not word.isdecimal() and word not in _EXIT_STATUSES:
                        raise Invalid(f"`ok_exit` takes statuses, and not {word}")
                    statuses.add(read_count(str(_EXIT_STATUSES.get(word, word)), least=0, most=255))
        return [str(status) for status in sorted(statuses - {0})]

    def _add_timeout(self, commands: int) -> None:
        """A oneshot is starting for as long as it works. Any other service has started once it is forked."""
        start = self._service.last("TimeoutStartSec", "TimeoutSec")
        names = ("TimeoutStartSec", "TimeoutSec") if self._is_oneshot else ("RuntimeMaxSec",)
        self._carry(self._job.keys, "timeout", _timeout, *names)
        if start and not self._is_oneshot:
            self._report(start, "is no `timeout`: without Type=oneshot, it does not limit ExecStart=")
        elif start and commands > 1 and "timeout" in self._job.keys:
            self._report(start, "was for each command, and `timeout` is for all of them together")

    def _add_conditions(self) -> None:
        conditions = conditions_of(self._service, "Condition")
        self._job.tests = as_tests(self._service, conditions)
        if conditions and "user" in self._job.keys:
            self._report(conditions[0], "was checked as root, and `only_if` runs as the job's user")
        # To systemd, any failure means no. To `only_if`, only 1 does.
        self._job.tests += [
            f"{{ {line.shell} || {'true' if line.may_fail else 'exit 1'}; }}"
            for line in self._lines("ExecCondition")
        ]


def _timeout(text: str) -> str | None:
    return as_duration(text) if text != "infinity" and read_time_span(text) else None


def _stop_grace(text: str) -> str:
    if grace := _timeout(text):
        return grace
    raise Invalid("`stop_grace` can't be endless")


def _memory(text: str) -> str | None:
    if text == "infinity":
        return None
    return format_size(read_memory(f"{text}iB" if text.endswith(tuple("KMGT")) else f"{text}B"))


def _cores(text: str) -> str:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?%", text):
        raise Invalid(f"{text!r} is not a percentage")
    cores = f"{float(text[:-1]) / 100:g}"
    read_cores(cores)
    return cores


def _processes(text: str) -> str | None:
    return None if text == "infinity" else str(read_processes(text))
