"""Whether a timing's keys make sense together."""

from datetime import date, datetime
from functools import lru_cache

from recur.errors import Invalid
from recur.model.declared import REBOOT, TIMING_KINDS, Calendar, Keys, Timing
from recur.timing import cron_syntax
from recur.timing.anchors import end_of, start_of
from recur.timing.cadence_syntax import parse_every
from recur.timing.clock import END, clock_of
from recur.timing.days import SHORT_WEEKDAYS, datetime_of, day_of, wall_of
from recur.timing.layout import Layout
from recur.timing.rrule_syntax import parse_rule
from recur.units import DAY

# A timing may take its day from the anchor, so it never fires only if it doesn't from any of a week's.
_SAMPLE_ANCHORS = [day_of(date(2024, 1, day)) * DAY for day in range(1, 8)]


def check_keys(keys: Keys) -> Keys:
    """Canonical keys without their defaults, or Invalid if together they make no timing."""
    keys = {key: value for key, value in keys.items() if value}
    kind = _kind(keys)
    if kind == "cron" and keys["cron"].startswith("FREQ="):
        kind, keys["rrule"] = "rrule", keys.pop("cron")
    if kind == "every":
        _check_cadence(keys)
    else:
        _check_no_cadence_keys(keys, kind)
    if "shift" in keys and "exclude" not in keys:
        raise Invalid("`shift` has no excluded days to move slots off", "add `exclude`", key="shift")
    _check_bounds(keys)
    _check_fires(keys, kind)
    if keys.get("timezone") == "UTC":
        del keys["timezone"]
    return keys


def _kind(keys: Keys) -> str:
    kinds = [kind for kind in TIMING_KINDS if kind in keys]
    if not kinds:
        raise Invalid("nothing says when to run", "add one of `cron`, `rrule`, `every` or `provider`")
    if len(kinds) > 1:
        raise Invalid(f"`{kinds[0]}` and `{kinds[1]}` both say when to run", "keep one of them", key=kinds[1])
    return kinds[0]


def _check_no_cadence_keys(keys: Keys, kind: str) -> None:
    for key in ("at", "days", "months"):
        if key in keys:
            raise Invalid(
                f"`{key}` goes with `every`, not with `{kind}`",
                f"say it in `{kind}`, or use `every`",
                key=key,
            )
    if keys.get("cron") == REBOOT:
        for key in ("first_run", "shift"):
            if key in keys:
                raise Invalid(f"`{key}` doesn't apply to {REBOOT}", f"leave `{key}` out", key=key)


def _check_cadence(keys: Keys) -> None:
    every = keys["every"]
    unit = parse_every(every).unit
    for time in keys.get("at", ()):
        if unit and time.startswith(":"):
            fix = "give a time of day, like 09:05, or use `every: hour`"
            raise Invalid(f"`at: {time}` has no hour, which `every: {every}` needs", fix, key="at")
        if not unit and not time.startswith(":"):
            fix = "give minutes past the hour, like :05; or set `start`; or use `every: day`"
            raise Invalid(f"`every: {every}` counts elapsed time, so it can't be at {time}", fix, key="at")
    for key in ("days", "months"):
        if not unit and key in keys:
            fix = "use `exclude` to leave days out, or use `cron`"
            raise Invalid(f"`every: {every}` counts elapsed time, so it takes no `{key}`", fix, key=key)
    for day in keys.get("days", ()):
        if unit in ("day", "week") and day not in SHORT_WEEKDAYS:
            fix = "name weekdays, like mon, or use `every: month`"
            raise Invalid(f"{day!r} is a day of the month, but the cadence is `{every}`", fix, key="days")
        if unit in ("month", "year") and day in SHORT_WEEKDAYS:
            fix = f"write `first {day}` or `last {day}`, or use `every: week`"
            raise Invalid(f"with `every: {every}`, {day!r} doesn't say which one", fix, key="days")
    if keys.get("at") == ["00:00:00"] or (keys.get("at") == [":00:00"] and "start" not in keys):
        del keys["at"]
    if len(keys.get("months", ())) == 12 and unit != "year":
        del keys["months"]


def _check_bounds(keys: Keys) -> None:
    if not keys.keys() & {"start", "until"}:
        return
    clock = clock_of(keys.get("timezone", "UTC"))
    for key in ("start", "until"):
        if keys.get(key, "").endswith("Z"):
            instant = min(wall_of(datetime.fromisoformat(keys[key])), END)
            if clock.instant(clock.wall(instant)) == instant:  # the second pass has no local spelling
                local = datetime_of(clock.wall(instant)).isoformat()
                keys[key] = local.removesuffix("T00:00:00") if key == "start" else local
    if "until" in keys and end_of(keys["until"], clock) <= start_of(keys.get("start"), clock):
        cause = f"`until` ({keys['until']}) is not after `start` ({keys.get('start', '1900')})"
        raise Invalid(cause, "move one of them", key="until")


def _check_fires(keys: Keys, kind: str) -> None:
    exclude = Timing.from_keys({"exclude": keys["exclude"]}).exclude if "exclude" in keys else None
    if exclude and len(exclude.weekdays) == 7:
        raise Invalid("the calendar excludes every day of the week", "leave a day open", key="exclude")
    if kind == "provider" or keys.get("cron") == REBOOT:
        return
    days = (kind, _day_part(kind, keys[kind]), tuple(keys.get("days", ())), tuple(keys.get("months", ())))
    if not _can_fire(*days, exclude, keys.get("shift")):
        if exclude and _can_fire(*days, None, None):
            fix = "exclude less, or add `shift: next` or `shift: previous`"
            raise Invalid("it never fires: every slot is on an excluded day", fix, key="exclude")
        fix = "check that its days exist in its months"
        raise Invalid(f"{keys[kind]!r} never fires: no date matches all of it", fix, key=kind)
    if "start" in keys and kind != "cron":
        timing = Timing.from_keys(keys)._replace(until=None)
        layout = Layout(timing)
        if layout.after(layout.begin - 1) is None:
            cause = f"{keys[kind]!r} never fires when counted from {keys['start']}"
            raise Invalid(
                cause, "move `start`, which gives it its phase and any day left unsaid", key="start"
            )


def _day_part(kind: str, value: str) -> str:
    """A timing with at least the same days, and nothing else that many schedules would differ by."""
    if kind == "cron":
        return "0 0 " + " ".join(cron_syntax.split(value)[3:])
    if kind == "every":
        return value if value == "weekday" else parse_every(value).unit or "day"
    rule = parse_rule(value)
    if rule.bysetpos:
        return str(rule._replace(interval=1))
    return str(rule._replace(interval=1, byhour=(), byminute=(), bysecond=()))


@lru_cache(maxsize=4096)
def _can_fire(
    kind: str,
    value: str,
    days: tuple[str, ...],
    months: tuple[int, ...],
    exclude: Calendar | None,
    shift: str | None,
) -> bool:
    timing = Timing.from_keys({kind: value, "shift": shift})._replace(
        days=days, months=months, exclude=exclude
    )
    anchors = _SAMPLE_ANCHORS[:1] if kind == "cron" or days else _SAMPLE_ANCHORS
    return any(Layout(timing._replace(anchor=anchor)).after(anchor) is not None for anchor in anchors)
