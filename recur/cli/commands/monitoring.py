"""Commands for watching recur from outside: metrics, the dashboard, a test of the alerts, and dismissal."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Annotated

import typer

from recur.actions.dismiss import dismiss as dismiss_failures
from recur.actions.notify import Delivery, send_tests
from recur.actions.state import discard_undelivered
from recur.cli import state
from recur.cli.dashboard_flags import (
    DEFAULT_HOST,
    DEFAULT_PORT,
    Host,
    Port,
    PublicUrl,
    ReadOnly,
    require_web_extra,
)
from recur.cli.options import Having, Json, Names, selector_of
from recur.cli.terminal import note, print_blocks, print_json, say, warn
from recur.errors import Invalid, Refused
from recur.model.event import Actor
from recur.queries.location import locate_as_owner
from recur.queries.metrics import samples
from recur.render.blocks import Block, Line, Style
from recur.render.metrics import OPENING, metrics_text
from recur.session import open_session
from recur.units import plural
from recur.wording import some_of


def metrics(
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="Replace this file atomically, for node_exporter."
        ),
    ] = None,
) -> None:
    """Print the state as Prometheus metrics.

    Examples:
      recur metrics
      recur metrics --output /var/lib/prometheus/node-exporter/recur.prom
    """
    with state.opened() as session:
        text = metrics_text(samples(session.db))
    if output is None or output == "-":
        sys.stdout.buffer.write(text.encode())
    else:
        write_metrics(text, output)


def write_metrics(text: str, path: str) -> None:
    """A reader sees the old file or the new one, never a part. Anyone may read it, as an exporter must."""
    target = os.path.realpath(path)
    if os.path.exists(target) and not _holds_metrics(target):
        raise Refused(
            f"{target} exists, and is not a file of recur's metrics", "name another, such as recur.prom"
        )
    try:
        # node_exporter reads only names that end in .prom.
        descriptor, draft = tempfile.mkstemp(".tmp", ".recur-", os.path.dirname(target))
        try:
            with open(descriptor, "w", encoding="utf-8") as file:
                file.write(text)
            os.chmod(draft, 0o644)
            os.replace(draft, target)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)
    except OSError as error:
        raise Refused(
            f"can't write {path}: {error.strerror}", "its folder must exist, and be writable by this user"
        ) from None


def _holds_metrics(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(OPENING)) in (b"", OPENING.encode())


def dismiss(
    names: Names = None,
    having: Having = None,
    as_json: Json = False,
) -> None:
    """Stop counting failed hooks, and failed runs that have no schedule, as trouble. Their history stays.

    Examples:
      recur dismiss backup
      recur dismiss '*'
    """
    selector = selector_of(names, having)
    with state.opened() as session:
        count = dismiss_failures(session, selector)
    if as_json:
        print_json({"dismissed": count})
    else:
        say(f"{plural(count, 'failure')} of {selector} dismissed.")


def dashboard(
    host: Host = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    read_only: ReadOnly = False,
    public_url: PublicUrl = None,
    no_link: Annotated[
        bool, typer.Option("--no-link", help="Make no link: admit only the tokens of `recur token`.")
    ] = False,
) -> None:
    """Serve a web page of the schedules and the HTTP API, until stopped, and print a link to the page.

    Whoever has the link can run your jobs. Each start makes a new one. The API at /api/v1, and /metrics,
    take a token from `recur token create`, which also signs in to the page.

    Examples:
      recur dashboard
      recur dashboard --read-only --public-url https://example.org/recur
    """
    require_web_extra()
    from recur.web.config import ServerConfig, read_public_url
    from recur.web.server import listen, server
    from recur.web.suspension import suspend_between_requests

    public, prefix = read_public_url(public_url) if public_url else (None, "")
    config = ServerConfig(host=host, read_only=read_only, public=public, prefix=prefix, has_link=not no_link)
    with state.opened() as session:
        actor = Actor.user(f"{session.actor.name} (dashboard)")
    with listen(host, port) as listener:
        serving = server(config, partial(open_session, locate_as_owner(), actor=actor))
        suspend_between_requests()
        port = listener.getsockname()[1]
        if not config.is_loopback:
            warn(f"{host} is open to other machines, in plain HTTP; an SSH tunnel or a TLS proxy is safer")
        if no_link:
            note(f"Listening on {host}, port {port}. Sign in with a token from `recur token create`:")
        else:
            may = "see your jobs and their output" if read_only else "run your jobs"
            note(f"Listening on {host}, port {port}. Whoever has this link can {may}:")
        say(config.link(port))
        sys.stdout.flush()
        serving.run([listener])


def notify_test(
    names: Names = None,
    having: Having = None,
    pings: Annotated[
        bool, typer.Option("--pings", help="Test `ping` URLs instead, at /log, which changes no check.")
    ] = False,
    discard: Annotated[
        bool, typer.Option("--discard", help="Send nothing, and give up on the alerts that keep failing.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Send a test alert to each target, now, and say how it went. Exits 1 if any fails.

    A ${VARIABLE} is filled from this shell's environment, which may not be the runner's.

    Examples:
      recur notify-test
      recur notify-test backup
    """
    if discard:
        if names or having or pings:
            raise Invalid("--discard is for the whole state", "give it alone")
        _discard(as_json=as_json)
        return
    with state.opened() as session:
        results = send_tests(session, selector_of(names, having), pings=pings)
    if as_json:
        print_json(results)
    else:
        print_blocks(_result_blocks(results))
    if not all(result.delivered for result in results):
        raise typer.Exit(1)


def _discard(*, as_json: bool) -> None:
    with state.opened() as session:
        count = discard_undelivered(session)
    if as_json:
        print_json({"discarded": count})
    else:
        say(f"{plural(count, 'undelivered alert')} discarded.")


def _result_blocks(results: list[Delivery]) -> Iterator[Block]:
    for result in results:
        text = f"{result.target} ({some_of(result.used_by)})"
        if result.delivered:
            yield Line(text, ("sent    ", Style.GOOD))
        else:
            yield Line(f"{text}: {result.error}", ("failed  ", Style.BAD))
        if result.fix:
            yield Line((result.fix, Style.DIM), " " * 8)
