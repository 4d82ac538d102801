"""What a command prints after an action."""

from recur.cli.terminal import print_json, say
from recur.ops.shared.reply import Reply
from recur.ops.shared.session import Session
from recur.queries.records import run_records, schedule_records
from recur.render.json import schedule_json


def of_runs(session: Session, reply: Reply, *, as_json: bool) -> None:
    if as_json:
        print_json(run_records(session.db, reply.runs))
    else:
        say(reply.message)


def of_schedules(session: Session, reply: Reply, *, as_json: bool) -> None:
    if as_json:
        now = session.db.now()
        print_json([schedule_json(record, now) for record in schedule_records(session.db, reply.schedules)])
    else:
        say(reply.message)


def of_data(reply: Reply, *, as_json: bool) -> None:
    if as_json:
        print_json(reply.data)
    else:
        say(reply.message)
