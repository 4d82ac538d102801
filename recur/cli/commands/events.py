"""recur events"""

import sys
import time
from collections.abc import Sequence
from functools import partial
from typing import Annotated

import typer

from recur.cli import limits, state
from recur.cli.options import Json, OptionalName, Since
from recur.cli.terminal import Screen, print_json, print_lines, say
from recur.cli.views.events import event_lines
from recur.cli.zones import read_time, zone_of
from recur.errors import nearest
from recur.model.recorded import Event
from recur.ops.reports import shapes
from recur.ops.reports.feed import Feed
from recur.ops.shared import find
from recur.ops.shared.wording import printable
from recur.store import event_kinds, events
from recur.store.database import Database

_BETWEEN_LOOKS = 0.2


def command(
    name: OptionalName = None,
    kind: Annotated[
        str | None, typer.Option(metavar="K", help="Such as run.failed; or run, for every kind under it.")
    ] = None,
    since: Since = None,
    limit: limits.Limit = None,
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing new ones, until Ctrl-C.")
    ] = False,
    as_json: Json = False,
) -> None:
    """List what happened and who did it, oldest first.

    Examples:
      recur events backup --since yesterday
      recur events --kind run.failed --follow --json
    """
    kind = kind and printable(kind)  # the databases choke on half a character
    with state.opened() as session:
        db = session.db
        with db.reading():
            matching = partial(
                events.newest, db, schedule=find.schedule(db, name).name if name else None, kind=kind
            )
            found = matching(since=read_time(db, since, name), limit=limits.chosen(limit, since))
            feed = Feed(db, matching) if follow else None
        zone = zone_of(db, name)

        def show(some: Sequence[Event]) -> None:
            if as_json:
                for event in some:
                    print_json(shapes.event_json(event), one_line=True)
            else:
                print_lines(event_lines(Screen(), some, zone, named=not name))
            sys.stdout.flush()

        while feed:
            show(found)
            time.sleep(_BETWEEN_LOOKS)
            found = feed.news()
        if as_json:
            print_json(list(map(shapes.event_json, found)))
        elif found:
            show(found)
        else:
            say(f"No event matches.{_nearest_kind(db, kind) if kind else ''}")
    limits.note_if_reached(limit, since, len(found))


def _nearest_kind(db: Database, kind: str) -> str:
    known = {word for one in event_kinds.recorded(db) for word in (one, one.partition(".")[0])}
    close = nearest(kind, known)
    return f" The nearest kind on record is {close}." if close and close != kind else ""
