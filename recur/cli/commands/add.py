"""recur add"""

from typing import Annotated, Any

import typer

from recur.cli import replies, state, timing_flags
from recur.cli.options import IfVersion, Json
from recur.config.flags import read_arg
from recur.config.values import read_text
from recur.errors import Invalid
from recur.ops import dynamic
from recur.ops.shared import find
from recur.store import jobs
from recur.store.database import Database


@timing_flags.with_flags()
def command(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new schedule's name.")],
    job: Annotated[str, typer.Option("--job", metavar="JOB", help="A job of the file.")],
    arg: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="An argument for the job. Repeatable.")
    ] = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A variable for the job. Repeatable.")
    ] = None,
    if_version: IfVersion = None,
    as_json: Json = False,
    **flags: timing_flags.Value,
) -> None:
    """Add a schedule outside the file, or replace one that was added before. Syncs leave it alone.

    Example:
      recur add report-acme --job report --every day --at 07:00 --arg acme
    """
    variables = dict(map(_variable, env or ()))
    with state.opened() as session:
        args = _arguments(session.db, job, arg or [])
        reply = dynamic.add(
            session, name, job, timing_flags.given(flags), args=args, env=variables, if_version=if_version
        )
        replies.of_schedules(session.db, reply, as_json=as_json)


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise Invalid("a value of --env has no `=`", "write --env NAME=VALUE")  # it may be a secret
    return name, value


def _arguments(db: Database, job: str, words: list[str]) -> list[Any]:
    """As in the file: a function gets numbers and booleans, and a command gets the text as typed."""
    is_function = find.has_job(db, job) and "call" in jobs.named(db, [job])[job]
    return [read_arg(word) if is_function else read_text(word) for word in words]
