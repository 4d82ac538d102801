"""Runs: many as a table, or one in full."""

from collections.abc import Iterator, Sequence

from recur.cli.job_output import as_text
from recur.cli.layout import Cell, facts, table, wrapped
from recur.cli.terminal import Screen
from recur.cli.views.marks import RUN_STYLES, ago, moment, stamp
from recur.cli.views.timings import job_in_words
from recur.cli.zones import zone_of, zones_of
from recur.model.declared import Instant
from recur.model.recorded import Attempt, Run
from recur.ops.shared.wording import ending, local, name_of, relative
from recur.runner.output import output_of
from recur.store import attempts
from recur.store.database import Database
from recur.units import format_elapsed, plural

_LAST_LINES = 10


def history_lines(screen: Screen, db: Database, found: Sequence[Run], *, named: bool = True) -> Iterator[str]:
    now, zones = db.now(), zones_of(db, (run.schedule for run in found))
    tried = attempts.of_runs(db, (run.id for run in found if run.attempts))

    def cells(run: Run) -> list[Cell]:
        last = tried[run.id][-1] if run.id in tried else None
        return [
            (str(run.id), "bold"),
            (name_of(run) if named else "", ""),
            (moment(screen, run.slot, zones[run.schedule], now), ""),
            (ago(last.started, now) if last else "", "dim"),
            (run.state, RUN_STYLES[run.state]),
            (_duration(last, now) if last else "", ""),
            ("; ".join(_remarks(run, last, now)), "dim"),
        ]

    titles = ("ID", "SCHEDULE", "SLOT", "STARTED", "STATE", "TOOK", "NOTE")
    return table(screen, titles, list(map(cells, found)), optional=[3], yielding=[6, 1])


def _duration(attempt: Attempt, now: Instant) -> str:
    return format_elapsed((now if attempt.ended is None else attempt.ended) - attempt.started)


def _remarks(run: Run, last: Attempt | None, now: Instant) -> Iterator[str]:
    if why := _why(run, last, now):
        yield why
    if run.attempts > 1:
        yield plural(run.attempts, "attempt")
    if run.origin != "schedule":
        yield run.origin + (f" for {plural(run.missed + 1, 'slot')}" if run.missed else "")


def _why(run: Run, last: Attempt | None, now: Instant) -> str:
    """What its state alone doesn't say."""
    if run.state == "pending":
        if run.line != "turn":
            return "held by a pause" if run.line == "held" else "waits its turn"
        return f"retry {relative(run.ready, now)}" if run.ready > now else ""
    if run.state == "running":
        return "being stopped" if run.stop else ""
    if run.blocker:
        return f"{'behind' if run.state == 'skipped' else 'replaced by'} run {run.blocker}"
    if run.state == "failed" and last:
        return ending(last)
    return "" if run.state in ("succeeded", run.reason) else run.reason or ""


def run_lines(screen: Screen, db: Database, run: Run) -> Iterator[str]:
    now, zone = db.now(), zone_of(db, run.schedule)
    tried = attempts.of_runs(db, [run.id]).get(run.id, [])
    last = tried[-1] if tried else None
    why = _why(run, last, now)
    heading = screen.paint(f"run {run.id} of {name_of(run)}", "bold") + "  "
    yield from wrapped(
        screen, run.state + (f" ({why})" if why else ""), RUN_STYLES[run.state], first=heading, indent=2
    )
    yield ""
    since = f", all after {local(run.since, zone)}" if run.since else ""
    yield from facts(
        screen,
        [
            ("slot", stamp(run.slot, zone, now)),
            ("stands for", f"{plural(run.missed + 1, 'slot')}{since}" if run.missed else None),
            ("origin", run.origin),
            ("series", str(run.series) if run.series > 1 else None),
            ("job", run.job if run.job != run.schedule else None),
            ("queue", run.queue if run.queue != "default" else None),
            *(job_in_words(last.ran) if last else ()),
            *((f"attempt {one.number}", _attempt_in_words(one, zone, now)) for one in tried),
        ],
    )
    if last and (lines := as_text(output_of(db, last).since()).splitlines()):
        yield ""
        yield screen.paint("output" if len(lines) <= _LAST_LINES else "the end of its output", "dim")
        yield from (f"  {screen.paint(line)}" for line in lines[-_LAST_LINES:])
    ways = [f"recur logs {run.id}"] if last else []
    ways += (
        [f"recur {'cancel' if run.unfinished else 'requeue'} {run.id}"] if run.state != "succeeded" else []
    )
    if ways:
        yield ""
        yield screen.paint("; ".join(ways), "accent")


def _attempt_in_words(attempt: Attempt, zone: str, now: Instant) -> str:
    how = "running for" if attempt.ended is None else f"{ending(attempt) or 'succeeded'} after"
    return f"{local(attempt.started, zone)} on {attempt.host}: {how} {_duration(attempt, now)}"
