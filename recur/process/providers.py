"""Asking a `provider` for slots, in a process of its own."""

import os
import time

import tzdata  # type: ignore[import-untyped, unused-ignore]

from recur.errors import ProviderFailed
from recur.model.provider import ProviderRequest, ProviderResult
from recur.process import child
from recur.process.environment import CannotStart
from recur.process.oneshot import run_once
from recur.structs import replace
from recur.timing.wallclock import zone_data_version

TIME_LIMIT_SECONDS = 10
MOST_SLOTS = 100_000
_LARGEST_REPLY_BYTES = 20 * MOST_SLOTS


def ask(request: ProviderRequest, *, limit: float = TIME_LIMIT_SECONDS) -> ProviderResult:
    """The slots later than `after`: `at_least` of them, and up to the first that is later than `through`.

    The list stops short where the provider ends the series. It is partial if it stops at MOST_SLOTS, or for
    want of time. Raises ProviderFailed. Blocks; safe in any thread.
    """
    timing = request.timing
    subject = f"the provider {timing.provider}"
    program = child.bundle(
        child.read_sources("call", "provider"),
        target=timing.provider,
        setup=request.job.setup,
        zone=timing.timezone,
        zone_folders=_zone_folders(),
        after=request.after,
        through=request.through,
        at_least=request.at_least,
        at_most=MOST_SLOTS,
        limit=limit,
        stop_by=time.time() + limit / 2,
    )
    interpreter = replace(
        request.job, command=None, call=timing.provider, args=None, log_limit=_LARGEST_REPLY_BYTES
    )
    try:
        result = run_once(interpreter, stdin=program, timeout=limit)
    except CannotStart as error:
        raise ProviderFailed(f"{subject} could not be started: {error}") from None
    if result.status is None:
        raise ProviderFailed(f"{subject} took longer than the limit of {limit:g} s")
    verb, reply = result.reply()
    if verb in ("slots", "partial") and result.status == 0:
        slots = tuple(map(int, reply.split()))
        if verb == "partial" and slots[-1] < request.through:
            return ProviderResult(through=slots[-1], slots=slots, is_partial=True)
        return ProviderResult(through=request.through, slots=slots)
    raise ProviderFailed(f"{subject} {reply if verb == 'fault' else result.explain_exit()}")


def _zone_folders() -> list[str]:
    """Where the provider should look before the system's zone data, to agree with the runner."""
    in_use = zone_data_version() == tzdata.IANA_VERSION
    return [os.path.join(os.path.dirname(tzdata.__file__), "zoneinfo")] if in_use else []
