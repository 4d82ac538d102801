"""recur runners"""

from typing import Annotated

import typer

from recur.cli import state
from recur.cli.layout import Cell, table
from recur.cli.options import Json
from recur.cli.terminal import Screen, print_json, print_lines, say
from recur.model.declared import Instant
from recur.ops.engine import silence
from recur.ops.reports import shapes
from recur.ops.reports.overview import RunnerRow, runner_rows
from recur.ops.shared.wording import relative
from recur.units import plural

_TITLES = ("ID", "HOST", "PID", "STATE", "STARTED", "JOBS", "QUEUES", "NOTE")


def command(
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
        db = session.db
        if release is not None:
            held = silence.release(session, release)
            if as_json:
                print_json({"released": release, "runs": held})
            else:
                ids = f" ({', '.join(map(str, held))})" if held else ""
                say(f"{release} is released, with {plural(len(held), 'run')}{ids}.")
            return
        with db.reading():
            now = db.now()
            rows = runner_rows(db, now)
    if as_json:
        print_json(list(map(shapes.runner_json, rows)))
    elif rows:
        print_lines(
            table(Screen(), _TITLES, [_cells(row, now) for row in rows], optional=[4], yielding=[7, 1])
        )
    else:
        say("No runner is up; `recur run` starts one.")


def _cells(row: RunnerRow, now: Instant) -> list[Cell]:
    runner = row.runner
    notes = [
        row.standing == "silent" and f"last heard {relative(runner.seen, now)}",
        row.file_differs and "its file differs",
        "only" in runner.serves and f"only for run {runner.serves['only']}",
    ]
    return [
        (runner.id, "bold"),
        (runner.host, ""),
        (str(runner.pid), ""),
        (row.standing, "good" if row.standing == "up" else "bad"),
        (relative(runner.started, now), "dim"),
        (str(row.running), ""),
        (",".join(runner.queues or ["all"]), ""),
        ("; ".join(note for note in notes if note), "warning"),
    ]
