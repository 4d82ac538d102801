"""Turns crontabs into a schedules file: a schedule for each entry, and a warning for each difference."""

import os
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from recur.config.entries import diagnostic
from recur.config.importers import crons, writing
from recur.config.importers.crons import Dialect
from recur.config.importers.crontab_commands import begins_with_user, command_keys, program_in_sbin
from recur.config.importers.crontab_lines import (
    NAME_THE_CRON,
    LineContext,
    Note,
    Setting,
    Task,
    is_setting,
    read_line,
)
from recur.config.importers.writing import Imported, Names, Written, as_timing, name_of_command
from recur.config.nodes import MAX_BYTES
from recur.errors import Diagnostic, Invalid, InvalidFile
from recur.model.timing import REBOOT, Timing

MAX_CRONTAB_BYTES = 1_000_000

_HEADER = """\
# Imported from cron. The x-cron settings make each job behave as it did there.
# Once it runs, these are safer:
#   remove `shell`      so that a failure anywhere in a pipeline fails the run
#   remove `overlap`    so that a slow run is never joined by a second copy
#   remove `misfire`    so that slots missed during downtime get one catch-up run
#   add `timeout: 1h`   so that a run that hangs is stopped
#   set `notify: URL`   to hear of failures, wherever your mail goes
"""
_USERS_FOLDER = re.compile(r".*/(?:cron/crontabs|spool/cron|cron/tabs|etc/crontabs)")


class Crontab(Struct, frozen=True):
    path: str
    data: bytes

    @property
    def owner(self) -> str | None:
        """In the folder where cron keeps users' crontabs, each is named after its user."""
        folder, name = os.path.split(os.path.abspath(self.path))
        return name if _USERS_FOLDER.fullmatch(folder) else None

    @property
    def is_in_etc(self) -> bool:
        return bool(re.search(r"/etc/(?:crontab|cron\.d/[^/]+)$", os.path.abspath(self.path)))


class Host(Struct, frozen=True, kw_only=True):
    zone: str
    user: str  # the owner of a crontab that names none
    home: str
    has_sendmail: bool


def crontabs_in(folder: str, dialect: Dialect | None) -> tuple[list[str], list[Diagnostic]]:
    """The files that cron would read, and a warning for each that it would not."""
    paths, problems = [], []
    for name in sorted(os.listdir(folder)):
        path = os.path.join(folder, name)
        if name.startswith("."):
            continue
        if os.path.isfile(path) and (crons.is_read(name, dialect) or Crontab(path, b"").owner):
            paths.append(path)
        else:
            cause = "left out: cron passes over it" if dialect else "left out: Debian's cron passes over it"
            problems.append(Diagnostic(path, 0, cause, "to import it, name it"))
    return paths, problems


def import_crontabs(
    crontabs: Sequence[Crontab], host: Host, *, system: bool = False, dialect: Dialect | None = None
) -> Imported:
    """With `system` they have a user column, except those in the folder of users' crontabs."""
    if system and dialect is Dialect.SUPERCRONIC:
        raise Invalid("supercronic has no user column", "leave out --system")
    document = _Document()
    for crontab in crontabs:
        if len(crontab.data) > MAX_CRONTAB_BYTES:
            cause = "the crontab is over the limit of 1 MB"
            raise InvalidFile([Diagnostic(crontab.path, 0, cause, "import it in parts")])
        if len(crontabs) > 1:
            document.add_gap()
            document.add_comment(f"# --- {crontab.path}")
        _Converter(document, crontab, host, system and not crontab.owner, dialect).convert()
    return Imported(yaml=document.text(), schedules=len(document.names), problems=document.problems)


class _Document:
    def __init__(self) -> None:
        self.names = Names()
        self.problems: list[Diagnostic] = []
        self._anchors: dict[str, str] = {}  # by their text: one for each state of the variables
        self._expanded_size = 0
        self._body: list[str] = []

    def add_gap(self) -> None:
        if self._body and self._body[-1]:
            self._body.append("")

    def add_comment(self, line: str) -> None:
        self._body.append(f"  {writing.comment(line)}")

    def add_schedule(self, stem: str, settings: str, keys: Written, path: str) -> None:
        self._expanded_size += len(settings)
        if self._expanded_size > MAX_BYTES // 4:  # a character takes up to four bytes
            cause = "with its variables repeated for each job, the crontab is too large for a schedules file"
            raise InvalidFile([Diagnostic(path, 0, cause, "import it in parts")])
        anchor = self._anchors.setdefault(settings, f"cron-{len(self._anchors) + 1}".removesuffix("-1"))
        self._body += [f"  {writing.scalar(self.names.claim(stem))}:", f"    <<: *{anchor}"]
        self._body += [*writing.block(keys, "    "), ""]

    def text(self) -> str:
        settings = [f"x-{anchor}: &{anchor}\n{text}\n" for text, anchor in self._anchors.items()]
        return "\n".join([_HEADER, *settings, "schedules:", *self._body]).rstrip("\n") + "\n"


class _Converter:
    """Adds one crontab to the document."""

    def __init__(
        self, document: _Document, crontab: Crontab, host: Host, system: bool, dialect: Dialect | None
    ) -> None:
        self._document = document
        self._crontab = crontab
        self._system = system
        self._dialect = dialect
        self._scope = LineContext(host.zone, dialect, mails_owner=bool(dialect) and host.has_sendmail)
        self._settings: str | None = None  # the scope's keys, as text
        self._has_tasks = False
        self._owner: Written = {} if system else {"user": host.user, "cwd": host.home}
        if crontab.owner:
            self._owner = {"user": crontab.owner, "cwd": _home_of(crontab.owner)}
        # A server's crontabs may be imported one by one and included side by side, so names must not meet.
        file_name = os.path.basename(crontab.path)
        self._prefix = file_name if (system or crontab.owner) and file_name not in ("crontab", "-") else ""

    def convert(self) -> None:
        text = self._crontab.data.decode("utf-8-sig", errors="surrogateescape")
        # Within a line, a carriage return may be part of the command, as in a call of sed or tr.
        written = text.split("\n" if "\n" in text else "\r")
        lines = list(enumerate((line.removesuffix("\r").lstrip(" \t") for line in written), start=1))
        if self._dialect is Dialect.SUPERCRONIC:  # its variables hold for the whole file
            lines.sort(key=lambda numbered: not is_setting(numbered[1]))
        for number, line in lines:
            if not line.strip():
                self._document.add_gap()
            elif line.startswith("#"):
                self._document.add_comment(line)
            else:
                try:
                    notes = self._convert(line)
                except Invalid as error:
                    notes = [(f"not imported: {error.cause}", error.fix)]
                    self._document.add_comment(f"# NOT IMPORTED (line {number}): {line}")
                self._document.problems += [diagnostic((self._crontab.path, number), *note) for note in notes]

    def _convert(self, line: str) -> list[Note]:
        item = read_line(line, system=self._system, dialect=self._dialect)
        if isinstance(item, Setting):
            self._settings = None
            notes = list(self._scope.set(item.name, item.value))
        else:
            notes = self._add_task(item)
        return notes if notes or self._dialect else list(self._where_crons_differ(line, item))

    def _add_task(self, task: Task) -> list[Note]:
        if self._scope.zone is None:
            raise Invalid("the CRON_TZ in force is not a zone", "correct that, and import again")
        if not self._system:
            self._refuse_user_column(task)
        timing = crons.timing_keys(task.timing, self._dialect, seed=task.command)
        as_timing(timing)

        keys: Written = {**timing, **command_keys(task, self._scope.shell)}
        if task.user:
            keys["user"] = task.user
            if "HOME" not in self._scope.env:
                keys["cwd"] = _home_of(task.user)
        if task.timing.lower() == REBOOT:
            keys["misfire"] = "once"  # however long after the boot the runner starts
        if task.mails_only_failures:
            keys["notify_output"] = False
        self._settings = self._settings or "\n".join(writing.block(self._scope.keys(self._owner), "  "))
        name = name_of_command(task.command, self._prefix)
        self._document.add_schedule(name, self._settings, keys, self._crontab.path)
        self._has_tasks = True
        return [] if self._dialect is Dialect.SUPERCRONIC else list(_surprises(task, str(timing["cron"])))

    def _refuse_user_column(self, task: Task) -> None:
        # In a container, supercronic is often given /etc/crontab.
        if self._crontab.is_in_etc and self._dialect is not Dialect.SUPERCRONIC:
            raise Invalid("the lines of this file have a user column", "add --system")
        if begins_with_user(task.command, self._scope.env.get("PATH", os.environ.get("PATH", ""))):
            raise Invalid(
                f"{task.command.split()[0]!r} looks like a user column",
                "for /etc/crontab and /etc/cron.d, add --system; for a program, give its full path",
            )

    def _where_crons_differ(self, line: str, item: Setting | Task) -> Iterator[Note]:
        dialects = [dialect for dialect in Dialect if not self._system or dialect is not Dialect.SUPERCRONIC]
        if isinstance(item, Setting):
            if self._has_tasks and not self._system:
                yield "supercronic would give this variable to the entries above it too", NAME_THE_CRON
            return
        meaning = self._meaning(line, None)
        if others := [dialect for dialect in dialects if self._meaning(line, dialect) != meaning]:
            yield f"this line means something else, or nothing, to: {', '.join(others)}", NAME_THE_CRON
        elif self._scope.env["PATH"] == crons.DEBIAN_PATH and (program := program_in_sbin(item.command)):
            yield f"{program} is on cronie's PATH, but not on Debian's, which was kept", NAME_THE_CRON

    def _meaning(self, line: str, dialect: Dialect | None) -> tuple[Timing, str, str | None] | None:
        try:
            task = read_line(line, system=self._system, dialect=dialect)
            assert isinstance(task, Task)
            return as_timing(crons.timing_keys(task.timing, dialect, seed="")), task.command, task.stdin
        except Invalid:
            return None


def _surprises(task: Task, cron: str) -> Iterator[Note]:
    if "~" in task.timing:
        yield f"{task.timing!r} became {cron!r}, where cronie draws again at each load", ""
    elif cron.split()[:2] != task.timing.split()[:2]:
        yield (
            f"cron runs {task.timing!r} as {cron!r}, and so will recur",
            "for a longer interval, use `every`",
        )
    if wrapped := crons.backward_range(cron):
        yield f"recur wraps the range {wrapped} around, which most crons do not", "check `recur next`"
    if task.stdin is not None:
        yield (
            "as under cron, the command ends at its first % and the rest is its input",
            "if the % belongs to the command, as in `date +%F`, join them again: recur needs no escape",
        )


def _home_of(user: str) -> str:
    """Service accounts often have a home that doesn't exist, in which no job could start."""
    home = os.path.expanduser(f"~{user}")
    return "/" if os.path.isabs(home) and not os.path.isdir(home) else f"~{user}"
