"""The status of schedules and runners."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from recur.model.problem import (
    HeldUp,
    HookFailing,
    InternalFault,
    Problem,
    ProviderFailing,
    WrongClock,
)
from recur.model.run import RunState
from recur.model.runner import RunnerState, is_older
from recur.model.schedule import NoSlot, ScheduleState
from recur.model.timing import Instant
from recur.queries.schedule_records import RunnerRecord
from recur.queries.status import ChangedFile, ScheduleStatus, Status
from recur.queries.unsynced import Difference, UnsyncedEdit
from recur.render.blocks import Block, Column, Line, Screen, Span, Style, TableBlock, Text, fix_line
from recur.render.keys import brief_timing
from recur.render.pipeline import each_cause_once
from recur.render.problems import last_output, problem_fix, problem_headline
from recur.render.runs import RUN_STYLES
from recur.render.words import ago, local, relative, short_time
from recur.units import format_duration, plural
from recur.version import __version__

_SCHEDULE_COLUMNS = (
    Column("NAME", wraps=True),
    Column("STATE"),
    Column("TIMING", is_optional=True),
    Column("NEXT RUN"),
    Column(),
    Column("LAST RUN"),
    Column("RECENT"),
)
_RUNNER_COLUMNS = (
    Column("ID"),
    Column("HOST", wraps=True),
    Column("PID"),
    Column("STATE"),
    Column("STARTED", is_optional=True),
    Column("JOBS"),
    Column("QUEUES"),
    Column("NOTE", wraps=True),
)
_NO_SCHEDULES = "There are no schedules. Write some in the file, and run `recur sync`."
_NONE_SELECTED = "No schedule is selected; `recur history` lists one-offs."
_MOST_PROBLEMS = 10
_MOST_OTHERS = 30
_MOST_RESULTS = 8
_MOST_ALIKE = 4096  # thousands of schedules share few starts, and few rows of results
_OVER = (ScheduleState.FINISHED, ScheduleState.CANCELLED, ScheduleState.REMOVED)
_STATE_STYLES = {
    "active": Style.PLAIN,
    "running": Style.ACCENT,
    "paused": Style.WARNING,
    "blackout": Style.PLAIN,
}

_SYMBOLS = {
    RunState.SUCCEEDED: "✓",
    RunState.FAILED: "✗",
    RunState.SKIPPED: "-",
    RunState.CANCELLED: "c",
    RunState.BLOCKED: "b",
}
_ASCII_SYMBOLS = _SYMBOLS | {RunState.SUCCEEDED: ".", RunState.FAILED: "F"}


def state_word(row: ScheduleStatus) -> str:
    """Its state as people are shown it: for an active schedule, its worst problem."""
    state = row.schedule.state
    if not ((row.problems or row.unfinished) and state.is_on_schedule):
        return state
    if row.problems:
        worst = row.problems[0]
        if isinstance(worst, HookFailing):
            return "hook failed"
        return (
            "stuck" if isinstance(worst, ProviderFailing | InternalFault | WrongClock) else worst.kind.value
        )
    return "running" if row.running else state


def state_span(row: ScheduleStatus) -> Span:
    word = state_word(row)
    return word, Style.BAD if row.problems else _STATE_STYLES.get(word, Style.DIM)


def changed_file_text(changed: ChangedFile) -> str:
    included = ", or a file that it includes," if changed.has_includes else ""
    return f"{changed.path}{included} has changed since the last sync"


def unsynced_text(edit: UnsyncedEdit) -> str:
    what, fix = {
        Difference.EDITED: (
            f"has an edit of {edit.name} ({', '.join(edit.keys)})",
            "run `recur sync`",
        ),
        Difference.GONE: (f"no longer has {edit.name}", "run `recur sync`"),
        Difference.UNKNOWN: ("has changed, and is invalid", "`recur validate` shows the lines to fix"),
    }[edit.difference]
    return f"{edit.path} {what}; this run is of the job as it was last synced\n  fix: {fix}"


def status_blocks(
    screen: Screen,
    status: Status,
    changed: ChangedFile | None,
    *,
    everything: bool = False,
    is_selection: bool = False,
) -> Iterator[Block]:
    yield from (_runner_line(screen, runner, status.now) for runner in status.runners)
    if problems := problem_blocks(screen, status):
        yield from [""] if status.runners else []
        shown = problems[:_MOST_PROBLEMS] if screen.is_terminal else problems
        yield from (line for lines in shown for line in lines)
        if more := len(problems) - len(shown):
            yield Line((f"  and {more:,} more; `recur status --check` lists them all", Style.DIM))
    if pause := status.pause_of_all:
        until = local(pause.until, "UTC") if pause.until else "`recur resume --all`"
        reason = f" ({pause.reason})" if pause.reason else ""
        yield ""
        yield Line((f"{pause.by} paused all schedules and one-offs until {until}{reason}", Style.WARNING))
    if changed:
        yield ""
        yield Line((f"{changed_file_text(changed)}; `recur sync` applies it", Style.WARNING))
    yield ""
    if not status.schedules:
        yield _NONE_SELECTED if is_selection else _NO_SCHEDULES
        return

    listed = status.schedules
    if screen.is_terminal and not everything:
        listed = _for_a_screen(listed)
    yield TableBlock(_SCHEDULE_COLUMNS, [_schedule_cells(screen, row, status.now) for row in listed])
    if more := len(status.schedules) - len(listed):
        dots = "…" if screen.has_symbols else "..."
        yield Line((f"{dots} and {more:,} more; `recur status --all` lists them", Style.DIM))
    yield ""
    yield Line((_summary(status.schedules), Style.DIM))
    if any(row.schedule.overrides for row in listed):
        yield Line(("* overridden by `recur reschedule`; `recur show NAME` says how", Style.DIM))


def _for_a_screen(rows: Sequence[ScheduleStatus]) -> list[ScheduleStatus]:
    """Those that are only blocked count as others, or a wide fan would push its cause off the screen."""
    at_fault, others = list[ScheduleStatus](), list[ScheduleStatus]()
    for row in rows:
        (others if all(isinstance(each, HeldUp) for each in row.problems) else at_fault).append(row)
    return at_fault + others[:_MOST_OTHERS]


def check_blocks(screen: Screen, status: Status) -> Iterator[Block]:
    """A monitor shows the first line."""
    if status.is_healthy:
        up = sum(runner.state is RunnerState.UP for runner in status.runners)
        yield f"ok: {plural(up, 'runner')} up; {_summary(status.schedules)}"
    yield from (line for lines in problem_blocks(screen, status) for line in lines)


def problem_blocks(screen: Screen, status: Status, *, named: bool = True) -> list[list[Line]]:
    """The lines of each problem, those of the state first."""
    sign = ("✗ " if screen.has_symbols else "! ", Style.BAD)

    def lines(problem: Problem, name: str = "", zone: str = "UTC") -> list[Line]:
        headline = [(name, Style.BOLD), (problem_headline(problem, status.now, zone), Style.PLAIN)]
        output = last_output(problem)
        quoted = [Line(output, ("  last output: ", Style.DIM), is_verbatim=True)] if output else []
        return [Line(headline, sign, is_verbatim=True), fix_line(problem_fix(problem)), *quoted]

    return [
        *map(lines, status.problems),
        *(
            lines(problem, f"{schedule.name}: " if named else "", schedule.zone)
            for schedule, problem in each_cause_once(status.schedules)
        ),
    ]


def _runner_line(screen: Screen, runner: RunnerRecord, now: Instant) -> Line:
    is_up = runner.state is RunnerState.UP
    state = f"up {format_duration(now - runner.started.timestamp(), parts=2)}" if is_up else runner.state
    text = f"runner {state} on {runner.host}, pid {runner.pid}"
    text += f", serving {', '.join(runner.queues)}" if runner.queues else ""
    text += f", only for run {runner.only_run}" if runner.only_run else ""
    text += f", {plural(runner.running, 'job')} running" if runner.running else ""
    if is_up and is_older(runner.version, __version__):
        text += f"; its recur is older than this command's {__version__}, so restart it"
    sign = ("● ", Style.GOOD) if is_up else ("○ ", Style.WARNING)
    return Line(text, sign if screen.has_symbols else "")


def _schedule_cells(screen: Screen, row: ScheduleStatus, now: Instant) -> list[Text]:
    schedule = row.schedule
    state = schedule.state
    return [
        (schedule.name + ("*" if schedule.overrides else ""), Style.DIM if state in _OVER else Style.BOLD),
        state_span(row),
        (brief_timing(schedule.timing), Style.DIM),
        *_next_run_cells(screen, row, state, now),
        _last_run_cell(row, now),
        _results_cell(screen, schedule.health.recent[-_MOST_RESULTS:]),
    ]


def _next_run_cells(
    screen: Screen, row: ScheduleStatus, state: ScheduleState, now: Instant
) -> tuple[Text, Text]:
    schedule, start, pause = row.schedule, row.next_start, row.schedule.hold.pause
    if pause and pause.until and state is ScheduleState.PAUSED:
        return ("resumes", Style.DIM), (relative(pause.until, now), Style.DIM)
    if not state.is_on_schedule or start is None:
        if state.is_on_schedule and schedule.root:
            return (f"with {schedule.root}", Style.DIM), ""
        at_boot = state.is_on_schedule and schedule.cursor.position is NoSlot.BOOT
        return ("at boot" if at_boot else "-", Style.DIM), ""
    if row.is_catching_up:
        return ("catching up", Style.ACCENT), ""
    return _start_cells(screen, start, schedule.zone, now)


@lru_cache(_MOST_ALIKE)
def _start_cells(screen: Screen, start: Instant, zone: str, now: Instant) -> tuple[Text, Text]:
    style = Style.WARNING if start < now - 1 else Style.DIM
    return short_time(screen, start, zone, now), (relative(start, now, parts=1), style)


def _last_run_cell(row: ScheduleStatus, now: Instant) -> Span:
    run = row.last_run
    if row.running_since is not None:
        return f"running {format_duration(max(now - row.running_since, 0), parts=1)}", Style.ACCENT
    if run is None:
        return "-", Style.DIM
    if run.ended is None:
        return "retrying" if row.is_retrying else run.state, Style.ACCENT
    word = "ok" if run.state is RunState.SUCCEEDED else run.state
    return f"{word} {ago(run.ended, now)}", RUN_STYLES[run.state]


@lru_cache(_MOST_ALIKE)
def _results_cell(screen: Screen, results: tuple[RunState, ...]) -> Text:
    symbols = _SYMBOLS if screen.has_symbols else _ASCII_SYMBOLS
    return [(symbols[state] * len(list(alike)), RUN_STYLES[state]) for state, alike in groupby(results)]


def _summary(rows: Sequence[ScheduleStatus]) -> str:
    counts = ", ".join(f"{count:,} {word}" for word, count in Counter(map(state_word, rows)).most_common())
    return plural(len(rows), "schedule") + (f": {counts}" if rows else "")


def runners_blocks(runners: Sequence[RunnerRecord], now: Instant) -> Iterator[Block]:
    if runners:
        yield TableBlock(_RUNNER_COLUMNS, [_runner_cells(runner, now) for runner in runners])
    else:
        yield "No runner is up; `recur run` starts one."


def _runner_cells(runner: RunnerRecord, now: Instant) -> list[Text]:
    notes = [f"last heard {relative(runner.seen, now)}"] if runner.state is RunnerState.SILENT else []
    notes += ["its file differs"] if runner.file_differs else []
    notes += [f"only for run {runner.only_run}"] if runner.only_run else []
    return [
        (runner.id, Style.BOLD),
        runner.host,
        str(runner.pid),
        (runner.state, Style.GOOD if runner.state is RunnerState.UP else Style.BAD),
        (relative(runner.started, now), Style.DIM),
        str(runner.running),
        ",".join(runner.queues or ["all"]),
        ("; ".join(notes), Style.WARNING),
    ]
