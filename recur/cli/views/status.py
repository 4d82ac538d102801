"""The page that `recur status` prints."""

from collections import Counter
from collections.abc import Iterator, Sequence

from recur.cli.layout import Cell, table, wrapped
from recur.cli.terminal import Screen, Style
from recur.cli.views.marks import RUN_STYLES, ago, moment, results
from recur.cli.views.timings import in_brief
from recur.model.declared import REBOOT, Instant
from recur.model.recorded import Run
from recur.ops.reports import drift
from recur.ops.reports.overview import Overview, RunnerRow, ScheduleRow, Trouble
from recur.ops.shared.wording import relative
from recur.store import runs
from recur.store.database import Database
from recur.units import format_duration, plural

_TITLES = ("NAME", "STATE", "TIMING", "NEXT RUN", "", "LAST RUN", "RECENT")
_MOST_TROUBLES = 10
_MOST_RECENT = 8
_MOST_HEALTHY = 30
_STATE_STYLES: dict[str, Style] = {"active": "", "running": "accent", "paused": "warning"}


def status_lines(screen: Screen, db: Database, found: Overview, *, everything: bool = False) -> Iterator[str]:
    for row in found.runners:
        yield from _runner_lines(screen, row, found.now)
    troubles = found.all_troubles
    if troubles:
        yield from [""] if found.runners else []
        shown = troubles[:_MOST_TROUBLES] if screen.is_terminal else troubles
        yield from trouble_lines(screen, shown)
        if more := len(troubles) - len(shown):
            yield screen.paint(f"  and {more:,} more; `recur status --check` lists them all", "dim")
    if changed := drift.notice(db):
        yield ""
        yield from wrapped(screen, f"{changed}; `recur sync` applies it", "warning")
    yield ""
    if not found.schedules:
        yield "There are no schedules. Write some in the file, and run `recur sync`."
        return

    listed = found.schedules
    if screen.is_terminal and not everything:
        listed = listed[: sum(bool(row.troubles) for row in listed) + _MOST_HEALTHY]
    last_runs = runs.by_id(db, filter(None, (row.schedule.last_run for row in listed)))
    rows = [_cells(screen, row, last_runs.get(row.schedule.last_run or 0), found.now) for row in listed]
    yield from table(screen, _TITLES, rows, optional=[2], yielding=[0])
    if more := len(found.schedules) - len(listed):
        dots = "…" if screen.has_symbols else "..."
        yield screen.paint(f"{dots} and {more:,} more; `recur status --all` lists them", "dim")
    yield ""
    yield from wrapped(screen, _summary(found.schedules), "dim")
    if any(row.schedule.overrides for row in listed):
        yield screen.paint("* overridden by `recur reschedule`; `recur show NAME` says how", "dim")


def check_lines(screen: Screen, found: Overview) -> Iterator[str]:
    """A monitor shows the first line."""
    if troubles := found.all_troubles:
        yield from trouble_lines(screen, troubles)
    else:
        up = sum(row.standing == "up" for row in found.runners)
        yield f"ok: {plural(up, 'runner')} up; {_summary(found.schedules)}"


def trouble_lines(screen: Screen, troubles: Sequence[Trouble], *, named: bool = True) -> Iterator[str]:
    for trouble in troubles:
        name = f"{screen.paint(trouble.schedule, 'bold')}: " if trouble.schedule and named else ""
        sign = screen.paint("✗" if screen.has_symbols else "!", "bad")
        yield from wrapped(screen, trouble.cause, first=f"{sign} {name}", indent=2)
        yield f"  {screen.paint('fix:', 'dim')} {screen.paint(trouble.fix, 'accent')}"


def _runner_lines(screen: Screen, row: RunnerRow, now: Instant) -> list[str]:
    runner = row.runner
    is_up = row.standing == "up"
    standing = f"up {format_duration(now - runner.started, parts=2)}" if is_up else row.standing
    text = f"runner {standing} on {runner.host}, pid {runner.pid}"
    text += f", serving {', '.join(runner.queues)}" if runner.queues else ""
    text += f", only for run {runner.serves['only']}" if "only" in runner.serves else ""
    text += f", {plural(row.running, 'job')} running" if row.running else ""
    sign = screen.paint("● " if is_up else "○ ", "good" if is_up else "warning") if screen.has_symbols else ""
    return wrapped(screen, text, first=sign)


def _cells(screen: Screen, row: ScheduleRow, last: Run | None, now: Instant) -> list[Cell | list[Cell]]:
    schedule = row.schedule
    is_over = row.state in ("finished", "cancelled", "removed")
    return [
        (schedule.name + ("*" if schedule.overrides else ""), "dim" if is_over else "bold"),
        state_cell(row),
        (in_brief(schedule.timing), "dim"),
        *_next_run(screen, row, now),
        _last_run(last, now),
        results(screen, schedule.recent[-_MOST_RECENT:]),
    ]


def state_cell(row: ScheduleRow) -> Cell:
    return row.word, "bad" if row.troubles else _STATE_STYLES.get(row.word, "dim")


def _next_run(screen: Screen, row: ScheduleRow, now: Instant) -> tuple[Cell, Cell]:
    schedule = row.schedule
    if row.state == "paused" and (until := (schedule.pause or {}).get("until")):
        return ("resumes", "dim"), (relative(until, now), "dim")
    if row.state != "active" or schedule.cursor is None:
        at_boot = row.state == "active" and schedule.timing.get("cron") == REBOOT
        return ("at boot" if at_boot else "-", "dim"), ("", "")
    if row.catching_up:
        return ("catching up", "accent"), ("", "")
    start = schedule.cursor + schedule.jitter_offset
    when = moment(screen, start, schedule.zone, now)
    return (when, ""), (relative(start, now, parts=1), "warning" if start < now - 1 else "dim")


def _last_run(run: Run | None, now: Instant) -> Cell:
    if run is None:
        return "-", "dim"
    if run.ended is None:
        return "retrying" if run.state == "pending" and run.attempts > run.renewed else run.state, "accent"
    word = "ok" if run.state == "succeeded" else run.state
    return f"{word} {ago(run.ended, now)}", RUN_STYLES[run.state]


def _summary(rows: Sequence[ScheduleRow]) -> str:
    counts = Counter(row.word for row in rows)
    return f"{plural(len(rows), 'schedule')}" + (
        ": " + ", ".join(f"{count:,} {word}" for word, count in counts.most_common()) if rows else ""
    )
