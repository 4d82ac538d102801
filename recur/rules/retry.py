"""Whether a failed attempt is followed by another."""

from recur.model.declared import Retry


def delay_after(failures: int, retry: Retry) -> float | None:
    """Seconds until the next attempt, or None when the retries are spent."""
    if failures > retry.times:
        return None
    try:
        return min(retry.delay * float(retry.backoff) ** (failures - 1), retry.max_delay)
    except OverflowError:
        return retry.max_delay if retry.delay else 0
