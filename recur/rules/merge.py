"""How definitions combine: a job with its schedule, the file with overrides, the old with the new."""

from enum import Enum

from recur.errors import Invalid
from recur.model.declared import MISFIRE_KEYS, SETTLED_KEYS, TIMING_KEYS, TIMING_KINDS, Job, Keys, Timing
from recur.timing.keys import check_keys

CADENCE_KEYS = ("at", "days", "months")
CALENDAR_KEYS = ("exclude", "shift")
_GRID_KEYS = (*TIMING_KINDS, *CADENCE_KEYS, "timezone", "start", "first_slot")
_BOUND_KEYS = (*CALENDAR_KEYS, "until", "max_runs", "jitter")
_DEFAULTS = {key: getattr(Job(), key) for key in MISFIRE_KEYS} | {"timezone": Timing().timezone}


class Edit(Enum):
    NONE = "none"
    BOUNDS = "bounds"  # what is owed stays owed
    GRID = "grid"  # the slots themselves move


def classify(old: Keys, new: Keys) -> Edit:
    """Both are settled timings."""
    if differ(old, new, _GRID_KEYS):
        return Edit.GRID
    return Edit.BOUNDS if differ(old, new, _BOUND_KEYS) else Edit.NONE


def differ(old: Keys, new: Keys, keys: tuple[str, ...]) -> bool:
    return any(old.get(key) != new.get(key) for key in keys)


def job_keys(shared: Keys, own: Keys, overrides: Keys) -> Keys:
    keys = shared | own
    if "env" in own:
        keys["env"] = shared.get("env", {}) | own["env"]
    return _overridden(keys, overrides, MISFIRE_KEYS) if overrides else keys


def timing_keys(declared: Keys, overrides: Keys) -> Keys:
    if overrides.keys() & TIMING_KEYS:
        return check_keys(_overridden(declared, overrides, TIMING_KEYS))
    return declared


def written_keys(settled: Keys) -> Keys:
    return {key: value for key, value in settled.items() if key not in SETTLED_KEYS}


def _overridden(keys: Keys, overrides: Keys, among: frozenset[str]) -> Keys:
    merged = keys | {key: value for key, value in overrides.items() if key in among}
    return {key: value for key, value in merged.items() if value is not None}


def with_changes(declared: Keys, overrides: Keys, changes: Keys) -> Keys:
    """The overrides after a reschedule. `declared` holds the file's timing keys and job keys."""
    kinds = [kind for kind in TIMING_KINDS if changes.get(kind)]
    displaced = (*TIMING_KINDS, *(() if "every" in kinds else CADENCE_KEYS)) if kinds else ()
    wanted = overrides | dict.fromkeys(displaced) | changes
    return {
        key: value
        for key, value in wanted.items()
        if _meaning(key, value) != _meaning(key, declared.get(key))
    }


def _meaning(key: str, value: object) -> object:
    if value is None:
        return _DEFAULTS.get(key)
    return None if key in TIMING_KEYS and not value else value


def surviving(overrides: Keys, old: Keys, new: Keys) -> Keys:
    """The overrides that outlast an edit of the file, from the keys `old` to the keys `new`."""
    edited = {key for key in overrides if old.get(key) != new.get(key)}
    kept = {key: value for key, value in overrides.items() if key in (TIMING_KEYS | MISFIRE_KEYS) - edited}
    if any((kind in old) != (kind in new) for kind in TIMING_KINDS):
        return {key: value for key, value in kept.items() if key in MISFIRE_KEYS}
    if edited.intersection(TIMING_KINDS) and any(
        kind in overrides and kind not in old for kind in TIMING_KINDS
    ):
        # An override of the kind of timing is several keys, which make sense only together.
        together = (*TIMING_KINDS, *CADENCE_KEYS)
        kept = {key: value for key, value in kept.items() if key not in together}
    try:
        timing_keys({key: new[key] for key in TIMING_KEYS & new.keys()}, kept)
    except Invalid:
        return {key: value for key, value in kept.items() if key in MISFIRE_KEYS}
    return kept
