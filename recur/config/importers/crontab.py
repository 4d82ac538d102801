"""Turns a crontab into a schedules file: a schedule for each entry, and a warning for each difference."""

import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from recur.config.entries import diagnostic
from recur.config.importers import writing
from recur.config.importers.crontab_lines import Note, Scope, Setting, Task, read_line
from recur.config.importers.writing import Names, Written
from recur.config.keys import read_key
from recur.config.nodes import MAX_BYTES
from recur.config.shell import BOURNE_SHELLS
from recur.errors import Diagnostic, Invalid, InvalidFile
from recur.model.timing import REBOOT, Timing
from recur.timing.checks import check

MAX_CRONTAB_BYTES = 1_000_000

_HEADER = """\
# Imported from a crontab. The x-cron settings make each job behave as it did under cron.
# Once it runs, these are safer:
#   remove `shell`      so that a failure anywhere in a pipeline fails the run
#   remove `overlap`    so that a slow run is never joined by a second copy
#   remove `misfire`    so that slots missed during downtime get one catch-up run
#   add `timeout: 1h`   so that a run that hangs is stopped
#   add `notify: URL`   to hear of failures; recur keeps output (`recur logs`) and does not mail it
"""


@dataclass(frozen=True)
class Imported:
    yaml: str
    problems: list[Diagnostic]


def import_crontab(data: bytes, *, name: str, system: bool, zone: str, home: str, user: str) -> Imported:
    """`name` is the crontab's path. `home` and `user` are its owner's; a system crontab names its own."""
    if len(data) > MAX_CRONTAB_BYTES:
        raise InvalidFile(
            [Diagnostic(name, 0, "the crontab is over the limit of 1 MB", "import it in parts")]
        )
    converter = _Converter(name, system, Scope(zone), {} if system else {"user": user, "cwd": home})
    text = data.decode("utf-8-sig", errors="surrogateescape")
    for number, line in enumerate(text.split("\n"), start=1):
        converter.take(number, line.removesuffix("\r").lstrip(" \t"))
    return Imported(converter.text(), converter.problems)


class _Converter:
    def __init__(self, path: str, system: bool, scope: Scope, owner: Written) -> None:
        self.problems: list[Diagnostic] = []
        self._path = path
        self._system = system
        self._scope = scope
        self._owner = owner
        # Files of /etc/cron.d may be included side by side, so their names must not meet.
        self._names = Names(os.path.basename(path) if system and "cron.d" in os.path.abspath(path) else "")
        self._settings: list[str] = []  # one anchored block for each state of the variables
        self._settings_size = 0
        self._anchor: str | None = None
        self._body: list[str] = []

    def take(self, number: int, line: str) -> None:
        if not line.strip():
            self._gap()
        elif line.startswith("#"):
            self._body.append(f"  {writing.comment(line)}")
        else:
            try:
                notes = list(self._convert(read_line(line, system=self._system)))
            except Invalid as error:
                notes = [(f"not imported: {error.cause}", error.fix)]
                self._body.append(writing.comment(f"  # NOT IMPORTED (line {number}): {line}"))
            self.problems += [diagnostic((self._path, number), *note) for note in notes]

    def text(self) -> str:
        return "\n".join([_HEADER, *self._settings, "schedules:", *self._body]).rstrip("\n") + "\n"

    def _gap(self) -> None:
        if self._body and self._body[-1]:
            self._body.append("")

    def _convert(self, item: Setting | Task) -> Iterator[Note]:
        if isinstance(item, Setting):
            self._anchor = None
            yield from self._scope.set(item.name, item.value)
            return
        if self._scope.zone is None:
            raise Invalid("the CRON_TZ above it is not a zone", "correct that, and import again")
        cron = _within_fields(item.timing)
        check(Timing(cron=str(read_key("cron", cron))))
        yield from _differences(item, cron)

        keys: Written = {"cron": cron, "command": _with_stdin(item, self._scope.env["SHELL"])}
        if item.user:
            keys["user"] = item.user
            if "HOME" not in self._scope.env:
                keys["cwd"] = _home_of(item.user)
        if cron.lower() == REBOOT:
            keys["misfire"] = "once"  # however long after the boot the runner starts
        self._body += [
            f"  {writing.scalar(self._names.for_command(item.command))}:",
            f"    <<: *{self._in_force()}",
        ]
        self._body += writing.block(keys, "    ")
        self._gap()

    def _in_force(self) -> str:
        if self._anchor is None:
            self._anchor = f"cron-{len(self._settings) + 1}" if self._settings else "cron"
            lines = writing.block(self._scope.keys(self._owner), "  ")
            self._settings.append("\n".join([f"x-{self._anchor}: &{self._anchor}", *lines, ""]))
        self._settings_size += len(self._settings[-1])
        if self._settings_size > MAX_BYTES // 4:  # a character takes up to four bytes
            cause = "with its variables repeated for each job, the crontab is too large for a schedules file"
            raise InvalidFile([Diagnostic(self._path, 0, cause, "import it in parts")])
        return self._anchor


def _within_fields(timing: str) -> str:
    """To cron, a step past the end of the minutes or hours leaves only 0. recur would refuse it."""
    fields = timing.split(" ")
    for index, size in enumerate((60, 24)[: len(fields)]):
        step = re.fullmatch(r"\*/([0-9]{1,9})", fields[index])
        if step and int(step[1]) >= size:
            fields[index] = "0"
    return " ".join(fields)


def _differences(task: Task, cron: str) -> Iterator[Note]:
    if cron != task.timing:
        yield (
            f"cron runs {task.timing!r} as {cron!r}, and so will recur",
            "for a longer interval, use `every`",
        )
    for first, last in re.findall(r"([0-9]{1,4})-([0-9]{1,4})", cron):
        if int(first) > int(last):
            yield (
                f"recur wraps the range {first}-{last} around, which most crons do not",
                "check `recur next`",
            )
    if task.stdin is not None:
        yield (
            "as under cron, the command ends at its first % and the rest is its input",
            "if the % belongs to the command, as in `date +%F`, join them again: recur needs no escape",
        )


def _with_stdin(task: Task, shell: str) -> str | list[str]:
    if task.stdin is None:
        return task.command
    lines = set(task.stdin.split("\n"))
    end = "INPUT"
    while end in lines:
        end += "_"
    redirect = f"exec <<'{end}'\n{task.stdin}{end}\n"
    if os.path.basename(shell) in BOURNE_SHELLS:
        return redirect + task.command
    return ["/bin/sh", "-c", f"{redirect}exec {shlex.join([shell, '-c', task.command])}"]


def _home_of(user: str) -> str:
    """Service accounts often have a home that doesn't exist, in which no job could start."""
    home = os.path.expanduser(f"~{user}")
    return "/" if os.path.isabs(home) and not os.path.isdir(home) else f"~{user}"
