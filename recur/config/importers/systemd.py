"""Turns systemd timers into a schedules file: a schedule for each, and a warning for each difference."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from recur.config.entries import diagnostic
from recur.config.importers import writing
from recur.config.importers.timer import Timer
from recur.config.importers.unit_files import UnitFolders, Unsupported
from recur.config.importers.writing import Imported, Names, Written
from recur.config.values import LONGEST_NAME
from recur.errors import Diagnostic, Invalid, NotFound
from recur.model.timing import REBOOT, Instant

_HEADER = """\
# Imported from systemd timers. The x-systemd settings are systemd's defaults.
# Unlike systemd, recur skips a slot that comes while the last run is still going, and does not
# lose one whose time a clock change skips. Add `notify: URL` to hear of failures.
"""


def import_systemd(paths: Sequence[str], *, zone: str, home: str, now: Instant) -> Imported:
    """Each path is a timer's file, its name, or a folder. `home` is where a user's own units are."""
    timers = dict.fromkeys(timer for path in paths for timer in _timers_at(path, home))
    document = _Document(zone, now)
    for folders, name in timers:
        document.add(folders, name)
    return Imported(
        yaml=document.text(), schedules=len(document.names), problems=sorted({*document.problems})
    )


def _timers_at(text: str, home: str) -> Iterator[tuple[UnitFolders, str]]:
    path = Path(text)
    if path.is_dir():
        folders = UnitFolders.around(path, home)
        names = {timer.name for pattern in ("*.timer", "*.wants/*.timer") for timer in path.glob(pattern)}
        yield from ((folders, name) for name in sorted(names) if not _has_instance(name, names))
        return
    if path.suffix == ".service":
        raise Invalid(f"{text} is a service, which has no timing", f"give its timer: {path.stem}.timer")
    name = path.name.removesuffix(".timer") + ".timer"
    candidates = [UnitFolders.around(path.parent, home)]
    if text == path.name and not os.path.lexists(path):
        candidates[:0] = [UnitFolders.of_system(Path("/")), UnitFolders.of_user(home)]
    if not (known := [folders for folders in candidates if folders.find(name)]):
        raise NotFound(f"there is no timer {text!r}", "list them with: systemctl list-timers --all")
    yield known[0], name


def _has_instance(name: str, names: set[str]) -> bool:
    return name.endswith("@.timer") and any(other.startswith(name[:-6]) for other in names - {name})


class _Document:
    def __init__(self, zone: str, now: Instant) -> None:
        self.names = Names()
        self.problems: list[Diagnostic] = []
        self._zone = zone
        self._now = now
        self._anchors: dict[str | None, str] = {}  # by the home of a user's manager
        self._timers_to_stop: dict[str, list[str]] = {}  # by the command that does it
        self._locks: dict[tuple[UnitFolders, str], str] = {}  # by service
        self._body: list[str] = []

    def add(self, folders: UnitFolders, name: str) -> None:
        try:
            timer = Timer(folders, name, self._zone, self._now)
        except Unsupported as error:
            self.problems.append(diagnostic(error.place, f"not imported: {error.cause}", error.fix))
            self._body += [writing.comment(f"  # NOT IMPORTED ({name}): {error.cause}"), ""]
            return
        self.problems += timer.problems
        self._body += [writing.comment(f"  # {line}") for line in timer.comments()]
        if timer.stop_command:
            self._timers_to_stop.setdefault(timer.stop_command, []).append(name)
        self._add_schedules(timer, folders)

    def _add_schedules(self, timer: Timer, folders: UnitFolders) -> None:
        stem = re.sub("[^A-Za-z0-9._:@-]+", "-", timer.unit.name.removesuffix(".timer"))[: LONGEST_NAME - 20]
        stem = stem if re.match("[A-Za-z0-9]", stem) and not stem.isdigit() else f"timer-{stem}"
        anchor = self._anchors.setdefault(
            folders.home, f"systemd-{len(self._anchors) + 1}".removesuffix("-1")
        )
        job = ""
        for index, trigger in enumerate(timer.triggers):
            name = self.names.claim(f"{stem}-boot" if index and trigger.keys.get("cron") == REBOOT else stem)
            # systemd never runs a service twice at once, whichever timer starts it.
            lock = self._locks.setdefault((folders, timer.service.name), name)
            keys = trigger.keys | timer.shared_keys
            self._body.append(f"  {writing.scalar(name)}:")
            if job and not trigger.delay:
                # The anchor would override the job's keys, and the job has the first schedule's `misfire`.
                keys = {"job": job} | keys
                keys.setdefault("timezone", self._zone)
                keys.setdefault("misfire", "once")
            else:
                self._body.append(f"    <<: *{anchor}")
                keys |= timer.job_keys(trigger.delay) | ({"lock": lock} if lock != name else {})
                job = job if trigger.delay else name
            self._body += [*writing.block(keys, "    "), ""]

    def text(self) -> str:
        lines = _HEADER.splitlines()
        if self._timers_to_stop:
            lines.append("# Before recur runs these, stop the timers, or both would run each job:")
        lines += [
            writing.comment(f"#   {how} {shlex.join(names)}") for how, names in self._timers_to_stop.items()
        ]
        for home, anchor in self._anchors.items():
            account: Written = {"cwd": home} if home else {"user": "root", "cwd": "/"}
            keys: Written = {"timezone": self._zone, **account, "stop_grace": "90s"}
            lines += ["", f"x-{anchor}: &{anchor}", *writing.block(keys, "  ")]
        return "\n".join([*lines, "", "schedules:", *self._body]).rstrip("\n") + "\n"
