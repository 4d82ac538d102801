"""Runs, as a table or one in full, and events."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence

from recur.config.display import labels_text
from recur.model.event import ActorKind, Level
from recur.model.job import DEFAULT_QUEUE
from recur.model.outcome import PATH_NOTE
from recur.model.run import Invocation, Origin, Reason, RunState
from recur.model.timing import Instant
from recur.queries.events import EventRecord
from recur.queries.history import History, RunDetails
from recur.queries.records import AttemptRecord, RunRecord
from recur.render.blocks import Block, Column, Line, Screen, Style, TableBlock, Text, facts
from recur.render.keys import invocation_facts
from recur.render.output import quotable
from recur.render.problems import other_run, wait_note
from recur.render.words import ago, local, local_and_relative, short_time
from recur.units import format_elapsed, format_memory, plural
from recur.wording import clauses, ending_of, in_zone, program

RUN_STYLES: Mapping[RunState, Style] = {
    RunState.SUCCEEDED: Style.GOOD,
    RunState.FAILED: Style.BAD,
    RunState.RUNNING: Style.ACCENT,
    RunState.PENDING: Style.ACCENT,
    RunState.CANCELLED: Style.WARNING,
    RunState.SKIPPED: Style.WARNING,
    RunState.BLOCKED: Style.WARNING,
}
_LEVEL_STYLES: Mapping[Level, Style] = {
    Level.INFO: Style.PLAIN,
    Level.WARNING: Style.WARNING,
    Level.ERROR: Style.BAD,
}
_COLUMNS = (
    Column("ID"),
    Column("SCHEDULE", wraps=True),
    Column("SLOT"),
    Column("STARTED", is_optional=True),
    Column("STATE"),
    Column("TOOK"),
    Column("NOTE", wraps=True),
)
_LAST_LINES = 10
_BRIEF_RESULT_CHARS = 40
_WIDTH_FOR_KINDS = 120


def attempt_ending(attempt: AttemptRecord) -> str:
    """How it ended. Empty if it succeeded, or has not ended."""
    return ending_of(attempt.reason, attempt.exit_code, attempt.detail, attempt.exception)


def searched_path(run: RunRecord | None) -> str | None:
    """The PATH on which its last attempt did not find a program."""
    detail = run.last_attempt.detail if run and run.last_attempt else None
    return detail and detail.partition(PATH_NOTE)[2]


def attempt_process(attempt: AttemptRecord) -> str:
    """Its pid while it runs, and then what it used. Empty if that is not known."""
    if attempt.cpu_seconds is None or attempt.peak_memory is None:
        return f"pid {attempt.pid}" if attempt.pid else ""
    return f"cpu {format_elapsed(attempt.cpu_seconds)}, peak memory {format_memory(attempt.peak_memory)}"


def attempt_seconds(attempt: AttemptRecord, now: Instant) -> float:
    return (attempt.ended.timestamp() if attempt.ended else now) - attempt.started.timestamp()


def run_note(run: RunRecord, now: Instant) -> str:
    """What its state alone doesn't say."""
    if run.waiting:
        return wait_note(run.waiting, now)
    if run.is_unfinished:
        return "being stopped" if run.stopping else ""
    if run.state is RunState.BLOCKED:
        return "by " + (other_run(run.blocker, run.awaits) if run.blocker else run.awaits or "an upstream")
    if run.blocker and run.reason is not Reason.CONDITION:
        return f"{'behind' if run.state is RunState.SKIPPED else 'replaced by'} run {run.blocker}"
    if run.last_attempt and (run.state is RunState.FAILED or run.reason is Reason.CONDITION):
        return attempt_ending(run.last_attempt)
    return "" if run.reason in (None, Reason.CANCELLED) else run.reason or ""


def result_text(run: RunRecord) -> str:
    """Empty if it has no result."""
    return "" if run.result is None else json.dumps(run.result, ensure_ascii=False)


def history_blocks(screen: Screen, history: History, *, is_filtered: bool) -> Iterator[Block]:
    if history.runs:
        yield runs_table(screen, history.runs, history.now, named=not history.owner.schedule)
    elif history.since is not None:
        yield f"No run matches since {local(history.since, history.zone)}."
    else:
        yield "No run matches." if is_filtered else "There are no runs yet."


def runs_table(screen: Screen, runs: Sequence[RunRecord], now: Instant, *, named: bool) -> TableBlock:
    def cells(run: RunRecord) -> list[Text]:
        last = run.last_attempt
        return [
            (str(run.id), Style.BOLD),
            run.name if named else "",
            short_time(screen, run.slot, run.timezone, now),
            (ago(last.started, now) if last else "", Style.DIM),
            (run.state, RUN_STYLES[run.state]),
            format_elapsed(attempt_seconds(last, now)) if last else "",
            ("; ".join(run_remarks(run, now)), Style.DIM),
        ]

    return TableBlock(_COLUMNS, list(map(cells, runs)))


def run_remarks(run: RunRecord, now: Instant) -> Iterator[str]:
    if note := run_note(run, now):
        yield note
    if result := result_text(run):
        yield f"returned {result[:_BRIEF_RESULT_CHARS]}{'…' if result[_BRIEF_RESULT_CHARS:] else ''}"
    if len(run.attempts) > 1:
        yield plural(len(run.attempts), "attempt")
    if run.key:
        yield f"key {run.key}"
    elif run.origin is not Origin.SCHEDULE:
        yield run.origin + (f" for {plural(run.missed + 1, 'slot')}" if run.missed else "")


def run_blocks(details: RunDetails) -> Iterator[Block]:
    run, now, shown = details.run, details.now, details.shown
    zone, note = run.timezone, run_note(run, now)
    state = run.state + (f" ({note})" if note else "")
    yield Line([(f"run {run.id} of {run.name}  ", Style.BOLD), (state, RUN_STYLES[run.state])], indent=2)
    yield ""
    since = f", all after {local(run.since, zone)}" if run.since else ""
    yield from facts(
        [
            ("slot", local_and_relative(run.slot, zone, now)),
            ("stands for", f"{plural(run.missed + 1, 'slot')}{since}" if run.missed else None),
            ("origin", run.origin),
            ("series", str(run.series) if run.series > 1 else None),
            ("job", run.job if run.job != run.schedule else None),
            ("queue", run.queue if run.queue != DEFAULT_QUEUE else None),
            ("key", run.key),
            ("labels", labels_text(run.labels) if run.labels else None),
            *invocation_facts(shown.ran if shown else Invocation(args=run.args)),
            *((f"attempt {attempt.number}", _attempt_text(attempt, zone, now)) for attempt in run.attempts),
            ("PATH was", searched_path(run)),
            ("result", result_text(run) or None),
        ]
    )
    if shown and (lines := quotable(shown.output.since()).splitlines()):
        yield ""
        yield Line(("output" if len(lines) <= _LAST_LINES else "the end of its output", Style.DIM))
        yield from (f"  {line}" for line in lines[-_LAST_LINES:])
    commands = [f"{program()} logs {run.id}"] if shown else []
    if run.state is RunState.BLOCKED:
        commands.append(f"{program()} gaps {run.name}")
    elif run.state is not RunState.SUCCEEDED:
        commands.append(f"{program()} {'cancel' if run.is_unfinished else 'requeue'} {run.id}")
    if commands:
        yield ""
        yield Line(("; ".join(commands), Style.ACCENT), wraps=False)


def _attempt_text(attempt: AttemptRecord, zone: str, now: Instant) -> str:
    how = f"{attempt_ending(attempt) or 'succeeded'} after" if attempt.ended else "running for"
    took = format_elapsed(attempt_seconds(attempt, now))
    return (
        f"{local(attempt.started, zone)} on {attempt.host}: {how} {took}{clauses(attempt_process(attempt))}"
    )


def state_counts(counts: Mapping[RunState, int]) -> str:
    """Less pending runs."""
    order = [
        *(state for state in RunState if state not in (RunState.PENDING, RunState.RUNNING)),
        RunState.RUNNING,
    ]
    return ", ".join(f"{counts[state]:,} {state}" for state in order if state in counts)


def event_blocks(screen: Screen, events: Iterable[EventRecord], zone: str, *, named: bool) -> Iterator[Block]:
    """Not a table, so that more can follow."""
    is_narrow = screen.width is not None and screen.width < _WIDTH_FOR_KINDS
    for event in events:
        time, style = in_zone(event.time.timestamp(), zone), _LEVEL_STYLES[event.level]
        stamp = f"{time:%b %d %H:%M:%S %Z}" if is_narrow else f"{time:%Y-%m-%d %H:%M:%S %Z}  {event.kind:21}"
        text = f"{event.schedule}: {event.message}" if named and event.schedule else event.message
        text += "" if event.actor_kind is ActorKind.RUNNER else f" (by {event.actor})"
        yield Line(
            (text, style), [(stamp, Style.DIM), ("   " if event.level is Level.INFO else " ! ", style)]
        )
