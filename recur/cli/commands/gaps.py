"""recur gaps"""

from collections.abc import Iterator

from recur.cli import state
from recur.cli.layout import wrapped
from recur.cli.options import Json, OptionalName, Since
from recur.cli.terminal import Screen, print_json, print_lines, say
from recur.cli.views.names import some_of
from recur.cli.zones import read_time
from recur.ops.reports.gaps import Gap, gap_json, gaps
from recur.ops.reports.overview import overview
from recur.ops.shared.wording import local
from recur.rules.stretch import Tally
from recur.units import plural


def command(name: OptionalName = None, since: Since = None, as_json: Json = False) -> None:
    """List the slots that no successful run stands for, with the commands that repair them.

    Cancelled and removed schedules are left out, unless one is named.

    Examples:
      recur gaps
      recur gaps backup --since 7d
    """
    with state.opened() as session:
        found = gaps(session.db, name, read_time(session.db, since, name))
        if as_json:
            print_json(list(map(gap_json, found)))
            return
        rows = overview(session.db, [name] if name else []).schedules
    behind = [
        row.schedule.name
        for row in rows
        if row.catching_up or any(run.origin in ("catch-up", "backfill") for run in row.unfinished)
    ]
    if found:
        print_lines(_lines(Screen(), found))
    else:
        say("No gaps so far." if behind else "No gaps.")
    if behind:
        say(f"Still catching up: {some_of(behind)}.")


def _lines(screen: Screen, found: list[Gap]) -> Iterator[str]:
    for gap in found:
        when = local(gap.first, gap.zone)
        if gap.count > 1 or not gap.exact:
            through = f"to {local(gap.last, gap.zone)}" if gap.last > gap.first else "on"
            when += f" {through}, {Tally(gap.count, gap.exact).words()}"
        opening = f"{screen.paint(gap.schedule, 'bold')}  "
        yield from wrapped(screen, f"{when}: {gap.explanation}", first=opening, indent=2)
        if gap.command:
            yield f"  {screen.paint('fix:', 'dim')} {screen.paint(gap.command, 'accent')}"
    total = Tally(sum(gap.count for gap in found), all(gap.exact for gap in found))
    yield ""
    yield screen.paint(f"{plural(len(found), 'gap')}, of {total.words()}", "dim")
