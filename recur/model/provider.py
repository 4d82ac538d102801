"""Requests to timing providers. A provider is users' code, so it runs between transactions."""

from msgspec import Struct

from recur.errors import ProviderFailed
from recur.model.job import Job
from recur.model.timing import Instant, Slot, Timing


class RequestKey(Struct, frozen=True):
    """A result is filed under this, so it is not found once the schedule or its cursor has changed."""

    schedule: str
    version: int
    after: Instant


class ProviderRequest(Struct, frozen=True, kw_only=True):
    """For the slots later than `after`: all up to `through`, and then `at_least` more."""

    job: Job
    timing: Timing
    after: Instant
    through: Instant
    at_least: int


class ProviderResult(Struct, frozen=True, kw_only=True):
    through: Instant  # the slots are complete up to here
    slots: tuple[Slot, ...] = ()
    is_partial: bool = False  # it ran out of time or room, so `through` is its last slot
    failure: ProviderFailed | None = None
