"""Reads one line of a crontab as Vixie cron and its heirs do."""

import re
from typing import NamedTuple

from recur.errors import Invalid

_SETTING = re.compile(r"""("[^"=]*"|'[^'=]*'|[^ \t=]+)[ \t]*=[ \t]*(.*)""", re.DOTALL)
_GAP = re.compile(r"[ \t]+")
_COMMAND = re.compile(r"((?:[^\\%]++|\\.?)*+)(?:%(.*))?", re.DOTALL)
_USER = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]*\$?")


class Setting(NamedTuple):
    name: str
    value: str


class Task(NamedTuple):
    timing: str
    user: str | None
    command: str
    stdin: str | None  # what followed the first bare %


def read_line(line: str, *, system: bool) -> Setting | Task:
    """`line` is neither blank nor a comment, and has no space at its start."""
    if re.search("[\0\ud800-\udfff]", line):
        raise Invalid("the line is not UTF-8 text", "convert the crontab with iconv, and import it again")
    if setting := _SETTING.fullmatch(line):
        return Setting(_unquoted(setting[1]), _unquoted(setting[2].rstrip(" \t")))

    line = line.removeprefix("-")  # cronie's sign for keeping a job out of syslog
    time_fields = 1 if line.startswith("@") else 5
    *words, rest = _GAP.split(line.rstrip(" \t"), maxsplit=time_fields + system)
    parts = _COMMAND.fullmatch(rest)
    if line[:1].isalpha() or len(words) < time_fields + system or not parts or not parts[1].strip():
        needs = "five time fields, a user and a command" if system else "five time fields and a command"
        raise Invalid(f"expected NAME=value, or {needs}", "complete the line")
    if system and not _USER.fullmatch(words[-1]):
        raise Invalid(
            "there is no user's name before the command", "for a user's own crontab, leave out --system"
        )
    if rest.startswith("-"):
        raise Invalid("options before the command, such as -n, have no equivalent", "remove them")
    return Task(
        timing=" ".join(words[:time_fields]),
        user=words[-1] if system else None,
        command=re.sub(r"\\([%\\])", r"\1", parts[1]),
        stdin=_stdin(parts[2]) if parts[2] else None,
    )


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _stdin(text: str) -> str:
    meanings = {"%": "\n", "\\%": "%"}
    return re.sub(r"\\.|%", lambda found: meanings.get(found[0], found[0]), text).removesuffix("\n") + "\n"
