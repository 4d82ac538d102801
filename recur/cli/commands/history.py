"""Commands that show what has happened: runs, their output, and events."""

import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Annotated, NoReturn

import typer

from recur.cli import state
from recur.cli.options import (
    Having,
    Json,
    Names,
    NamesOrId,
    Since,
    choice,
    selector_of,
    whole_number,
)
from recur.cli.terminal import note, print_blocks, print_json, say, screen
from recur.errors import Invalid, nearest
from recur.model.event import EventKind
from recur.model.run import Run, RunState
from recur.queries import find
from recur.queries import history as queries
from recur.queries.events import EventFeed, EventFilter, EventRecord, list_events
from recur.queries.selector import Selector, read_time, zone_of
from recur.render.lines import LineReader, tagged_line
from recur.render.output import JsonRelay, Relay
from recur.render.runs import event_blocks, history_blocks
from recur.session import Session

_TERMINAL_LIMIT, _PIPE_LIMIT = 20, 1000
_POLL_SECONDS = 0.2
_KINDS = {word for kind in EventKind for word in (kind.value, kind.partition(".")[0])}

Limit = Annotated[
    int | None,
    typer.Option(
        "--limit",
        "-n",
        metavar="N",
        parser=whole_number(),
        help="The newest N, or 0 for all. "
        f"Without --since: {_TERMINAL_LIMIT} on a terminal, else {_PIPE_LIMIT}.",
    ),
]


def history(
    names: Names = None,
    having: Having = None,
    run_state: Annotated[
        RunState | None,
        typer.Option(
            "--state",
            metavar="S",
            parser=choice(list(RunState)),
            help=f"One of {', '.join(RunState)}.",
        ),
    ] = None,
    since: Since = None,
    limit: Limit = None,
    as_json: Json = False,
) -> None:
    """List runs, newest first: of all schedules, or of some schedules, jobs or labels.

    Examples:
      recur history backup
      recur history --state failed --since 7d
    """
    with state.opened() as session:
        listed = queries.history(
            session.db, selector_of(names, having), state=run_state, since=since, limit=_limit(limit, since)
        )
    if as_json:
        print_json(listed.runs)
    else:
        print_blocks(history_blocks(screen(), listed, is_filtered=run_state is not None))
    _note_if_cut(limit, since, len(listed.runs))


def logs(
    targets: NamesOrId = None,
    having: Having = None,
    follows: Annotated[
        bool, typer.Option("--follow", "-f", help="Keep printing, through retries, until the run ends.")
    ] = False,
    attempt: Annotated[
        int | None, typer.Option(metavar="N", parser=whole_number(1), help="This attempt, not the last.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Print a run's output. A name stands for its latest run that has started.

    A pipe gets the exact bytes. A terminal gets text and colours, and no other control codes.
    Several names, a glob or -l give each one's latest run, with its name and id on every line.
    With those, or with no name, --follow prints their lines as they come, until Ctrl-C.

    Examples:
      recur logs backup --follow
      recur logs 412 --attempt 1
      recur logs -l tenant=42 --follow
    """
    selector = selector_of(targets, having)
    target = selector.name
    if selector.is_empty and (attempt or not follows):
        raise Invalid("no schedule or run was given", "name one; `recur logs --follow` follows every job")
    if attempt and target is None:
        raise Invalid("--attempt is of one run", "give one name, or a run's id")
    with state.opened() as session:
        if target is None:
            (_follow_all if follows else _print_latest)(session, selector, as_json=as_json)
            return
        db = session.db
        is_id = find.is_run_id(target)
        run = find.run(db, int(target)) if is_id else queries.latest_run(db, target, pending_too=follows)
        number = attempt or max(run.attempts, 1)
        with JsonRelay(sys.stdout, run.id, number) if as_json else Relay(sys.stdout) as relay:
            if follows and run.is_unfinished and number <= run.attempts + 1:
                from recur.cli.waiting import follow

                follow(session, run.id, relay, attempt=number)
                return
            output = queries.attempt_output(db, run.id, number).output
            relay.write(output.since())
    if sys.stdout.isatty() and not output.size:
        note(f"run {run.id} has printed nothing")


def _print_latest(session: Session, selector: Selector, *, as_json: bool) -> None:
    for run in queries.latest_runs(session.db, selector):
        output = queries.attempt_output(session.db, run.id).output
        _print_lines(run, run.attempts, LineReader().take(output, ended=True), as_json=as_json)


def _print_lines(run: Run, attempt: int, lines: Sequence[str], *, as_json: bool) -> None:
    tags = {"schedule": run.schedule, "job": run.job, "run": run.id, "attempt": attempt}
    for line in lines:
        if as_json:
            print_json(tags | {"output": f"{line}\n"}, one_line=True)
        else:
            print(tagged_line(run.name, run.id, line))


def _follow_all(session: Session, selector: Selector, *, as_json: bool) -> NoReturn:
    feed = queries.AttemptFeed(session.db, selector)
    readers: defaultdict[str, LineReader] = defaultdict(LineReader)
    if sys.stderr.isatty():
        note(f"Following {str(selector) or 'every job'}; Ctrl-C ends this.")
    while True:
        for live in feed.poll():
            run, attempt = live.run, live.attempt
            has_ended = attempt.ended is not None
            lines = readers[attempt.key].take(live.output, ended=has_ended)
            _print_lines(run, attempt.number, lines, as_json=as_json)
            if has_ended:
                del readers[attempt.key]
        sys.stdout.flush()
        time.sleep(_POLL_SECONDS)


def events(
    names: Names = None,
    having: Having = None,
    kind: Annotated[
        str | None, typer.Option(metavar="K", help="Such as run.failed; or run, for every kind under it.")
    ] = None,
    since: Since = None,
    limit: Limit = None,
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
    selector = selector_of(names, having)
    name = selector.name
    wanted = EventFilter(schedule=selector, kind=kind)
    with state.opened() as session:
        db = session.db
        start, zone = read_time(db, since, name), zone_of(db, name)
        if follow:
            feed = EventFeed(db, wanted, since=start, limit=_limit(limit, since))
            _print_events(feed.earlier, zone, named=not name, as_json=as_json)
            while True:
                time.sleep(_POLL_SECONDS)
                _print_events(feed.poll(db), zone, named=not name, as_json=as_json)
        listed = list_events(db, wanted, since=start, limit=_limit(limit, since))
        if as_json:
            print_json(listed)
        elif listed:
            _print_events(listed, zone, named=not name, as_json=False)
        else:
            close = nearest(kind, _KINDS) if kind else None
            say("No event matches." + (f" The nearest kind is {close}." if close not in (None, kind) else ""))
    _note_if_cut(limit, since, len(listed))


def _print_events(listed: Sequence[EventRecord], zone: str, *, named: bool, as_json: bool) -> None:
    if as_json:
        for event in listed:
            print_json(event, one_line=True)
    elif listed:
        print_blocks(event_blocks(screen(), listed, zone, named=named))
    sys.stdout.flush()


def _limit(given: int | None, since: str | None) -> int | None:
    """None is no limit."""
    if given is not None or since:
        return given or None
    return _TERMINAL_LIMIT if sys.stdout.isatty() else _PIPE_LIMIT


def _note_if_cut(given: int | None, since: str | None, count: int) -> None:
    if given is None and count == _limit(given, since):
        sys.stdout.flush()
        note(f"These are the newest {count:,}; --limit or --since gives more.")
