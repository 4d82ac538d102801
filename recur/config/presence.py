"""Looks for what a job needs on this machine, without importing or running any of it.

These are warnings, since a deploy may yet bring the file. Where only running could tell, there is none.
"""

import os
import pwd
import re
import shutil
from collections.abc import Iterator
from functools import cache
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from typing import Any, get_args

from recur.model.declared import Hook, Keys

Advice = tuple[str, str]

BOURNE_SHELLS = frozenset({"sh", "bash", "dash", "ash", "ksh", "zsh"})
_SHELL_WORD = re.compile(
    r"\.|alias|builtin|case|cd|command|coproc|declare|echo|eval|exec|exit|export|false|for|function|hash|if|"
    r"kill|let|local|mapfile|printf|pushd|pwd|read|readonly|select|set|setopt|shift|shopt|source|test|time|"
    r"trap|true|type|typeset|ulimit|umask|unset|until|wait|while"
)
_PROGRAM = re.compile(r"([\w./+-]+)(?:[ \t]*$|[ \t]+(?![ \t(])|\n)")
_PASTED = re.compile("[\u00a0\u200b\u202f\u201c\u201d]|(?:^|[ =])\u2018")
_BALANCED = re.compile(r"""(?:[^'"\\]++|\\.|'[^']*+'|"(?:[^"\\]++|\\.)*+")*+""")
_HOOKS = get_args(Hook)


class Presence:
    """Remembers its answers, so it lasts for one load."""

    def __init__(self) -> None:
        self._is_folder = cache(os.path.isdir)
        self._exists = cache(os.path.exists)
        self._is_user = cache(_is_user)
        self._program = cache(_check_program)
        self._module = cache(_check_module)

    def check(self, job: Keys) -> Iterator[tuple[str, str, str]]:
        """The key, cause and fix of each thing that is missing."""
        if job.get("user") and not self._is_user(job["user"]):
            yield "user", f"there is no user {job['user']!r}", "create the account, or correct the name"
            if job["cwd"].endswith(f"/~{job['user']}"):  # their home
                return
        for path in job.get("env_file", ()):
            if not self._exists(path):
                yield "env_file", f"there is no file {path!r}", "create it: runs fail without it"
        if not self._is_folder(job["cwd"]):
            yield "cwd", f"there is no folder {job['cwd']!r}", "create it: runs fail without it"
            return
        for key, value in job.items():
            if value and (advice := self._check_key(key, value, job)):
                yield key, *advice

    def _check_key(self, key: str, value: Any, job: Keys) -> Advice | None:
        if key == "command":
            return self._command(value, job)
        if key in ("call", "provider"):
            return self._import(value.partition(":")[0], job)
        if key in ("python", "shell"):
            return self._start(value if key == "python" else value[0], job)
        if key == "preload":
            return next(filter(None, (self._import(module, job) for module in value)), None)
        if key in _HOOKS:
            kind = "call" if "call" in value else "command"
            return self._check_key(kind, value[kind], job)
        return None

    def _command(self, command: str | list[str], job: Keys) -> Advice | None:
        if isinstance(command, list):
            return self._start(command[0], job)
        if job.get("shell") and os.path.basename(job["shell"][0]) not in BOURNE_SHELLS:
            return None
        if not command.isascii() and _PASTED.search(command):
            return "the shell takes this command's curly quotes or odd spaces for text", "type them again"
        if "\n" not in command and "#" not in command and not _BALANCED.fullmatch(command):
            return (
                "a quote in this command is never closed",
                "YAML drops all that follows ' #'; if that cut it short, put the whole command in quotes",
            )
        program = _PROGRAM.match(command)
        return self._start(program[1], job) if program and not _SHELL_WORD.fullmatch(program[1]) else None

    def _start(self, program: str, job: Keys) -> Advice | None:
        if "/" not in program and job.get("env_file"):  # which may set PATH
            return None
        return self._program(program, job["cwd"], job.get("env", {}).get("PATH"))

    def _import(self, module: str, job: Keys) -> Advice | None:
        if job.get("python") or job.get("env_file"):  # either may bring other places to look
            return None
        return self._module(module, job["cwd"], job.get("env", {}).get("PYTHONPATH", ""))


def _is_user(user: str) -> bool:
    try:
        pwd.getpwuid(int(user)) if user.isdecimal() else pwd.getpwnam(user)
    except (KeyError, OverflowError, ValueError):
        return False
    return True


def _check_program(program: str, cwd: str, search_path: str | None) -> Advice | None:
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
    folders = os.get_exec_path(None if search_path is None else {"PATH": search_path})
    if shutil.which(program, path=os.pathsep.join(os.path.join(cwd, folder) for folder in folders)):
        return None
    if os.path.isfile(here):
        fix = f"write ./{program} for the one in `cwd`"
    elif " " in program:
        fix = "in a list each word is an item; for a shell command, quote the whole of it"
    else:
        fix = "install it, give its full path, or set PATH in `env`"
    return f"there is no program {program.partition(' ')[0]!r} on PATH", fix


def _check_module(module: str, cwd: str, python_path: str) -> Advice | None:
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
