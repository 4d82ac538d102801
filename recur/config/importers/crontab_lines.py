"""Reads a crontab as Vixie cron and its heirs do: each line, and the variables in force at it."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from recur.config.importers.writing import Written
from recur.config.values import read_count, read_variable
from recur.errors import Invalid
from recur.timing.wallclock import read_zone

Note = tuple[str, str]
"""A difference from cron, and its fix."""

_MAIL_SETTINGS = ("MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING")
_SETTING = re.compile(r"""("[^"=]*"|'[^'=]*'|[^ \t=]+)[ \t]*=[ \t]*(.*)""", re.DOTALL)
_GAP = re.compile(r"[ \t]+")
_COMMAND = re.compile(r"((?:[^\\%]++|\\.?)*+)(?:%(.*))?", re.DOTALL)
_USER = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]*\$?")


@dataclass(frozen=True)
class Setting:
    name: str
    value: str


@dataclass(frozen=True, kw_only=True)
class Task:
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
    return re.sub(r"\\.|%", lambda match: meanings.get(match[0], match[0]), text).removesuffix("\n") + "\n"


class Scope:
    """The variables in force at a line, and the keys that they come to."""

    def __init__(self, zone: str) -> None:
        self.env = {"SHELL": "/bin/sh", "PATH": "/usr/bin:/bin"}
        self.zone: str | None = zone  # None under a CRON_TZ that names no zone
        self._host_zone = zone
        self._jitter: str | None = None

    def set(self, name: str, value: str) -> Iterator[Note]:
        """Yields each way in which the result differs from cron's. Raises Invalid if there is none."""
        read_variable(name)
        if name == "LOGNAME":
            raise Invalid("cron lets no crontab set LOGNAME", "remove the line")
        if name in ("SHELL", "HOME") and not os.path.isabs(value):
            raise Invalid(
                f"{name} is not an absolute path", "write it in full: cron expands nothing in a value"
            )
        if name == "CRON_TZ":
            self.zone = None
            self.zone = read_zone(value) if value else self._host_zone
            yield "CRON_TZ became `timezone`, but Debian's cron ignores it", "if yours did, remove that key"
        elif name == "RANDOM_DELAY":
            minutes = read_count(value, least=0)
            self._jitter = f"{min(minutes, 1440)}m" if minutes else None
            yield "RANDOM_DELAY became `jitter`, which gives each schedule one fixed offset", ""
        elif name == "MAILTO" and value:
            yield (
                "MAILTO now gets failures and recoveries, not each run's output",
                "see output with `recur logs`",
            )
        elif name in _MAIL_SETTINGS:
            yield f"{name} has no effect on recur's alerts", "add the header to the `notify` command"
        elif name != "MAILTO" and ("$" in value or value.startswith("~")):
            yield f"as under cron, the $ or ~ in {name} is not expanded", "write the value in full"
        self.env[name] = value

    def keys(self, owner: Written) -> Written:
        keys: Written = {"timezone": self.zone or "", "shell": shlex.quote(self.env["SHELL"]), **owner}
        keys |= {"overlap": "concurrent", "misfire": "skip", "env": {**self.env}}
        if "HOME" in self.env:
            keys["cwd"] = self.env["HOME"]
        if self._jitter:
            keys["jitter"] = self._jitter
        if recipients := self.env.get("MAILTO", "").replace(",", " ").split():
            # cron mails through sendmail, so it is the one mailer that is sure to be there.
            script = '{ printf "Subject: recur alert\\n\\n"; cat; } | /usr/sbin/sendmail -i -- "$@"'
            keys["notify"] = {"command": ["/bin/sh", "-c", script, "sh", *recipients]}
        return keys
