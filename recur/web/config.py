"""Where the dashboard is served, and who may use it."""

import ipaddress
import re
import secrets
import socket
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from msgspec import Struct

from recur.errors import Invalid

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_AUTHORITY = r"(?P<host>[a-z0-9_.-]+|\[[0-9a-f:.]+\])(?::(?P<port>[0-9]{1,5}))?"


class WebOrigin(Struct, frozen=True):
    scheme: str
    host: str
    port: int

    @staticmethod
    def of(scheme: str, authority: str) -> "WebOrigin | None":
        match = re.fullmatch(_AUTHORITY, authority.lower())
        if not match or scheme not in _DEFAULT_PORTS:
            return None
        port = int(match["port"] or _DEFAULT_PORTS[scheme])
        return WebOrigin(scheme, match["host"].strip("[]"), port) if 0 < port < 2**16 else None

    def __str__(self) -> str:
        """As a browser spells it."""
        host = f"[{self.host}]" if ":" in self.host else self.host
        port = "" if self.port == _DEFAULT_PORTS[self.scheme] else f":{self.port}"
        return f"{self.scheme}://{host}{port}"


@dataclass(frozen=True, kw_only=True)
class ServerConfig:
    host: str = "127.0.0.1"
    read_only: bool = False
    public: WebOrigin | None = None  # a reverse proxy's
    prefix: str = ""  # the path under which that proxy shows it
    has_link: bool = True  # whether `token` opens the pages, as stored tokens do
    token: str = field(default_factory=lambda: secrets.token_urlsafe(32), repr=False)

    @property
    def is_loopback(self) -> bool:
        address = _address(self.host)
        return address.is_loopback if address else self.host == "localhost"

    @property
    def _is_everywhere(self) -> bool:
        address = _address(self.host)
        return address is not None and address.is_unspecified

    def origin_of(self, host_header: str) -> WebOrigin | None:
        """Where the browser believes it is. None for a name that someone else may have pointed here."""
        if self.public and WebOrigin.of(self.public.scheme, host_header) == self.public:
            return self.public
        origin = WebOrigin.of("http", host_header)
        # Any port will do, since a tunnel's near end has its own.
        return origin if origin and self._answers_to(origin.host) else None

    def _answers_to(self, host: str) -> bool:
        if host in (*_LOOPBACK_NAMES, self.host.lower()):
            return True
        return self._is_everywhere and (_address(host) is not None or host == socket.gethostname().lower())

    def is_token(self, given: str) -> bool:
        return self.has_link and secrets.compare_digest(given.encode(errors="replace"), self.token.encode())

    def link(self, port: int) -> str:
        host = socket.gethostname() if self._is_everywhere else self.host
        home = f"{self.public or WebOrigin('http', host, port)}{self.prefix}/"
        # A proxy logs queries, but a browser sends no fragment.
        return f"{home}{'#' if self.public else '?'}token={self.token}" if self.has_link else home


def read_public_url(url: str) -> tuple[WebOrigin, str]:
    """Its origin, and its path with no slash at the end."""
    error = Invalid(
        f"{url!r} can't be the dashboard's public URL",
        "write it like https://example.org or https://example.org/recur, with no user or query",
    )
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        raise error from None
    origin, prefix = WebOrigin.of(parts.scheme, parts.netloc), parts.path.rstrip("/")
    if (
        not origin
        or parts.query
        or parts.fragment
        or not re.fullmatch(r"(/[\w~-][\w.~-]*)*", prefix, re.ASCII)
    ):
        raise error
    return origin, prefix


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
