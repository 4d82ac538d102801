"""The command that merges the file into the state."""

from typing import Annotated

import typer

from recur.actions import sync as actions
from recur.cli import schedules_file, state
from recur.cli.options import DryRun, Json
from recur.cli.terminal import print_blocks, print_json, warn
from recur.queries.health import live_runners
from recur.render.plan import plan_blocks, plan_json
from recur.render.replies import warnings_of_sync


def sync(
    dry_run: DryRun = False,
    rebase: Annotated[
        bool,
        typer.Option("--rebase", help="Keep each retimed schedule's place in its period, where allowed."),
    ] = False,
    force: Annotated[
        bool,
        typer.Option(
            "--force", help="Allow removing every schedule, a missing folder, or another project's file."
        ),
    ] = False,
    as_json: Json = False,
    jobs: Annotated[bool, typer.Option("--jobs", help="With --json, list the jobs that change too.")] = False,
) -> None:
    """Merge the file into the state, and print what changed. A live runner follows at once.

    Examples:
      recur sync --dry-run
      recur sync --file /srv/app/current/schedules.yaml
    """
    with state.opened_if_any() as session:
        copy = actions.read_file(schedules_file.find(session))
        if session:
            plan = actions.sync(session, copy, dry_run=dry_run, rebase=rebase, force=force)
        else:
            plan = actions.first_sync(state.opened, copy, dry_run=dry_run)
        has_runner = bool(session and live_runners(session.db))
    for warning in warnings_of_sync(plan.warnings):
        warn(warning)
    if as_json:
        print_json(plan_json(plan, with_jobs=jobs))
    else:
        print_blocks(plan_blocks(plan, copy.config.path, dry_run=dry_run, has_runner=has_runner))
