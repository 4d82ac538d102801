"""How definitions combine: the file with its overrides, and an old one with a new one."""

from collections.abc import Iterable
from enum import Enum, auto

from recur.errors import Invalid
from recur.model.definition import KEYS
from recur.model.job import MISFIRE_KEYS, Job
from recur.model.keys import Group, KeyValues, names_in
from recur.model.timing import TIMING_KEYS, TIMING_KINDS, Timing
from recur.timing.checks import check

CADENCE_KEYS = names_in(TIMING_KEYS, Group.CADENCE)
CALENDAR_KEYS = names_in(TIMING_KEYS, Group.CALENDAR)
TIME_KEYS = names_in(TIMING_KEYS, Group.KIND, Group.CADENCE, Group.PHASE, Group.FIRST_RUN)
_GRID_FIELDS = (*names_in(TIMING_KEYS, Group.KIND, Group.CADENCE, Group.PHASE), "first_slot")
_BOUND_FIELDS = names_in(TIMING_KEYS, Group.CALENDAR, Group.BOUND)


class Edit(Enum):
    NONE = auto()
    BOUNDS = auto()  # what is owed stays owed
    GRID = auto()  # the slots themselves move


def classify(old: Timing, new: Timing) -> Edit:
    """Both are as they were saved."""
    if differing(old, new, _GRID_FIELDS):
        return Edit.GRID
    return Edit.BOUNDS if differing(old, new, _BOUND_FIELDS) else Edit.NONE


def differing(old: Timing | Job, new: Timing | Job, names: Iterable[str]) -> list[str]:
    """Those of the named fields in which two records differ."""
    return [] if old == new else [name for name in names if getattr(old, name) != getattr(new, name)]


def keys_that_move_dates(old: Timing, new: Timing) -> list[str]:
    """Those that differ, other than the times of day, the calendar and the bounds."""
    return [name for name in differing(old, new, _GRID_FIELDS) if name not in ("at", "timezone")]


def overridden(declared: Timing, overrides: KeyValues) -> Timing:
    """Raises Invalid if they make no timing together."""
    return declared if TIMING_KEYS.keys().isdisjoint(overrides) else check(overrides.laid_over(declared))


def with_changes(timing: Timing, job: Job, overrides: KeyValues, changes: KeyValues) -> KeyValues:
    """The overrides after a reschedule. `timing` and `job` are as declared."""
    kinds = [kind for kind in TIMING_KINDS if changes.get(kind)]
    displaced = (*TIMING_KINDS, *(() if "every" in kinds else CADENCE_KEYS)) if kinds else ()
    declared = KeyValues.of(timing) | KeyValues.of(job)
    return KeyValues(
        (name, value)
        for name, value in (overrides | dict.fromkeys(displaced) | changes).items()
        if _or_default(name, value) != _or_default(name, declared.get(name))
    )


def _or_default(name: str, value: object) -> object:
    return KEYS[name].default if value is None else value


def surviving(overrides: KeyValues, edited: Iterable[str], old: Timing, new: Timing) -> KeyValues:
    """The overrides that outlast an edit of those keys in the file, where the timing went from old to new."""
    kept = overrides.without(edited)
    if old.kind != new.kind:
        return kept.only(MISFIRE_KEYS)
    if old.kind in overrides and old.kind not in kept and kept.only(TIMING_KINDS):
        # An override of the kind of timing is several keys, which make sense only together.
        kept = kept.without((*TIMING_KINDS, *CADENCE_KEYS))
    try:
        overridden(new, kept)
    except Invalid:
        return kept.only(MISFIRE_KEYS)
    return kept
