"""recur dashboard"""

import sys
from functools import partial
from importlib.util import find_spec
from typing import Annotated

import typer

from recur.cli import state
from recur.cli.terminal import note, say, warn
from recur.extras import missing_extra
from recur.runner.sessions import open_session
from recur.web.site import Site, read_public_url


def command(
    host: Annotated[str, typer.Option(metavar="H", help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The port; 0 takes any that is free.")
    ] = 8377,
    read_only: Annotated[bool, typer.Option("--read-only", help="Show all, and change nothing.")] = False,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where a reverse proxy shows it, with any path.")
    ] = None,
) -> None:
    """Serve a web page of the schedules, until stopped, and print the link that opens it.

    Whoever has the link can run your jobs. Each start makes a new one.

    Examples:
      recur dashboard
      recur dashboard --read-only --public-url https://example.org/recur
    """
    if not all(map(find_spec, ("jinja2", "starlette", "uvicorn"))):
        raise missing_extra("web", "the dashboard")
    from recur.web.server import listen, server

    site = Site(host, read_only, *read_public_url(public_url)) if public_url else Site(host, read_only)
    with state.opened() as session:
        actor = f"{session.actor} (dashboard)"
    with listen(host, port) as listener:
        serving = server(site, partial(open_session, state.location(), actor=actor))
        port = listener.getsockname()[1]
        if not site.is_loopback:
            warn(f"{host} is open to other machines, in plain HTTP; an SSH tunnel or a TLS proxy is safer")
        may = "see your jobs and their output" if read_only else "run your jobs"
        note(f"Listening on {host}, port {port}. Whoever has this link can {may}:")
        say(site.link(port))
        sys.stdout.flush()
        serving.run([listener])
