"""A crontab's commands: whether one is a command at all, and the keys that run it as cron did."""

import os
import pwd
import re
import shlex
import shutil

from recur.config.importers.crons import CRONIE_PATH, DEBIAN_PATH
from recur.config.importers.crontab_lines import Task
from recur.config.importers.writing import Written
from recur.config.preflight import SHELL_WORD
from recur.config.shell import BOURNE_SHELLS

_LOCAL_PATH = "/usr/local/sbin:/usr/local/bin"
_FIRST_WORD = re.compile(r"([a-z_][a-z0-9_.-]*)[ \t]+([^ \t|&;<>#].*)", re.DOTALL)
_COMMAND_START = re.compile(r"(?:cd|if|\[|php|python3?|nice|flock) |test -|command -v |/\S*bin/")
_QUOTED = r"""\\.|'[^']*+'|"(?:[^"\\]++|\\.)*+\""""
_TEST_TEXT = r"""\$\([^()]*+\)|>&[12]|[^\\'"&|;#`()]"""
_GUARD = re.compile(rf"((?:test|\[|command -v) (?:{_QUOTED}|{_TEST_TEXT})++)&&\s*")
_GROUP = re.compile(r"\{ [^{}]*\}|\([^()]*\)|\bif (?:(?!\bif |\bfi\b).)*; ?fi\b")


def begins_with_user(command: str, path: str) -> bool:
    """Whether its first word is the user column of a system crontab. `path` is the crontab's PATH."""
    words = _FIRST_WORD.fullmatch(command)
    if not words or SHELL_WORD.fullmatch(words[1]):
        return False
    is_account = words[1] in {account.pw_name for account in pwd.getpwall()} | {"root", "www-data"}
    is_program = bool(shutil.which(words[1], path=f"{path}:{_LOCAL_PATH}:{CRONIE_PATH}"))
    # mail, man and sync are both. An account of another machine is neither.
    return bool(_COMMAND_START.match(words[2])) if is_account == is_program else is_account


def program_in_sbin(command: str) -> str | None:
    """One that it names, which cronie's PATH has and Debian's lacks."""
    for name in re.findall(r"(?:^|[;&|(])\s*([\w.-]+)(?![\w./=-])", command):
        if shutil.which(name, path=CRONIE_PATH) and not shutil.which(name, path=DEBIAN_PATH):
            return str(name)
    return None


def command_keys(task: Task, shell: str) -> Written:
    is_bourne = os.path.basename(shell) in BOURNE_SHELLS
    if task.stdin is None:
        return _guarded(task.command) if is_bourne else {"command": task.command}
    lines = set(task.stdin.split("\n"))
    end = "INPUT"
    while end in lines:
        end += "_"
    redirect = f"exec <<'{end}'\n{task.stdin}{end}\n"
    if is_bourne:
        return {"command": redirect + task.command}
    return {"command": ["/bin/sh", "-c", f"{redirect}exec {shlex.join([shell, '-c', task.command])}"]}


def _guarded(command: str) -> Written:
    """cron ignores the status of `test -x job && job`. Here a test that says no must not be a failure."""
    tests, end = [], 0
    while guard := _GUARD.match(command, end):
        tests.append(guard[1].rstrip())
        end = guard.end()
    rest = command[end:]
    # After a ||, ; or & comes something that runs whatever the tests say.
    if (
        not tests
        or not rest
        or re.search(r"\|\||;|(?<![&>])&(?![&>])", _GROUP.sub("", re.sub(_QUOTED, "", rest)))
    ):
        return {"command": command}
    only_if = " && ".join(tests)
    # Where it finds nothing, dash's `command -v` exits with 127.
    return {"only_if": f"{only_if} || exit 1" if "command -v" in only_if else only_if, "command": rest}
