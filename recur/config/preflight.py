"""Looks for what a job needs on this machine, without importing or running any of it.

These are warnings, since a deploy may still add the file. What only a run could show gets none.
"""

import grp
import os
import pwd
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from importlib.machinery import all_suffixes
from importlib.util import find_spec

from recur.config.shell import is_bourne
from recur.masking import Secrets
from recur.model.job import JOB_KEYS, Command, CommandTarget, Hook, Job, Target
from recur.model.keys import Syntax
from recur.timing.checks import Advice

_Lack = tuple[str, str]
"""A cause and its fix."""

SHELL_WORD = re.compile(
    r"\.|alias|builtin|case|cd|command|coproc|declare|echo|eval|exec|exit|export|false|for|function|hash|if|"
    r"kill|let|local|mapfile|printf|pushd|pwd|read|readonly|select|set|setopt|shift|shopt|source|test|time|"
    r"trap|true|type|typeset|ulimit|umask|unset|until|wait|while"
)
_PROGRAM = re.compile(r"([\w./+-]+)(?:[ \t]*$|[ \t]+(?![ \t(])|\n)")
_MAILER = re.compile(r"(?:^|\||\bexec )\s*((?:/[\w./+-]*/)?(?:sendmail|mailx?))(?!\S)")  # as a command


class Preflight:
    """Caches its answers, so make a new one for each load."""

    def __init__(self) -> None:
        self._path = os.pathsep.join(os.get_exec_path())
        self._is_folder = cache(os.path.isdir)
        self._exists = cache(os.path.exists)
        self._is_user = cache(_is_user)
        self._is_group = cache(_is_group)
        self._program = cache(_check_program)
        self._module = cache(_check_module)
        checks: dict[Syntax, Callable[..., _Lack | None]] = {
            Syntax.COMMAND: self._command,
            Syntax.SHELL: self._command,
            Syntax.INTERPRETER: self._start,
            Syntax.FUNCTION: self._function,
            Syntax.MODULES: self._modules,
            Syntax.HOOK: self._hook,
            Syntax.CONDITION: self._hook,
            Syntax.TARGETS: self._targets,
        }
        self._checks = {name: checks[key.syntax] for name, key in JOB_KEYS.items() if key.syntax in checks}
        self.keys = {"user", "env_file", "cwd", *self._checks}  # the job keys that it can warn about

    def check(self, job: Job, provider: str | None = None) -> Iterator[Advice]:
        user, _, group = (job.user or "").partition(":")
        if group and not self._is_group(group):
            yield Advice("user", f"there is no group {group!r}", "create it, or correct the name")
        if user and not self._is_user(user):
            yield Advice("user", f"there is no user {user!r}", "create the account, or correct the name")
            if job.cwd.endswith(f"/~{user}"):  # their home
                return
        for path in job.env_file:
            if not self._exists(path):
                yield Advice("env_file", f"there is no file {path!r}", "create it: runs fail without it")
        if not self._is_folder(job.cwd):
            yield Advice("cwd", f"there is no folder {job.cwd!r}", "create it: runs fail without it")
            return
        for name, check in self._checks.items():
            if (value := getattr(job, name)) and (lack := check(value, job)):
                yield Advice(name, *Secrets.of(job).mask_value(lack))
        if provider and (lack := self._function(provider, job)):
            yield Advice("provider", *lack)

    def _function(self, function: str, job: Job) -> _Lack | None:
        return self._import(function.partition(":")[0], job)

    def _modules(self, modules: Sequence[str], job: Job) -> _Lack | None:
        return next(filter(None, (self._import(module, job) for module in modules)), None)

    def _hook(self, hook: Hook, job: Job) -> _Lack | None:
        return self._command(hook.command, job) if hook.command else self._function(hook.call or "", job)

    def _targets(self, targets: Sequence[Target], job: Job) -> _Lack | None:
        commands = (target.command for target in targets if isinstance(target, CommandTarget))
        return next(
            filter(None, (self._mailer(command, job) or self._command(command, job) for command in commands)),
            None,
        )

    def _mailer(self, command: Command, job: Job) -> _Lack | None:
        if isinstance(command, tuple):
            command = command[2] if len(command) > 2 and command[1] == "-c" else command[0]
        mailer = _MAILER.search(command)
        if not mailer or not self._start(mailer[1], job):
            return None
        return (
            f"there is no program {mailer[1]!r}, so no mail can be sent",
            "install a mail server or a relay such as msmtp-mta, or give `notify` a mailto:// URL",
        )

    def _command(self, command: Command, job: Job) -> _Lack | None:
        if isinstance(command, tuple):
            return self._start(command[0], job)
        if not is_bourne(job):
            return None
        program = _PROGRAM.match(command)
        return self._start(program[1], job) if program and not SHELL_WORD.fullmatch(program[1]) else None

    def _start(self, program: str, job: Job) -> _Lack | None:
        if "/" not in program and job.env_file:  # which may set PATH
            return None
        return self._program(program, job.cwd, job.search_path(job.env.get("PATH", self._path)))

    def _import(self, module: str, job: Job) -> _Lack | None:
        if job.python or job.env_file:  # either may bring other places to look
            return None
        return self._module(module, job.cwd, job.env.get("PYTHONPATH", ""))


def _is_user(user: str) -> bool:
    try:
        pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
    except (KeyError, OverflowError, ValueError):
        return False
    return True


def _is_group(group: str) -> bool:
    try:
        grp.getgrgid(int(group)) if group.isdecimal() else grp.getgrnam(group)
    except (KeyError, OverflowError, ValueError):
        return False
    return True


def _check_program(program: str, cwd: str, search_path: str) -> _Lack | None:
    here = os.path.join(cwd, program)
    if "/" in program:
        if shutil.which(here):
            return None
        if os.path.isfile(here):
            return f"the program {program!r} is not executable", "make it so, with chmod +x"
        return (
            f"there is no program {os.path.normpath(here)!r}",
            "correct the path; a relative one starts from `cwd`",
        )
    folders = search_path.split(os.pathsep)
    if shutil.which(program, path=os.pathsep.join(os.path.join(cwd, folder) for folder in folders)):
        return None
    if os.path.isfile(here):
        fix = f"write ./{program} for the one in `cwd`"
    elif " " in program:
        fix = "in a list each word is an item; for a shell command, quote the whole of it"
    else:
        fix = "install it, give its full path, or set PATH in `env`"
    return f"there is no program {program.partition(' ')[0]!r} on PATH", fix


def _check_module(module: str, cwd: str, python_path: str) -> _Lack | None:
    words = module.split(".")
    for folder in ("", *python_path.split(os.pathsep)):
        stem = os.path.join(cwd, folder, *words)
        if os.path.isdir(stem) or any(os.path.isfile(stem + suffix) for suffix in all_suffixes()):
            return None
    try:
        if find_spec(words[0]):  # a dotted name would import its parents
            return None
    except ValueError:  # __main__
        pass
    return f"there is no module {module!r} in {cwd!r} or among recur's own packages", "set `cwd` or `python`"
