"""Asking a `provider` for slots, in a process of its own."""

import os

import tzdata  # type: ignore[import-untyped, unused-ignore]

from recur.errors import ProviderFailed
from recur.model.declared import Instant, Job, Slot, Timing
from recur.runner.environment import CannotStart
from recur.runner.oneshot import run_once
from recur.runner.supervisor import guest
from recur.runner.supervisor.system import describe_exit
from recur.timing.zones import zone_data_version

TIME_LIMIT = 10
MOST_SLOTS = 100_000
_REPLY_LIMIT = 20 * MOST_SLOTS


def ask(
    job: Job,
    timing: Timing,
    after: Instant,
    through: Instant,
    at_least: int = 1,
    *,
    limit: float = TIME_LIMIT,
) -> list[Slot]:
    """The slots later than `after`: `at_least` of them, and up to the first that is later than `through`.

    The list stops short where the provider ends the series, and at MOST_SLOTS. Blocks; safe in any thread.
    """
    subject = f"the provider {timing.provider}"
    zone = timing.timezone, _zone_folders()
    sources = guest.sources("call", "provider")
    request = guest.bundle(sources, timing.provider, zone, after, through, at_least, MOST_SLOTS, limit)
    interpreter = job._replace(command=None, call=timing.provider, args=None, log_limit=_REPLY_LIMIT)
    try:
        status, stdout, stderr = run_once(interpreter, stdin=request, timeout=limit)
    except CannotStart as error:
        raise ProviderFailed(f"{subject} could not be started: {error}") from None
    if status is None:
        raise ProviderFailed(f"{subject} took longer than the limit of {limit:g} s")
    verb, _, reply = stdout.decode(errors="replace").rpartition("\n")[2].partition(" ")
    if verb == "slots" and status == 0:
        return [int(word) for word in reply.split()]
    if verb == "fault":
        raise ProviderFailed(f"{subject} {reply}")
    last_words = guest.last_line(stderr)
    raise ProviderFailed(f"{subject} {describe_exit(status)}" + (f": {last_words}" if last_words else ""))


def _zone_folders() -> list[str]:
    """Where the provider should look before the system's zone data, to agree with the runner."""
    in_use = zone_data_version() == tzdata.IANA_VERSION
    return [os.path.join(os.path.dirname(tzdata.__file__), "zoneinfo")] if in_use else []
