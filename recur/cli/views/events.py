"""Events, each on a line that stands alone, so that more can follow."""

from collections.abc import Iterable, Iterator

from recur.cli.layout import wrapped
from recur.cli.terminal import Screen, Style
from recur.model.recorded import Event, Level
from recur.timing.zones import to_local

_STYLES: dict[Level, Style] = {"info": "dim", "warning": "warning", "error": "bad"}


def event_lines(screen: Screen, found: Iterable[Event], zone: str, *, named: bool) -> Iterator[str]:
    for event in found:
        when = screen.paint(f"{to_local(event.time, zone):%Y-%m-%d %H:%M:%S %Z}", "dim")
        opening = f"{when}  {screen.paint(f'{event.kind:20}', _STYLES[event.level])}  "
        text = f"{event.schedule}: {event.message}" if named and event.schedule else event.message
        if not event.actor.startswith("runner@"):
            text += f" (by {event.actor})"
        yield from wrapped(screen, text, first=opening, indent=4)
