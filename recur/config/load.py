"""Reads a schedules file, and those it includes, into a Config."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping

import msgspec

from recur.config import keys, sources
from recur.config.assemble import Assembler
from recur.config.dependencies import check_dependencies
from recur.config.entries import Entry, Place, Report, read_entry
from recur.config.keys import Context, Fields
from recur.config.nodes import MAX_BYTES, MAX_SCHEDULES, MAX_VALUES, TOO_MANY_SCHEDULES, count_values
from recur.config.values import fold_keys, listed, read_mapping, read_name, read_text
from recur.config.yaml import Size, parse
from recur.errors import Invalid, InvalidFile
from recur.model.definition import Config, Settings
from recur.model.timing import TIMING_KEYS, Calendar
from recur.timing.calendar import merge_calendars, read_exclusion


def load(path: str) -> Config:
    """Raises InvalidFile, with everything that is wrong."""
    path = os.path.abspath(path)
    report = Report()
    files = _Files(report)
    files.read_all(path)
    if not files.whole:  # every name defined in the unread part would seem unknown
        raise InvalidFile(report.errors)

    main = files.tops[0]
    settings = _settings(main)
    calendars = {
        name: _calendar(name, entry, report)
        for name, entry in files.entries("calendars", keys.CALENDAR_FIELDS, {})
    }
    context = Context(os.path.dirname(path), calendars)
    defaults = read_entry(
        keys.DEFAULT_FIELDS, main.section("defaults"), main.place("defaults"), context, report
    )
    if count_values(defaults.node) * files.counts.total() > MAX_VALUES:
        cause = f"repeated for each entry, `defaults` is over the limit of {MAX_VALUES:,} values"
        raise report.stop(defaults.place(), cause, "move variables to an `env_file`")
    assembler = Assembler(defaults, None if "queues" in main.faulty else settings.queues, report)
    for name, entry in files.entries("jobs", keys.JOB_FIELDS, calendars):
        assembler.add_job(name, entry)
    for name, entry in files.entries("schedules", keys.SCHEDULE_FIELDS, calendars):
        assembler.add_schedule(name, entry)
    assembler.finish()
    check_dependencies(assembler.schedules, assembler.dependents, assembler.new_names, report)
    if report.errors:
        raise InvalidFile(report.errors)
    return Config(
        path=path,
        settings=settings,
        calendars=calendars,
        default_timing=_as_written(defaults, TIMING_KEYS),
        jobs=assembler.jobs,
        schedules=assembler.schedules,
        renamed_from={name: old_name for old_name, name in assembler.new_names.items()},
        places=assembler.places,
        includes=tuple(files.patterns),
        missing_folders=tuple(files.missing_folders),
        warnings=tuple(sorted(report.warnings)),
        machine_warnings=frozenset(report.machine_warnings),
    )


def _as_written(entry: Entry, names: Mapping[str, object]) -> dict[str, list[str]]:
    """But a zone has its IANA spelling, so that a runner can use it without the file's readers."""
    written = {**fold_keys(read_mapping(entry.node)), "timezone": entry.text("timezone")}
    return {
        name: list(map(str, listed(written[name])))
        for name, value in entry.only(names).items()
        if value is not None
    }


def _settings(main: Entry) -> Settings:
    queues = msgspec.convert(main.values.get("queues", {}), dict[str, keys.Queue])
    of_queues = {
        "queues": {name: queue.limit for name, queue in queues.items()},
        "dedicated": [name for name, queue in queues.items() if queue.dedicated],
    }
    return msgspec.convert(main.only(keys.SETTING_FIELDS) | of_queues, Settings)


def _calendar(name: str, entry: Entry, report: Report) -> Calendar:
    try:
        read_exclusion(name)
    except Invalid:
        pass
    else:
        report.error(entry.place(), f"in `exclude`, {name!r} already means days", "rename the calendar")
    return merge_calendars([part for part in entry.values.values() if isinstance(part, Calendar)])


class _Files:
    """The top level of the main file, and then of each file that it leads to."""

    def __init__(self, report: Report) -> None:
        self.report = report
        self.tops: list[Entry] = []
        self.patterns: dict[str, None] = {}
        self.missing_folders: list[str] = []
        self.whole = True
        self._seen: set[str] = set()
        self._room = MAX_BYTES
        self._size = Size()
        self.counts: Counter[str] = Counter()

    def read_all(self, path: str) -> None:
        self._read(path, keys.FILE_FIELDS, (path, 0))
        for top in self.tops:  # grows as files are found
            patterns = top.values.get("include")
            for index, written in enumerate(patterns if isinstance(patterns, tuple) else ()):
                self._include(written, top.place("include", index))

    def entries(
        self, section: str, fields: Fields, calendars: Mapping[str, Calendar]
    ) -> Iterator[tuple[str, Entry]]:
        seen: dict[str, Place] = {}
        for top in self.tops:
            nodes, context = top.section(section), Context(os.path.dirname(top.path), calendars)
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
                yield name, read_entry(fields, node, place, context, self.report)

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
        if not paths and not os.path.isdir(folder := sources.fixed_folder(pattern)):
            self.missing_folders.append(folder)
            self.report.warn_of_machine(
                place, f"include: there is no folder {folder!r}", "create it, or check the path"
            )
        for path in paths:
            self._read(path, keys.INCLUDED_FIELDS, place)

    def _read(self, path: str, fields: Fields, named_at: Place) -> None:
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
        node = parse(data, path, self.report, self._size)
        if node is None:
            self.whole = False
            return
        top = read_entry(fields, node, (path, 1), Context(), self.report)
        self.tops.append(top)
        self.counts.update({section: len(top.section(section)) for section in ("jobs", "schedules")})
        if self.counts["schedules"] > MAX_SCHEDULES:
            raise self.report.stop(top.place("schedules"), *TOO_MANY_SCHEDULES)


def _storable(path: str) -> str:
    try:
        return read_text(path)
    except Invalid:
        raise Invalid(f"the path {path!r} is not UTF-8 text", "rename it") from None
