"""Reads a schedules file, and those it includes, into a Config."""

import os
from collections import Counter
from collections.abc import Iterator

from recur.config import shapes, sources
from recur.config.assemble import Assembler
from recur.config.document import Spent, parse
from recur.config.entry import Entry, read_entry
from recur.config.limits import MAX_BYTES, MAX_SCHEDULES, MAX_VALUES, TOO_MANY_SCHEDULES
from recur.config.report import Place, Report
from recur.config.tree import count_values
from recur.config.values import read_name, read_text
from recur.errors import Invalid, InvalidFile
from recur.model.declared import Config, Settings


def load(path: str) -> Config:
    """Raises InvalidFile, with everything that is wrong."""
    path = os.path.abspath(path)
    report = Report()
    files = _Files(report)
    files.read_all(path)
    if not files.whole:  # every name defined in the unread part would seem unknown
        raise InvalidFile(report.errors)

    main = files.tops[0]
    settings = Settings(
        **{key: main.keys[key] for key in ("concurrency", "queues", "keep") if key in main.keys}
    )
    defaults = read_entry(shapes.DefaultKeys, main.keys.get("defaults", ""), main.place("defaults"), report)
    if count_values(defaults.node) * files.counts.total() > MAX_VALUES:
        cause = f"repeated for each entry, `defaults` is over the limit of {MAX_VALUES:,} values"
        raise report.stop(defaults.place(), cause, "move variables to an `env_file`")
    assembler = Assembler(defaults, None if "queues" in main.faulty else settings.queues, report)
    for name, entry in files.entries("calendars", shapes.CalendarKeys):
        assembler.add_calendar(name, entry)
    for name, entry in files.entries("jobs", shapes.JobKeys):
        assembler.add_job(name, entry)
    for name, entry in files.entries("schedules", shapes.ScheduleKeys):
        assembler.add_schedule(name, entry)
    assembler.finish()
    if report.errors:
        raise InvalidFile(report.errors)
    return Config(
        path=path,
        settings=settings,
        jobs=assembler.jobs,
        schedules=assembler.schedules,
        warnings=sorted(report.warnings),
        includes=list(files.patterns),
        calendars=assembler.calendars,
    )


class _Files:
    """The top level of the main file, and then of each file that it leads to."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.tops: list[Entry] = []
        self.patterns: dict[str, None] = {}
        self.whole = True
        self._seen: set[str] = set()
        self._room = MAX_BYTES
        self._spent = Spent()
        self.counts: Counter[str] = Counter()

    def read_all(self, path: str) -> None:
        self._read(path, shapes.FileKeys, (path, 0))
        for top in self.tops:  # grows as files are found
            for index, written in enumerate(top.keys.get("include") or ()):
                self._include(written, top.place("include", index))

    def entries(self, section: str, shape: type) -> Iterator[tuple[str, Entry]]:
        seen: dict[str, Place] = {}
        for top in self.tops:
            nodes = top.keys.get(section, {})
            for written, node in nodes.items():
                name, place = written, (top.path, nodes.lines[written])
                try:
                    name = read_name(written)
                except Invalid as error:
                    self.report.error(place, error.cause, error.fix)
                if name in seen:
                    other = "{}:{}".format(*seen[name])
                    self.report.error(
                        place, f"{name!r} appears twice: here and at {other}", "rename or remove one"
                    )
                seen[name] = place
                yield name, read_entry(shape, node, place, self.report)

    def _include(self, written: str, place: Place) -> None:
        pattern = sources.absolute_pattern(written, os.path.dirname(place[0]))
        if pattern in self.patterns:
            return
        self.patterns[pattern] = None
        try:
            paths = sources.matching(pattern)
        except Invalid as error:
            self.report.error(place, f"include: {error.cause}", error.fix)
            return
        for path in paths:
            self._read(path, shapes.IncludedKeys, place)

    def _read(self, path: str, shape: type, named_at: Place) -> None:
        try:
            identity = os.path.realpath(_storable(path))
            if identity in self._seen:
                return
            self._seen.add(identity)
            data = sources.read_bytes(path, self._room)
        except Invalid as error:
            self.report.error(named_at, error.cause, error.fix)
            self.whole = self.whole and bool(self.tops)
            return
        self._room -= len(data)
        node, self._spent = parse(data, path, self.report, self._spent)
        if node is None:
            self.whole = False
            return
        top = read_entry(shape, node, (path, 1), self.report)
        self.tops.append(top)
        self.counts.update({section: len(top.keys.get(section, ())) for section in ("jobs", "schedules")})
        if self.counts["schedules"] > MAX_SCHEDULES:
            raise self.report.stop(top.place("schedules"), *TOO_MANY_SCHEDULES)


def _storable(path: str) -> str:
    try:
        return read_text(path)
    except Invalid:
        raise Invalid(f"the path {path!r} is not UTF-8 text", "rename it") from None
