"""When a schedule is due.

Values are canonical, so two spellings of one meaning compare equal. Instants are seconds since the
epoch, which leaves no zone to compare wrongly. Slots and durations are whole seconds.
"""

from enum import StrEnum
from typing import Annotated, Any

from recur.model.keys import Group, Syntax, key, keys_of, names_in
from recur.structs import Stored, defaults_of, replace

Instant = float
Slot = int
Seconds = int
Span = tuple[int, int]
Spans = tuple[Span, ...]
"""A set of integers, as sorted spans that include both ends and don't touch."""
Dates = tuple[tuple[str, str], ...]
"""Ranges of days, each as its ISO first and last, sorted and merged."""

REBOOT = "@reboot"


class Shift(StrEnum):
    NEXT = "next"
    PREVIOUS = "previous"


class Calendar(Stored, frozen=True, kw_only=True):
    """The days on which there is no slot, with named calendars already folded in."""

    weekdays: tuple[int, ...] = ()  # Monday is 0
    dates: Dates = ()
    dates_key: str = ""  # only in a stored row, in place of many dates; see store/calendars.py
    holidays: tuple[str, ...] = ()  # IT, GB-ENG, NYSE
    holidays_version: str = ""  # so that new holiday data is a calendar edit
    written: tuple[str, ...] = ()  # outside the file: the words given, so that their calendars are followed


class Timing(Stored, frozen=True, kw_only=True):
    """Exactly one key of the group KIND is set, except in a follower's, which has none."""

    cron: Annotated[
        str | None,
        key(
            Syntax.CRON,
            "A cron expression: five fields, six with seconds first, or a macro such as @daily.",
            group=Group.KIND,
            unsettable=False,
            aliases=("schedule", "crontab"),
        ),
    ] = None
    rrule: Annotated[
        str | None,
        key(
            Syntax.RRULE,
            "An RFC 5545 rule, such as FREQ=MONTHLY;BYDAY=1MO.",
            group=Group.KIND,
            unsettable=False,
        ),
    ] = None
    every: Annotated[
        str | None,
        key(
            Syntax.CADENCE,
            "A cadence: 15m, hour, day, weekday, 2 weeks, month, year.",
            group=Group.KIND,
            unsettable=False,
            aliases=("interval",),
        ),
    ] = None
    provider: Annotated[
        str | None,
        key(
            Syntax.FUNCTION,
            "A module:function that gives the slot after a time.",
            group=Group.KIND,
            unsettable=False,
        ),
    ] = None
    # 09:00:00, or :05:00 for an elapsed cadence
    at: Annotated[
        tuple[str, ...],
        key(
            Syntax.TIMES,
            "With `every`: times of day, or an offset like :05.",
            group=Group.CADENCE,
            aliases=("time",),
        ),
    ] = ()
    days: Annotated[
        tuple[str, ...],
        key(Syntax.DAYS, "With `every`: mon-fri, 15, last, 1st mon, 3rd workday.", group=Group.CADENCE),
    ] = ()
    months: Annotated[
        tuple[int, ...], key(Syntax.MONTHS, "With `every`: only in these months.", group=Group.CADENCE)
    ] = ()
    timezone: Annotated[
        str,
        key(
            Syntax.ZONE,
            "An IANA zone, such as Europe/Rome.",
            group=Group.PHASE,
            in_defaults=True,
            unsettable=False,
            aliases=("tz", "zone"),
        ),
    ] = "UTC"
    start: Annotated[
        str | None, key(Syntax.START, "No slot before this local date or time.", group=Group.PHASE)
    ] = None
    until: Annotated[
        str | None, key(Syntax.END, "No slot from this local time, or after this date.", group=Group.BOUND)
    ] = None
    max_runs: Annotated[int | None, key(Syntax.COUNT, "Finish after this many runs.", group=Group.BOUND)] = (
        None
    )
    first_run: Annotated[
        str | None, key(Syntax.FIRST_RUN, "One earlier slot: now, a delay or a time.", group=Group.FIRST_RUN)
    ] = None
    exclude: Annotated[
        Calendar | None,
        key(
            Syntax.CALENDAR,
            "Weekdays, dates, a..b ranges and calendars on which there is no slot.",
            group=Group.CALENDAR,
            in_defaults=True,
        ),
    ] = None
    shift: Annotated[
        Shift | None,
        key(
            Syntax.CHOICE, "Move an excluded slot to the next or the previous open day.", group=Group.CALENDAR
        ),
    ] = None
    jitter: Annotated[
        Seconds,
        key(
            Syntax.DURATION,
            "Start up to this much later, by a fixed offset.",
            group=Group.BOUND,
            in_defaults=True,
        ),
    ] = 0
    after: Annotated[
        tuple[str, ...],
        key(
            Syntax.NAMES,
            "Schedules that must succeed first. With no timing, it follows the first of them.",
            group=Group.UPSTREAM,
            aliases=("depends_on", "needs", "requires", "upstream"),
        ),
    ] = ()

    # The rest are not keys. They are fixed when a timing is saved.
    anchor: Slot = 0  # the moment of saving; `start` takes its place when set
    anchor_zone: str | None = None  # the zone that gave the anchor its local date, if not `timezone`
    first_slot: Slot | None = None  # what `first_run` came to
    spent: Spans = ()  # the identities of slots ahead that are already handled, or skipped
    provided: tuple[Slot, ...] = ()  # a provider's answers, in order

    @property
    def kind(self) -> str:
        """The name of its key of the group KIND; a follower's is `after`."""
        return next((name for name in TIMING_KINDS if getattr(self, name)), "after")

    @property
    def leader(self) -> str | None:
        """The schedule that a follower follows."""
        return self.after[0] if self.after and self.kind == "after" else None

    @property
    def is_reboot(self) -> bool:
        return self.cron == REBOOT

    @property
    def written(self) -> "Timing":
        """Its keys alone, without what was fixed on saving."""
        return replace(self, **_NOT_YET_FIXED)


TIMING_KEYS = keys_of(Timing)
_NOT_YET_FIXED: dict[str, Any] = {
    name: value for name, value in defaults_of(Timing).items() if name not in TIMING_KEYS
}
TIMING_KINDS = names_in(TIMING_KEYS, Group.KIND)
CLOCK_KEYS = tuple(name for name, each in TIMING_KEYS.items() if each.group is not Group.UPSTREAM)
"""Those that say when on the clock. A command can give these; only the file has `after`."""
