"""What an acting command prints."""

from recur.cli.terminal import print_json, say
from recur.ops.reports import shapes
from recur.ops.reports.overview import overview_of
from recur.ops.shared.reply import Reply
from recur.store.database import Database


def of_runs(db: Database, reply: Reply, *, as_json: bool) -> None:
    if as_json:
        print_json(shapes.runs_json(db, reply.runs))
    else:
        say(reply.message)


def of_schedules(db: Database, reply: Reply, *, as_json: bool) -> None:
    if as_json:
        print_json(shapes.schedules_json(db, overview_of(db, reply.schedules).schedules))
    else:
        say(reply.message)


def of_data(reply: Reply, *, as_json: bool) -> None:
    if as_json:
        print_json(reply.data)
    else:
        say(reply.message)
