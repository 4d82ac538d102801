"""Commands that start runs, or end them."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from recur.actions import selected
from recur.actions.backfill import Backfilled, NothingToBackfill
from recur.actions.common import Result
from recur.actions.one_offs import OneOff, book, cancel_by_key, cancel_selected
from recur.actions.runs import cancel_run, requeue_failed
from recur.actions.runs import requeue as requeue_runs
from recur.cli import replies, state
from recur.cli.one_offs import read_one_offs
from recur.cli.options import (
    Arg,
    ArgsJson,
    DryRun,
    Having,
    IfVersion,
    Json,
    Label,
    NamesOrGlobs,
    Since,
    Yes,
    complete_name,
    selector_of,
)
from recur.cli.terminal import confirm, note
from recur.config.arguments import read_arg_flags
from recur.config.labels import read_label_flags
from recur.errors import Invalid, Refused
from recur.model.schedule import ScheduleState
from recur.queries import find
from recur.queries.selector import Selector, is_function, read_time
from recur.render.replies import backfill_summary

_MOST_WITHOUT_ASKING = 100

Only = Annotated[bool, typer.Option("--only", help="Leave out its followers.")]


def trigger(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME", help="Schedules, jobs, or globs of schedules.", autocompletion=complete_name
        ),
    ] = None,
    having: Having = None,
    arg: Arg = None,
    args_json: ArgsJson = None,
    at: Annotated[
        str | None, typer.Option(metavar="T", help="Run it then: 09:00, tuesday, 2h, '2027-03-10 09:00'.")
    ] = None,
    key: Annotated[
        str | None, typer.Option(metavar="K", help="If the job has a run with this key, make no other.")
    ] = None,
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Give the run with that key this time, and any arguments and labels."),
    ] = False,
    label: Label = None,
    from_stdin: Annotated[
        bool,
        typer.Option(
            "--stdin", help="Book a one-off for each line: a JSON object of job, args, at, key and labels."
        ),
    ] = False,
    only: Only = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Show its output, and exit with the job's status.")
    ] = False,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Run a schedule or a job now, and then its followers. Its next run stays where it is.

    With arguments, a time, a key or a label, it is a one-off of a job, and belongs to no schedule.
    --stdin books up to 100,000, all or none; NAME is the job of each line that gives none.
    With --wait and no runner up, this command runs the job itself.

    Examples:
      recur trigger backup
      recur trigger backup --wait
      recur trigger remind --arg 42 --at 'tuesday 09:00' --key trial-42
      recur trigger remind --stdin < reminders.jsonl
    """
    selector = selector_of(names, having)
    if from_stdin:
        if arg or label or wait or (args_json, at, key) != (None, None, None):
            raise Invalid("--stdin takes only a job, --replace and --json", "give the rest on each line")
        job = None if selector.is_empty and if_version is None else _one_job(selector, if_version)
        listed = read_one_offs(sys.stdin.buffer, job)  # before the state is opened, since it may be slow
        with state.opened() as session:
            replies.of_runs(session, book(session, listed, replacing=replace), as_json=as_json)
        return
    if wait and selector.name is None:
        raise Invalid("--wait follows one run", "give one name")
    with state.opened() as session:
        results: Sequence[Result]
        if arg or label or replace or (args_json, at, key) != (None, None, None):
            job = _one_job(selector, if_version)
            args = read_arg_flags(arg or (), args_json, is_function=is_function(session.db, job))
            given = args if arg or args_json else None
            asked = OneOff(job=job, args=given, at=at, key=key, labels=read_label_flags(label) or None)
            results = [book(session, [asked], replacing=replace)]
        else:
            results = selected.trigger(session, selector, only=only, if_version=if_version)
        if wait:
            from recur.cli.waiting import wait_for_trigger

            wait_for_trigger(session, results[0], as_json=as_json)
        else:
            replies.of_runs(session, *results, as_json=as_json)


def _one_job(selector: Selector, if_version: int | None) -> str:
    if selector.name is None:
        raise Invalid("a one-off is of one job", "give one name; --label gives it a label, and -l selects")
    if if_version is not None:
        raise Invalid("a one-off has no version", "leave --if-version out")
    return selector.name


def requeue(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="ID|NAME",
            help="Runs' ids; or with --failed, schedules, jobs or globs.",
            autocompletion=complete_name,
        ),
    ] = None,
    having: Having = None,
    failed: Annotated[bool, typer.Option("--failed", help="Every failed run, oldest first.")] = False,
    since: Since = None,
    force: Annotated[
        bool, typer.Option("--force", help="Even if its work is done, or an upstream holds it up.")
    ] = False,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Run failed, cancelled or skipped runs again, with the same ids and slots, and their retries renewed.

    Examples:
      recur requeue 412 415
      recur requeue --failed backup --since 2d
    """
    targets = targets or []
    with state.opened() as session:
        if failed:
            selector = selector_of(_names(targets, if_version), having)
            start = read_time(session.db, since, selector.name)
            result = requeue_failed(session, selector, since=start, if_version=if_version)
        elif since is not None or having:
            raise Invalid(f"{'-l' if having else '--since'} chooses among failed runs", "add --failed")
        else:
            result = requeue_runs(session, _ids(targets), force=force, if_version=if_version)
        replies.of_runs(session, result, as_json=as_json)


def _names(targets: list[str], if_version: int | None) -> list[str]:
    if any(map(find.is_run_id, targets)):
        raise Invalid("--failed takes names, or none", "for runs by id, leave --failed out")
    if if_version is not None and not targets:
        raise Invalid("--if-version needs a schedule's name", "name one, or leave it out")
    return targets


def _ids(targets: list[str]) -> list[int]:
    if not targets:
        raise Invalid("no run was given", "give ids from `recur history`, or --failed")
    for name in targets:
        if not find.is_run_id(name):
            raise Refused(
                f"requeue takes a run's id, not a name such as {name!r}",
                f"`recur requeue --failed {name}` repeats its failed runs; "
                f"`recur trigger {name}` makes a new one",
            )
    return list(map(int, targets))


def backfill(
    names: NamesOrGlobs = None,
    *,
    having: Having = None,
    start: Annotated[
        str, typer.Option("--from", metavar="T", help="The first time, in the schedule's zone.")
    ],
    end: Annotated[str, typer.Option("--to", metavar="T", help="The end, which is left out; or now.")],
    dry_run: DryRun = False,
    force: Annotated[bool, typer.Option("--force", help="Include slots that may already have run.")] = False,
    rerun: Annotated[bool, typer.Option("--rerun", help="Also repeat slots that succeeded.")] = False,
    only: Only = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Wait for the runs; exit 1 unless all succeed.")
    ] = False,
    yes: Yes = False,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Run past slots that have no run, oldest first, up to 100,000 at a time.

    Those are the slots that were missed or discarded, and those from before the schedule was added.
    With --wait and no runner up, this command runs them itself.

    Examples:
      recur backfill report --from 2027-03-01 --to 2027-03-08 --dry-run
      recur backfill report --from 7d --to now --wait
    """
    selector = selector_of(names, having)
    with state.opened() as session:

        def act(*, dry_run: bool) -> list[Backfilled | NothingToBackfill]:
            return selected.backfill(
                session,
                selector,
                start,
                end,
                force=force,
                rerun=rerun,
                only=only,
                dry_run=dry_run,
                if_version=if_version,
            )

        if not (dry_run or yes) and sys.stdin.isatty():
            plans = act(dry_run=True)
            if sum(len(plan.runs) for plan in plans) > _MOST_WITHOUT_ASKING:
                confirm(" ".join([*_backfill_summaries(plans).splitlines(), "Go ahead?"]), yes=yes)
        results = act(dry_run=dry_run)
        ids = [run.id for result in results for run in result.runs]
        if wait and not dry_run and ids:
            from recur.cli.waiting import wait_for_backfill

            note(_backfill_summaries(results))
            downstream = [run for each in results if isinstance(each, Backfilled) for run in each.downstream]
            of_gaps = Selector() if downstream else selector
            wait_for_backfill(session, of_gaps, sorted({*ids, *downstream}), as_json=as_json)
        else:
            replies.of_runs(session, *results, as_json=as_json)


def _backfill_summaries(results: list[Backfilled | NothingToBackfill]) -> str:
    return "\n".join(backfill_summary(result) for result in results if isinstance(result, Backfilled))


def cancel(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="NAME|ID", help="A run's id; or schedules, or globs.", autocompletion=complete_name
        ),
    ] = None,
    having: Having = None,
    key: Annotated[
        str | None, typer.Option(metavar="K", help="The one-off with this key. NAME is its job.")
    ] = None,
    kill: Annotated[bool, typer.Option("--kill", help="With a name: stop its running run too.")] = False,
    yes: Yes = False,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Cancel one run, stopping it if it is running; or end a schedule's series, until `recur restart`.

    Examples:
      recur cancel 412
      recur cancel remind --key trial-42
      recur cancel trial-reminder --kill
    """
    selector = selector_of(targets, having)
    name = selector.name
    with state.opened() as session:
        if key is not None:
            job = None if selector.is_empty and if_version is None else _one_job(selector, if_version)
            replies.of_runs(session, cancel_by_key(session, key, job), as_json=as_json)
            return
        if name and find.is_run_id(name):
            replies.of_runs(session, cancel_run(session, int(name), if_version=if_version), as_json=as_json)
            return
        ended = ScheduleState.CANCELLED, ScheduleState.REMOVED
        if not (selector.is_empty or (name and find.schedule(session.db, name).state in ended)):
            confirm(f"Cancel {selector}? It won't run again until `recur restart {selector}`.", yes=yes)
        results = cancel_selected(session, selector, kill=kill, if_version=if_version)
        replies.of_schedules(session, *results, as_json=as_json)
