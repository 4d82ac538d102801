"""Commands that change schedules."""

from typing import Annotated

import typer

from recur.actions import pause as pausing
from recur.actions import schedules as actions
from recur.actions import selected
from recur.cli import replies, state, timing_flags
from recur.cli.options import (
    Arg,
    ArgsJson,
    DryRun,
    Having,
    IfVersion,
    Json,
    Label,
    Names,
    NamesOrGlobs,
    not_empty,
    selector_of,
    whole_number,
)
from recur.config.arguments import read_arg_flags
from recur.config.labels import read_label_flags
from recur.errors import Invalid
from recur.model.job import ADDABLE_KEYS
from recur.model.timing import CLOCK_KEYS
from recur.queries.selector import is_function
from recur.units import parse_duration

Rebase = Annotated[
    bool, typer.Option("--rebase", help="Keep its place: today's run is neither repeated nor dropped.")
]


@timing_flags.takes()
def reschedule(
    names: NamesOrGlobs = None,
    having: Having = None,
    rebase: Rebase = False,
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
    selector, changes = selector_of(names, having), timing_flags.given(flags)
    with state.opened() as session:
        results = selected.reschedule(
            session, selector, changes, rebase=rebase, reset=reset, dry_run=dry_run, if_version=if_version
        )
        replies.of_moves(session, selector, results, as_json=as_json)


def reevaluate(
    names: NamesOrGlobs = None,
    having: Having = None,
    force: Annotated[
        bool, typer.Option("--force", help="Trust a clock that is behind, even if slots could run again.")
    ] = False,
    dry_run: DryRun = False,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Work out a schedule's next run afresh from now, discarding any slots that it owes.

    Use it when a provider's source has changed, or after the clock was wrong.
    A changed calendar needs only `recur sync`, which follows it.

    Example:
      recur reevaluate market-open
    """
    selector = selector_of(names, having)
    with state.opened() as session:
        results = selected.reevaluate(session, selector, force=force, dry_run=dry_run, if_version=if_version)
        replies.of_moves(session, selector, results, as_json=as_json)


def pause(
    names: Names = None,
    having: Having = None,
    every: Annotated[
        bool, typer.Option("--all", help="Every schedule, any that is added meanwhile, and one-offs.")
    ] = False,
    start: Annotated[
        str | None,
        typer.Option("--from", metavar="T", callback=not_empty, help="Begin at this time, not now."),
    ] = None,
    span: Annotated[
        str | None, typer.Option("--for", metavar="DURATION", help="Resume after this long.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="T", help="Resume at this time.")] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Recorded, for whoever wonders why.")
    ] = None,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Stop schedules from starting runs. Those that are going finish.

    On resuming, the misfire policy meets the slots that came due meanwhile.

    Examples:
      recur pause backup --for 2h --reason 'disk swap'
      recur pause --all --until 'monday 06:00'
      recur pause --all --from 'sunday 01:00' --for 3h
    """
    _require_names_or_all(names or having, every, if_version)
    if span is not None and until is not None:
        raise Invalid("--for and --until were both given", "give one of them")
    try:
        end = until if span is None else f"{parse_duration(span)}s"
    except Invalid as error:
        raise Invalid(f"--for: {error.cause}", error.fix) from None
    with state.opened() as session:
        result = pausing.pause(
            session, selector_of(names, having), start=start, until=end, reason=reason, if_version=if_version
        )
        replies.of_schedules(session, result, as_json=as_json)


def resume(
    names: Names = None,
    having: Having = None,
    every: Annotated[bool, typer.Option("--all", help="Those that `pause --all` paused.")] = False,
    skip: Annotated[bool, typer.Option("--skip", help="Discard the slots that came due meanwhile.")] = False,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Release a pause or a halt, and say what will now run.

    With none to release, it withdraws a pause that was planned with --from.

    Examples:
      recur resume backup
      recur resume --all --skip
    """
    _require_names_or_all(names or having, every, if_version)
    with state.opened() as session:
        result = pausing.resume(session, selector_of(names, having), skip=skip, if_version=if_version)
        replies.of_schedules(session, result, as_json=as_json)


def _require_names_or_all(names: list[str] | None, every: bool, if_version: int | None) -> None:
    if bool(names) == every:
        raise Invalid(
            "names and --all were both given" if every else "no schedule was named", "give names, or --all"
        )
    if every and if_version is not None:
        raise Invalid("--if-version needs a schedule's name", "leave it out, or leave --all out")


def skip(
    names: NamesOrGlobs = None,
    having: Having = None,
    count: Annotated[
        int, typer.Option("--count", "-n", metavar="N", parser=whole_number(), help="How many slots.")
    ] = 1,
    if_version: IfVersion = None,
    as_json: Json = False,
) -> None:
    """Discard a schedule's next slot, or its next few.

    Examples:
      recur skip backup
      recur skip daily-report -n 5
    """
    with state.opened() as session:
        results = selected.skip(session, selector_of(names, having), count, if_version=if_version)
        replies.of_schedules(session, *results, as_json=as_json)


def restart(
    names: NamesOrGlobs = None, having: Having = None, if_version: IfVersion = None, as_json: Json = False
) -> None:
    """Begin a new series of a cancelled or finished schedule. Its count starts again; its history stays.

    Example:
      recur restart trial-reminder
    """
    with state.opened() as session:
        results = selected.restart(session, selector_of(names, having), if_version=if_version)
        replies.of_schedules(session, *results, as_json=as_json)


@timing_flags.takes((*CLOCK_KEYS, *ADDABLE_KEYS))
def add(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new schedule's name.")],
    job: Annotated[str, typer.Option("--job", metavar="JOB", help="A job of the file.")],
    arg: Arg = None,
    args_json: ArgsJson = None,
    env: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A variable for the job. Repeatable.")
    ] = None,
    label: Label = None,
    rebase: Rebase = False,
    restart: Annotated[
        bool, typer.Option("--restart", help="If it is cancelled or finished, begin a new series.")
    ] = False,
    if_version: IfVersion = None,
    as_json: Json = False,
    **flags: timing_flags.Value,
) -> None:
    """Add a schedule outside the file, or replace one that was added before. Syncs leave it alone.

    Example:
      recur add report-acme --job report --every day --at 07:00 --arg acme --label tenant=acme
    """
    with state.opened() as session:
        result = actions.add(
            session,
            name,
            job,
            timing_flags.given(flags),
            args=read_arg_flags(arg or (), args_json, is_function=is_function(session.db, job)),
            env=dict(map(_variable, env or ())),
            labels=read_label_flags(label),
            rebase=rebase,
            restart=restart,
            if_version=if_version,
        )
        replies.of_schedules(session, result, as_json=as_json)


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise Invalid("a value of --env has no `=`", "write --env NAME=VALUE")  # it may be a secret
    return name, value


def remove(
    names: NamesOrGlobs = None, having: Having = None, if_version: IfVersion = None, as_json: Json = False
) -> None:
    """Remove a schedule that `recur add` made, and cancel its pending runs. Its history stays.

    Examples:
      recur remove report-acme
      recur remove -l tenant=42
    """
    with state.opened() as session:
        results = selected.remove(session, selector_of(names, having), if_version=if_version)
        replies.of_schedules(session, *results, as_json=as_json)
