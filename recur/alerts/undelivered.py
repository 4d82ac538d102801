"""Why a message was not delivered, and what is worth trying next."""

import time
from email.utils import parsedate_to_datetime
from http.client import responses

from recur.errors import RecurError

_MESSAGE_REFUSED = (400, 413, 415, 422)
_ADDRESS_DENIED = (401, 403, 404, 405, 410)
_FORBIDDEN = 403  # the answer both to a bad token and, from a firewall, to text that it distrusts


class Undelivered(RecurError):
    """The cause is safe to store and to log. The fix may quote what a command printed."""

    def __init__(
        self,
        cause: str,
        fix: str = "",
        *,
        is_final: bool = False,
        is_denied: bool = False,
        blames_text: bool = False,
        retry_after: float = 0,
        reached: tuple[str, ...] = (),
    ) -> None:
        super().__init__(cause, fix)
        self.is_final = is_final  # another try would be refused too, or would reach someone twice
        self.is_denied = is_denied  # the address or its credentials are said to be wrong
        self.blames_text = blames_text  # the titles alone may be accepted
        self.retry_after = retry_after  # in seconds
        self.reached = reached  # as in Address, if this try has added to it


class HttpFailure(Undelivered):
    def __init__(self, status: int, retry_after: str | None) -> None:
        cause, fix = f"HTTP {status} {responses.get(status, '')}".strip(), "check the URL and its credentials"
        if 300 <= status < 400:
            cause, fix = f"{cause}: redirects are not followed", "give the URL that it leads to"
        super().__init__(
            cause,
            fix,
            is_final=status in _MESSAGE_REFUSED,
            is_denied=status in _ADDRESS_DENIED or 300 <= status < 400,
            blames_text=status in (*_MESSAGE_REFUSED, _FORBIDDEN),
            retry_after=_seconds_to_wait(retry_after or "0"),
        )
        self.status = status


def _seconds_to_wait(retry_after: str) -> float:
    """The header holds seconds or a date."""
    if retry_after.strip().replace(".", "", 1).isdecimal():
        return float(retry_after)
    try:
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (ValueError, OverflowError):
        return 0
