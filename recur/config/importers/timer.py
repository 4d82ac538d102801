"""Reads one systemd timer, with its service, into the keys of its schedules."""

import re
import shlex
from collections.abc import Iterator, Sequence
from datetime import date, datetime, time
from itertools import combinations

from msgspec import Struct

from recur.config.entries import Place, diagnostic
from recur.config.importers.oncalendar import CalendarEvent, keys_of_event, read_event, union
from recur.config.importers.service import ServiceJob, as_duration, convert_service, has_no_effect
from recur.config.importers.unit_commands import as_tests, conditions_of
from recur.config.importers.unit_files import (
    Directive,
    SystemdUnit,
    UnitFolders,
    Unsupported,
    read_flag,
    reading,
)
from recur.config.importers.writing import Written, as_timing
from recur.config.values import read_duration, read_period
from recur.errors import Diagnostic, Invalid
from recur.model.timing import REBOOT, Instant
from recur.timing.timeline import anchored, timeline
from recur.timing.wallclock import to_local
from recur.timing.wallclock import zone as zone_named
from recur.units import format_duration
from recur.wording import local

_AFTER_BOOT = ("OnBootSec", "OnStartupSec", "OnActiveSec")
_INTERVALS = ("OnUnitActiveSec", "OnUnitInactiveSec")
# A slot that starts on time is within any AccuracySec=.
_CARRIED = {"OnCalendar", *_AFTER_BOOT, *_INTERVALS, "Unit", "Persistent", "RemainAfterElapse", "AccuracySec"}
_CARRIED |= {"RandomizedDelaySec", "FixedRandomDelay"}
_CALENDAR_CYCLE_DAYS = 28 * 366  # after 28 years, dates fall on the same weekdays again


class Trigger(Struct, frozen=True):
    """One schedule's timing."""

    keys: Written
    delay: int = 0  # seconds after the boot


class Timer:
    """One timer with its service. Raises Unsupported if nothing of it can be imported."""

    def __init__(self, folders: UnitFolders, name: str, zone: str, now: Instant) -> None:
        self.problems: list[Diagnostic] = []
        self._zone = zone
        self._today = to_local(now, zone).date()
        self.unit = folders.load(name, (name, 0))
        if name.endswith("@.timer"):
            instance = self.unit.path.replace("@.timer", "@NAME.timer")
            raise Unsupported((self.unit.path, 0), "it is a template", f"name an instance: {instance}")
        self.service = self._load_service(folders)
        self._events = self._merged_events()
        self.triggers = [*self._calendar_triggers(), *self._relative_triggers()]
        if not self.triggers:
            raise Unsupported((self.unit.path, 0), "it has no time to come")
        self._job = convert_service(self.service, folders, name)
        self.problems += self._job.problems
        self._tests = self._own_tests(self._job) + self._job.tests
        self.shared_keys = self._jitter()  # for each of its schedules
        self.stop_command = self._check_enabled(folders)
        if self.stop_command and (triggered := folders.last_triggered(name)):
            self._report_owed_slot(triggered, now)
        self._report_dropped()

    def comments(self) -> list[str]:
        description = self.service.value("Description") or self.unit.value("Description")
        description = re.sub(
            "%(.)", lambda match: self.service.specifiers.get(match[1], match[0]), description
        )
        return list(filter(None, [description, self._job.comment]))

    def job_keys(self, delay: int) -> Written:
        command, keys = self._job.command, dict(self._job.keys)
        if delay:
            command = f"sleep {delay}\n{command if isinstance(command, str) else shlex.join(command)}"
            if "timeout" in keys:
                keys["timeout"] = format_duration(read_duration(keys["timeout"]) + delay)
        if self._tests:
            keys = {"only_if": " && ".join(dict.fromkeys(self._tests)), **keys}
        if len(self.triggers) > 1:
            keys["overlap"] = "skip"  # by default, one schedule's run would wait for another's
        return {"command": command, **keys}

    def _report(self, place: Place, cause: str, fix: str = "") -> None:
        self.problems.append(diagnostic(place, cause, fix))

    def _load_service(self, folders: UnitFolders) -> SystemdUnit:
        if not (directive := self.unit.last("Unit")):
            return folders.load(self.unit.name.removesuffix("timer") + "service", (self.unit.path, 0))
        with reading(directive):
            name = self.unit.expand(directive.value)
            if not re.fullmatch(r"\w[\w:.@\\-]*\.service", name):
                raise Invalid(f"{name} is not a service", "write a schedule that runs `systemctl start`")
        return folders.load(name.replace("@.", f"@{self.unit.specifiers['i']}."), directive.place)

    def _calendar_triggers(self) -> Iterator[Trigger]:
        events = self._events
        for (_, first), (directive, second) in combinations(events.items(), 2):
            if self._may_coincide(first, second):
                cause = "this calendar and an earlier one may be due at one instant, and are two schedules"
                self._report(directive.place, cause, "they share a lock; to be sure of one run, part them")
        misfire: Written = {} if read_flag(self.unit.value("Persistent")) else {"misfire": "skip"}
        for directive, event in events.items():
            if self._meets_clock_change(event):
                cause = "a slot falls in a clock change, where recur's rule may differ from systemd's"
                self._report(directive.place, cause, "see `recur next`, or choose another hour")
            yield Trigger({**keys_of_event(event), **misfire})

    def _merged_events(self) -> dict[Directive, CalendarEvent]:
        events: dict[Directive, CalendarEvent] = {}
        for directive in self.unit.all("OnCalendar"):
            with reading(directive):
                event = read_event(self.unit.expand(directive.value))
            if not any(event.dates(max(self._today, date(min(event.years), 1, 1)), _CALENDAR_CYCLE_DAYS)):
                self._report(directive.place, "OnCalendar= is dropped: it has no date to come")
                continue
            for earlier, other in events.items():
                if both := union(other, event):
                    events[earlier] = both
                    break
            else:
                events[directive] = event
        return events

    def _may_coincide(self, first: CalendarEvent, second: CalendarEvent) -> bool:
        if (first.zone or self._zone) != (second.zone or self._zone):
            return True
        dates = first.dates(self._today, _CALENDAR_CYCLE_DAYS)
        return bool(first.times & second.times) and any(map(second.falls_on, dates))

    def _meets_clock_change(self, event: CalendarEvent) -> bool:
        """Within a year. A timer for every hour only has one slot more or less, so it doesn't count."""
        zone = zone_named(event.zone or self._zone)
        half_hours = {time(hour, minute // 30 * 30, tzinfo=zone) for hour, minute, _ in event.times}
        if len({start.hour for start in half_hours}) == 24:
            return False
        walls = (
            datetime.combine(day, start) for day in event.dates(self._today, 366) for start in half_hours
        )
        return any(wall.utcoffset() != wall.replace(fold=1).utcoffset() for wall in walls)

    def _relative_triggers(self) -> Iterator[Trigger]:
        after_boot = self._spans(_AFTER_BOOT)
        if not (intervals := self._spans(_INTERVALS)):
            for directive, delay in after_boot.items():
                wait = f", with a sleep of {format_duration(delay)}" if delay else ""
                self._report(directive.place, f"{directive.name}= became {REBOOT}{wait}")
                yield Trigger({"cron": REBOOT}, delay)
            return
        # Each run sets all of the intervals going again, so only the shortest ever ends.
        directive = min(intervals, key=intervals.__getitem__)
        every = format_duration(intervals[directive])
        with reading(directive):
            read_period(every)
        keys: Written = {"every": every}
        self._report(
            directive.place, f"{directive.name}= became `every`: a fixed grid, whenever the last run was"
        )
        if after_boot:
            keys["first_run"] = format_duration(delay) if (delay := min(after_boot.values())) else "now"
        for directive in after_boot:
            cause = f"{directive.name}= became `first_run`; after a boot, it runs only if a slot was missed"
            self._report(directive.place, cause, f"to run at each boot too, add a schedule for {REBOOT}")
        yield Trigger(keys)

    def _spans(self, names: Sequence[str]) -> dict[Directive, int]:
        """In seconds."""
        spans = {}
        for directive in self.unit.all(*names):
            with reading(directive):
                spans[directive] = read_duration(as_duration(self.unit.expand(directive.value)))
        return spans

    def _jitter(self) -> Written:
        directive = self.unit.last("RandomizedDelaySec")
        if not directive or not (seconds := self._spans([directive.name])[directive]):
            return {}
        if not read_flag(self.unit.value("FixedRandomDelay")):
            self._report(
                directive.place, "RandomizedDelaySec= became `jitter`, one fixed delay for every run"
            )
        return {"jitter": format_duration(seconds)}

    def _own_tests(self, job: ServiceJob) -> list[str]:
        """systemd checks a timer's conditions as it starts the timer. Checking at each run is no looser."""
        tests = as_tests(self.unit, conditions_of(self.unit, "Condition", "Assert"))
        if tests and "user" in job.keys:
            self._report(
                (self.unit.path, 0), "its conditions were checked as root, and now are as the job's user"
            )
        return tests

    def _check_enabled(self, folders: UnitFolders) -> str | None:
        """Returns the command that stops it for good, if it is enabled."""
        if not folders.is_installed:
            return None
        if not folders.is_enabled(self.unit.name):
            self.shared_keys["enabled"] = False
            cause = "the timer is not enabled, so it has `enabled: false`"
            self._report((self.unit.path, 0), cause, "remove that key to have it run")
            return None
        # Another unit may start a timer that is only disabled, but one's own file can't be masked.
        verb = "disable" if re.search(r"/(etc|\.config)/systemd/", self.unit.path) else "mask"
        return f"systemctl {'--user ' if folders.home else ''}{verb} --now"

    def _report_owed_slot(self, triggered: Instant, now: Instant) -> None:
        """systemd may still be holding a past slot back, and a new schedule has only the slots to come."""
        if not read_flag(self.unit.value("Persistent")):
            return
        for directive, event in self._events.items():
            timing = as_timing({"timezone": self._zone, **keys_of_event(event)})
            slot = timeline(anchored(timing, now=triggered)).after(triggered)
            if slot is not None and slot <= now:
                cause = f"systemd has yet to run the slot of {local(slot, self._zone)}, and recur won't"
                self._report(directive.place, cause, "once recur has taken over, trigger the schedule")
                return

    def _report_dropped(self) -> None:
        handled = conditions_of(self.unit, "Condition", "Assert")
        for directive in self.unit.directives:
            if not (
                directive.name in _CARRIED
                or directive in handled
                or has_no_effect(directive, self.service.name)
            ):
                self._report(directive.place, f"{directive.name}= of a timer is dropped")
