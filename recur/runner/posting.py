"""One HTTP POST to a URL that is a secret. No error repeats any of it, nor any of the answer."""

import http.client
import ssl
from base64 import b64encode
from functools import cache
from urllib import request
from urllib.error import URLError
from urllib.parse import quote, unquote_to_bytes, urlsplit, urlunsplit

from recur.errors import RecurError

_ALREADY_ESCAPED = "%/:@!$&'()*+,;=?[]"
_ANSWER_READ = 100


class Undelivered(RecurError):
    """The cause is safe to store and to log. The fix may quote what a command printed."""


def post(url: str, body: bytes, content_type: str, *, timeout: float) -> bytes:
    """Returns the start of the answer. `timeout` bounds each wait, and not their sum."""
    parts = urlsplit(url)
    headers = {"Content-Type": content_type, "User-Agent": "recur"}
    credentials, _, host = parts.netloc.rpartition("@")
    if credentials:
        pair = credentials if ":" in credentials else f"{credentials}:"
        headers["Authorization"] = f"Basic {b64encode(unquote_to_bytes(pair)).decode()}"
    path, query = (quote(part, _ALREADY_ESCAPED) for part in (parts.path, parts.query))
    try:
        bare = urlunsplit((parts.scheme, host.encode("idna").decode(), path, query, ""))
        with _opener(parts.scheme).open(request.Request(bare, body, headers), timeout=timeout) as response:
            if 200 <= response.status < 300:
                return bytes(response.read1(_ANSWER_READ))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Undelivered(_cause(error), "check the address, and that the receiver is up") from None
    status = f"HTTP {response.status} {http.client.responses.get(response.status, '')}".strip()
    if 300 <= response.status < 400:
        raise Undelivered(f"{status}: redirects are not followed", "give the address that it leads to")
    raise Undelivered(status, "check the address and its credentials")


@cache
def _opener(scheme: str) -> request.OpenerDirector:
    """With no handler for redirects, which would drop the body or hand it to another host."""
    opener = request.OpenerDirector()
    opener.add_handler(request.ProxyHandler())
    opener.add_handler(request.HTTPHandler())
    if scheme == "https":
        opener.add_handler(request.HTTPSHandler(context=ssl.create_default_context()))
    opener.add_handler(request.UnknownHandler())
    return opener


def _cause(error: object) -> str:
    match error:
        case URLError():
            return _cause(error.reason)
        case TimeoutError():
            return "no answer in time"
        case ssl.SSLError():
            return f"TLS failed: {(error.reason or 'no reason given').lower().replace('_', ' ')}"
        case OSError() if error.strerror:
            return error.strerror.lower()
        case http.client.RemoteDisconnected():
            return "it hung up without an answer"
    return f"the request failed with {type(error).__name__}"
