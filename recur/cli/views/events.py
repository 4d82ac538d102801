"""Events, each on a line that stands alone, so that more can follow."""

from collections.abc import Iterable, Iterator

from recur.cli.layout import wrapped
from recur.cli.terminal import Screen, Style
from recur.model.recorded import Event, Level
from recur.timing.zones import to_local

_STYLES: dict[Level, Style] = {"info": "", "warning": "warning", "error": "bad"}
_ROOM_FOR_KINDS = 120


def event_lines(screen: Screen, found: Iterable[Event], zone: str, *, named: bool) -> Iterator[str]:
    is_narrow = screen.width is not None and screen.width < _ROOM_FOR_KINDS
    for event in found:
        time = to_local(event.time, zone)
        opening = (
            f"{time:%b %d %H:%M:%S %Z}" if is_narrow else f"{time:%Y-%m-%d %H:%M:%S %Z}  {event.kind:21}"
        )
        text = f"{event.schedule}: {event.message}" if named and event.schedule else event.message
        if not event.actor.startswith("runner@"):
            text += f" (by {event.actor})"
        sign = " " if event.level == "info" else screen.paint("!", _STYLES[event.level])
        yield from wrapped(
            screen, text, _STYLES[event.level], first=f"{screen.paint(opening, 'dim')} {sign} "
        )
