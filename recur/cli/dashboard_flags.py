"""The flags that `recur dashboard` shares with `recur unit --dashboard`."""

from importlib.util import find_spec
from typing import Annotated

import typer

from recur.cli.options import whole_number
from recur.errors import missing_extra

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8377

Host = Annotated[str, typer.Option(metavar="H", help="The address to listen on.")]
Port = Annotated[
    int, typer.Option(metavar="N", parser=whole_number(0, 65535), help="The port; 0 takes any that is free.")
]
ReadOnly = Annotated[bool, typer.Option("--read-only", help="Show all, and change nothing.")]
PublicUrl = Annotated[
    str | None, typer.Option(metavar="URL", help="Where a reverse proxy shows it, with any path.")
]


def require_web_extra() -> None:
    if not all(map(find_spec, ("jinja2", "starlette", "uvicorn"))):
        raise missing_extra("web", "the dashboard")


def as_flags(host: str, port: int, public_url: str | None, *, read_only: bool) -> list[str]:
    """Those that are not at their defaults."""
    flags = [] if host == DEFAULT_HOST else ["--host", host]
    if port != DEFAULT_PORT:
        flags += ["--port", str(port)]
    if public_url:
        from recur.web.config import read_public_url  # slow to import

        read_public_url(public_url)  # refuse it now, and not at each start of the service
        flags += ["--public-url", public_url]
    return [*flags, "--read-only"] if read_only else flags
