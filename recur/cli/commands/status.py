"""Commands that show how schedules and runners stand now."""

import signal
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated, NoReturn

import typer

from recur.cli import state
from recur.cli.options import Having, Json, Names, NamesOrId, selector_of
from recur.cli.terminal import print_blocks, print_json, say, screen
from recur.errors import Invalid, Unavailable
from recur.queries import find
from recur.queries import status as queries
from recur.queries.history import run_details
from recur.queries.selector import Scope, Selector, names_of
from recur.render.blocks import Block, Line, Style, with_commands_addressed
from recur.render.json import StatusRecord, status_record
from recur.render.runs import run_blocks
from recur.render.status import check_blocks, runners_blocks, status_blocks
from recur.session import Session
from recur.units import plural

_REFRESH_SECONDS = 1.0


def status(
    names: Names = None,
    having: Having = None,
    check: Annotated[
        bool, typer.Option("--check", help="Print only trouble, and exit 1 if there is any.")
    ] = False,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep it up to date, until Ctrl-C.")] = False,
    everything: Annotated[
        bool, typer.Option("--all", "-a", help="List every schedule, even removed ones.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Show the runners and the schedules, trouble first, with the commands that repair it.

    Examples:
      recur status
      recur status --check backup report
    """
    if check and watch:
        raise Invalid("--check exits and --watch does not", "give one of them")
    selector, scope = selector_of(names, having), Scope.ALL if everything else Scope.LISTED
    with state.opened() as session:
        if watch:
            _watch(session, selector, scope, as_json=as_json)
        current, record = _read(session, selector, scope, as_json=as_json)
        if record:
            print_json(record)
        elif check:
            print_blocks(check_blocks(screen(), current))
        else:
            print_blocks(
                status_blocks(
                    screen(),
                    current,
                    queries.changed_file(session.db),
                    everything=everything,
                    is_selection=not selector.is_empty,
                )
            )
    if check and not current.is_healthy:
        raise typer.Exit(1)


def _read(
    session: Session, selector: Selector, scope: Scope, *, as_json: bool
) -> tuple[queries.Status, StatusRecord | None]:
    with session.db.reading():
        current = queries.status(session.db, selector, scope)
        return current, status_record(session, current) if as_json else None


def _watch(session: Session, selector: Selector, scope: Scope, *, as_json: bool) -> NoReturn:
    db = session.db
    with _pages(redraws=sys.stdout.isatty() and not as_json) as show_page:
        while True:
            began = time.monotonic()
            try:
                current, record = _read(session, selector, scope, as_json=as_json)
                if record:
                    print_json(record, one_line=True)
                else:
                    show_page(
                        status_blocks(
                            screen(),
                            current,
                            queries.changed_file(db),
                            everything=scope is Scope.ALL,
                            is_selection=not selector.is_empty,
                        )
                    )
            except Unavailable as error:
                if as_json:
                    raise
                show_page([Line((error.cause, Style.BAD))])
            sys.stdout.flush()
            # A large state is read less often, so that watching it never takes much of a core.
            time.sleep(max(_REFRESH_SECONDS, 4 * (time.monotonic() - began)))


@contextmanager
def _pages(*, redraws: bool) -> Iterator[Callable[[Iterable[Block]], None]]:
    """Gives a function that shows a page: in place of the last, or after it."""
    if not redraws:
        yield lambda page: print_blocks([*page, ""])
        return
    from recur.render.terminal import live_screen

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # the terminal must be put back
    with live_screen(sys.stdout, "There is more; name the schedules to watch.") as show_page:
        yield lambda page: show_page(with_commands_addressed(page))


def show(targets: NamesOrId = None, having: Having = None, as_json: Json = False) -> None:
    """Show schedules, or one run, in full. `env` values and alert targets are masked.

    With --json, anything but one schedule's name or a run's id gives a list.

    Examples:
      recur show backup
      recur show -l tenant=42
      recur show 412 --json
    """
    from recur.queries.details import schedule_details
    from recur.render.details import details_blocks, details_record

    selector = selector_of(targets, having)
    with state.opened() as session:
        if selector.name and find.is_run_id(selector.name):
            run = run_details(session.db, int(selector.name))
            if as_json:
                print_json(run.run)
            else:
                print_blocks(run_blocks(run))
            return
        names = names_of(session.db, selector)
        shown = [schedule_details(session, name) for name in names]
    if as_json:
        print_json(details_record(shown[0]) if names == [selector.name] else list(map(details_record, shown)))
    else:
        print_blocks([block for each in shown for block in ("", *details_blocks(screen(), each))][1:])


def runners(
    release: Annotated[
        str | None,
        typer.Option(
            metavar="ID|HOST", help="Give up on a silent runner: its runs end, and free their locks."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """List the runners that are up, are silent, or have left jobs behind.

    Release a runner only when its host is surely down: a job that still lives there could be overlapped.

    Examples:
      recur runners
      recur runners --release web-2
    """
    with state.opened() as session:
        if release is not None:
            _release(session, release, as_json=as_json)
            return
        current = queries.status_of(session.db, [])
    if as_json:
        print_json(current.runners)
    else:
        print_blocks(runners_blocks(current.runners, current.now))


def _release(session: Session, runner: str, *, as_json: bool) -> None:
    from recur.actions.state import release_runner

    run_ids = release_runner(session, runner)
    if as_json:
        print_json({"released": runner, "runs": run_ids})
    else:
        ids = f" ({', '.join(map(str, run_ids))})" if run_ids else ""
        say(f"{runner} is released, with {plural(len(run_ids), 'run')}{ids}.")
