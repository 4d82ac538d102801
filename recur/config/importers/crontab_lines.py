"""Reads a crontab as each cron does: each line, and the variables in force at it."""

import os
import re
import shlex
from collections.abc import Iterator

from msgspec import Struct

from recur.config.importers.crons import CRONIE_PATH, DEBIAN_PATH, Dialect
from recur.config.importers.writing import Written
from recur.config.values import read_count, read_variable
from recur.errors import Invalid
from recur.timing.wallclock import read_zone

Note = tuple[str, str]
"""A difference from cron, and its fix."""

SENDMAIL = "/usr/sbin/sendmail"
NAME_THE_CRON = "say which cron it was, with --dialect"

_MAIL_SETTINGS = ("MAILFROM", "CONTENT_TYPE", "CONTENT_TRANSFER_ENCODING")
_MAIL_HEADERS = r"Subject: %s\nContent-Type: text/plain; charset=UTF-8\n\n"
_SETTING = re.compile(r"""("[^"=]*"|'[^'=]*'|[^ \t=]+)[ \t]*=[ \t]*(.*)""", re.DOTALL)
_GAP = re.compile(r"[ \t]+")
_COMMAND = re.compile(r"((?:[^\\%]++|\\.?)*+)(?:%(.*))?", re.DOTALL)
_USER = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]*\$?")
_TIME_FIELD = re.compile(
    r"(?i)(?:[*?0-9]|(?:sun|mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?)(?:day)?|(?<=.)[-,/#L])+"
)
_YEAR_FIELD = re.compile(r"(?:[*?]|[0-9]{4})[0-9*/,-]*")


class Setting(Struct, frozen=True):
    name: str
    value: str


class Task(Struct, frozen=True, kw_only=True):
    timing: str
    user: str | None = None
    command: str
    stdin: str | None = None  # what followed the first bare %
    mails_only_failures: bool = False  # cronie's -n


def is_setting(line: str) -> bool:
    return not line.startswith("#") and bool(_SETTING.fullmatch(line))


def read_line(line: str, *, system: bool, dialect: Dialect | None) -> Setting | Task:
    """`line` is neither blank nor a comment, and has no space at its start."""
    if re.search("[\0\ud800-\udfff]", line):
        raise Invalid("the line is not UTF-8 text", "convert the crontab with iconv, and import it again")
    if setting := _SETTING.fullmatch(line):
        return Setting(_unquoted(setting[1]), _unquoted(setting[2].rstrip(" \t")))
    if dialect in (None, Dialect.CRONIE):
        line = line.removeprefix("-")  # its sign for keeping a job out of syslog

    time_fields = _count_time_fields(_GAP.split(line, maxsplit=7), dialect)
    *words, rest = _GAP.split(line.rstrip(" \t"), maxsplit=time_fields + system)
    if "\N{NO-BREAK SPACE}" in ("".join(words) if len(words) == time_fields + system else line):
        raise Invalid("the line has a non-breaking space, which cron takes for text", "type its spaces again")
    if line[:1].isalpha() or len(words) < time_fields + system or not rest.strip():
        needs = "five time fields, a user and a command" if system else "five time fields and a command"
        raise Invalid(f"expected NAME=value, or {needs}", "complete the line")
    after_fields = [word for word in words[time_fields:] if not word.isalpha()]  # Sun may be a user
    if any(map(_TIME_FIELD.fullmatch, [*after_fields, _GAP.split(rest, maxsplit=1)[0]])):
        fix = "remove it" if dialect else "for seconds or a year, add --dialect supercronic"
        raise Invalid("the line has a time field too many", fix)
    if system and not _USER.fullmatch(words[-1]):
        raise Invalid(
            "there is no user's name before the command", "for a user's own crontab, leave out --system"
        )
    timing = " ".join(words[:time_fields])
    if dialect is Dialect.SUPERCRONIC:
        return Task(timing=timing, command=rest)

    command = re.sub(r"^-n[ \t]+", "", rest) if dialect is Dialect.CRONIE else rest
    if command.startswith("-"):
        raise Invalid("options before the command are not understood", "for -n, add --dialect cronie")
    parts = _COMMAND.fullmatch(command)
    if not parts or not parts[1].strip():
        raise Invalid("the command is empty", "complete the line")
    escaped = "%" if dialect is Dialect.CRONIE else "%\\"
    return Task(
        timing=timing,
        user=words[-1] if system else None,
        command=re.sub(r"\\(.)", lambda pair: pair[1] if pair[1] in escaped else pair[0], parts[1]),
        stdin=_stdin(parts[2]) if parts[2] else None,
        mails_only_failures=command != rest,
    )


def _count_time_fields(words: list[str], dialect: Dialect | None) -> int:
    if words[0].startswith("@"):
        return 1
    if dialect is Dialect.SUPERCRONIC:
        if len(words) > 7 and _TIME_FIELD.fullmatch(words[5]) and _YEAR_FIELD.fullmatch(words[6]):
            return 7
        if len(words) > 6 and _YEAR_FIELD.fullmatch(words[5]):
            return 6
    return 5


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"" else text


def _stdin(text: str) -> str:
    meanings = {"%": "\n", "\\%": "%"}
    return re.sub(r"\\.|%", lambda match: meanings.get(match[0], match[0]), text).removesuffix("\n") + "\n"


class LineContext:
    """The variables in force at a line, and the keys that they come to."""

    def __init__(self, zone: str, dialect: Dialect | None, *, mails_owner: bool) -> None:
        path = CRONIE_PATH if dialect is Dialect.CRONIE else DEBIAN_PATH
        # supercronic's jobs inherit its environment, as recur's do.
        self.env = {} if dialect is Dialect.SUPERCRONIC else {"SHELL": "/bin/sh", "PATH": path}
        self.zone: str | None = zone  # None under a CRON_TZ that names no zone
        self._host_zone = zone
        self._dialect = dialect
        self._mails_owner = mails_owner
        self._jitter: str | None = None

    @property
    def shell(self) -> str:
        return self.env.get("SHELL", "/bin/sh")

    def set(self, name: str, value: str) -> Iterator[Note]:
        """Yields each way in which the result differs from cron's. Raises Invalid if there is none."""
        read_variable(name)
        is_vixie = self._dialect is not Dialect.SUPERCRONIC
        if name == "LOGNAME" and is_vixie:
            raise Invalid("cron lets no crontab set LOGNAME", "remove the line")
        if name in ("SHELL", "HOME") and not os.path.isabs(value) and (is_vixie or not value):
            raise Invalid(
                f"{name} is not an absolute path", "write it in full: cron expands nothing in a value"
            )
        if name == "CRON_TZ":
            yield from self._set_zone(value)
        elif name == "RANDOM_DELAY":
            yield from self._set_delay(value)
        elif name in _MAIL_SETTINGS and is_vixie:
            yield f"{name} has no effect on recur's alerts", "add the header to the `notify` command"
        elif name != "MAILTO" and ("$" in value or value.startswith("~")):
            yield f"as under cron, the $ or ~ in {name} is not expanded", "write the value in full"
        self.env[name] = value

    def _set_zone(self, value: str) -> Iterator[Note]:
        if self._dialect is Dialect.DEBIAN:
            yield "Debian's cron ignores CRON_TZ, so the host's zone is kept", "to obey it, set `timezone`"
            return
        self.zone = None
        self.zone = read_zone(value) if value else self._host_zone
        if not self._dialect:
            yield "CRON_TZ became `timezone`, but Debian's cron ignores it", NAME_THE_CRON

    def _set_delay(self, value: str) -> Iterator[Note]:
        if self._dialect not in (None, Dialect.CRONIE):
            yield "only cronie obeys RANDOM_DELAY, so nothing is delayed", "for a delay, set `jitter`"
            return
        minutes = read_count(value, least=0)
        self._jitter = f"{min(minutes, 1440)}m" if minutes else None
        if self._dialect:
            yield "RANDOM_DELAY became `jitter`, which gives each schedule one fixed offset", ""
        else:
            yield "RANDOM_DELAY became `jitter`, but only cronie obeys it", NAME_THE_CRON

    def keys(self, owner: Written) -> Written:
        keys: Written = {"timezone": self.zone or "", "shell": shlex.quote(self.shell)}
        if self._dialect is Dialect.SUPERCRONIC:
            return keys | {"misfire": "skip"} | ({"env": {**self.env}} if self.env else {})
        keys |= {**owner, "overlap": "concurrent", "misfire": "skip", "env": {**self.env}}
        if "HOME" in self.env:
            keys["cwd"] = self.env["HOME"]
        if self._jitter:
            keys["jitter"] = self._jitter
        if command := self._mail_command():
            keys |= {"notify": {"command": command}, "notify_output": True}
        return keys

    def _mail_command(self) -> list[str] | None:
        """cron mails through sendmail, so it is the one mailer that is sure to be there."""
        script = f'{{ printf "{_MAIL_HEADERS}" "$RECUR_ALERT_TITLE"; cat; }} | {SENDMAIL} -i --'
        if "MAILTO" not in self.env:
            return ["/bin/sh", "-c", f'{script} "$LOGNAME"'] if self._mails_owner else None
        recipients = self.env["MAILTO"].replace(",", " ").split()
        is_expanded = self._dialect is Dialect.CRONIE and "$" in self.env["MAILTO"]
        if is_expanded and re.fullmatch(r"(?:[\w@.+, -]|\$\w|\$\{\w+\})+", self.env["MAILTO"]):
            return ["/bin/sh", "-c", " ".join([script, *(f'"{recipient}"' for recipient in recipients)])]
        return ["/bin/sh", "-c", f'{script} "$@"', "sh", *recipients] if recipients else None
