"""recur reschedule"""

from typing import Annotated

import typer

from recur.cli import replies, state, timing_flags
from recur.cli.options import DryRun, IfVersion, Json, Name
from recur.ops.reschedule import reschedule


@timing_flags.with_flags()
def command(
    name: Name,
    rebase: Annotated[
        bool, typer.Option("--rebase", help="Keep its place: today's run is neither repeated nor dropped.")
    ] = False,
    reset: Annotated[
        bool, typer.Option("--reset", help="Drop its overrides, and go back to the file.")
    ] = False,
    dry_run: DryRun = False,
    if_version: IfVersion = None,
    as_json: Json = False,
    **flags: timing_flags.Value,
) -> None:
    """Change when a schedule fires. Each flag overrides that key of the file; `none` unsets one.

    Without --rebase, the next run is the first slot after now, and slots that were owed are discarded.

    Examples:
      recur reschedule daily-report --at 10:00 --rebase
      recur reschedule cleanup --cron '0 */6 * * *' --dry-run
      recur reschedule daily-report --reset
    """
    with state.opened() as session:
        changes = timing_flags.given(flags)
        reply = reschedule(
            session, name, changes, rebase=rebase, reset=reset, dry_run=dry_run, if_version=if_version
        )
    replies.of_data(reply, as_json=as_json)
