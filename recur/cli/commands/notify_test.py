"""recur notify-test"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import typer

from recur.cli import state
from recur.cli.layout import wrapped
from recur.cli.options import Json, OptionalName
from recur.cli.terminal import Screen, print_json, print_lines, say
from recur.cli.views.names import some_of
from recur.errors import Invalid, NotFound, RecurError
from recur.model.declared import Keys
from recur.model.recorded import Alert
from recur.ops.alerts import addressing, digest, outbox
from recur.ops.alerts.addressing import Address
from recur.runner import deliver
from recur.units import plural

_AT_ONCE = 16


def command(
    name: OptionalName = None,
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
        if name or pings:
            raise Invalid("--discard is for the whole state", "give it alone")
        _discard(as_json=as_json)
        return
    with state.opened() as session:
        found = addressing.users(session.db, name, pings=pings)
        body = f"This is a test, sent by {session.actor}."
        test = Alert(0, session.db.now(), 0, "test", name, None, {}, {}, "test alert", body)
    if not found:
        key = "ping" if pings else "notify"
        raise NotFound(
            f"{name} has no `{key}`" if name else f"no job has a `{key}`",
            "add one in the file, and run `recur sync`",
        )
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        results = list(pool.map(lambda pair: _tried(test, *pair, is_ping=pings), found))
    if as_json:
        print_json(results)
    else:
        print_lines(_lines(Screen(), results))
    if not all(result["delivered"] for result in results):
        raise typer.Exit(1)


def _discard(*, as_json: bool) -> None:
    with state.opened() as session:
        count = outbox.discard_undelivered(session)
    if as_json:
        print_json({"discarded": count})
    else:
        say(f"{plural(count, 'undelivered alert')} discarded.")


def _tried(test: Alert, address: Address, users: list[str], *, is_ping: bool) -> Keys:
    result = {"target": address.label, "used_by": users, "delivered": True, "error": None, "fix": None}
    try:
        if is_ping:
            deliver.ping(address, "log", test.body, None)
        else:
            deliver.send(address, digest.compose([test], {test.kind: 1}, test.created))
    except RecurError as error:
        result |= {"delivered": False, "error": error.cause, "fix": error.fix}
    return result


def _lines(screen: Screen, results: list[Keys]) -> Iterator[str]:
    for result in results:
        verdict = screen.paint("sent    ", "good") if result["delivered"] else screen.paint("failed  ", "bad")
        why = "" if result["delivered"] else f": {result['error']}"
        yield from wrapped(screen, f"{result['target']} ({some_of(result['used_by'])}){why}", first=verdict)
        if result["fix"]:
            yield from wrapped(screen, result["fix"], "dim", first=" " * 8)
