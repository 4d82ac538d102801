"""One schedule in full."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from recur.config.display import key_facts
from recur.model.codec import Json, to_json
from recur.model.schedule import AnySchedule, PauseSource, Source
from recur.model.timing import Instant, Slot
from recur.queries.details import ScheduleDetails, TrackRecord
from recur.queries.schedule_records import PauseRecord, ScheduleRecord
from recur.render.blocks import Block, Line, Screen, Style, facts
from recur.render.json import ScheduleReport, schedule_report
from recur.render.keys import brief_timing, clock_note, overrides_text, timing_text
from recur.render.pipeline import tree_blocks
from recur.render.runs import runs_table, searched_path
from recur.render.status import problem_blocks, state_span
from recur.render.words import local, local_and_relative, start_note, what_next
from recur.rules.starts import start_of
from recur.timing.describe import closed_days_note
from recur.units import format_elapsed, plural
from recur.wording import program

_LAST_RUNS = 5


@dataclass(frozen=True, kw_only=True)
class DetailsRecord(ScheduleReport):
    description: str
    clock_change: str | None
    job_keys: Json = field(hash=False)
    success_rate: float | None  # from 0 to 1
    typical_duration: float | None  # seconds


def details_record(details: ScheduleDetails) -> DetailsRecord:
    timing, now = details.row.schedule.timing, details.status.now
    fields = vars(schedule_report(details.record, now))
    return DetailsRecord(
        **fields,
        description=timing_text(timing),
        clock_change=clock_note(timing, now),
        job_keys=to_json(details.job_keys),
        success_rate=details.track_record.success_rate,
        typical_duration=details.track_record.typical_seconds,
    )


def details_blocks(screen: Screen, details: ScheduleDetails) -> Iterator[Block]:
    row, now = details.row, details.status.now
    schedule, timing = details.record, row.schedule.timing
    yield Line([(f"{schedule.name}  ", Style.BOLD), state_span(row)])
    if problems := problem_blocks(screen, details.status, named=False):
        yield ""
        yield from (line for lines in problems for line in lines)
    yield ""
    slots = "\n".join(_start_text(row.schedule, slot, now) for slot in details.next_slots)
    yield from facts(
        [
            ("when", timing_text(timing)),
            ("written", None if not timing or timing.every or timing.leader else brief_timing(timing)),
            ("closed", closed_days_note(timing) if timing else None),
            ("overridden", (_overrides(row.schedule), Style.WARNING)),
            ("paused", (_pause(schedule.pause, schedule.timezone), Style.WARNING)),
            ("next pause", (_pause(schedule.planned_pause, schedule.timezone), Style.WARNING)),
            ("next", slots or what_next(row.schedule, now)),
            ("note", clock_note(timing, now)),
            ("job", schedule.job if schedule.job != schedule.name else None),
            *key_facts(details.job_keys | details.policies),
            ("succeeded", _successes(details)),
            ("takes", _durations(details.track_record)),
            ("PATH was", searched_path(schedule.last_run)),
            ("source", _source(schedule)),
        ]
    )
    if details.graph:
        yield ""
        yield from tree_blocks(screen, details.graph, schedule.name)
    if details.recent_runs:
        yield ""
        yield runs_table(screen, details.recent_runs[:_LAST_RUNS], now, named=False)


def _start_text(schedule: AnySchedule, slot: Slot, now: Instant) -> str:
    start, zone = start_of(schedule, slot, now=now), schedule.zone
    if start.at is None or start.pause:
        return f"{local(slot, zone)}, {start_note(start, zone)}"
    return local_and_relative(start.at, zone, now)


def _overrides(schedule: AnySchedule) -> str:
    undo = f"to undo: {program()} reschedule {schedule.name} --reset"
    return f"{overrides_text(schedule.overrides)}\n{undo}" if schedule.overrides else ""


def _pause(pause: PauseRecord | None, zone: str) -> str:
    if not pause:
        return ""
    by = {PauseSource.BLACKOUT: "its blackout", PauseSource.DISABLED: "`enabled: false`"}.get(pause.source)
    text = f"by {by or pause.by}, from {local(pause.since, zone)}"
    text += f" until {local(pause.until, zone)}" if pause.until else ""
    return text + (f": {pause.reason}" if pause.reason else "")


def _successes(details: ScheduleDetails) -> str | None:
    schedule, record = details.record, details.track_record
    if record.success_rate is None:
        return None
    judged = plural(record.succeeded + record.failed, "run")
    text = f"{record.success_rate:.0%}, {record.succeeded} of the last {judged}"
    if schedule.last_success:
        text += (
            f"\nlast on {local_and_relative(schedule.last_success, schedule.timezone, details.status.now)}"
        )
    return text


def _durations(record: TrackRecord) -> str | None:
    if record.typical_seconds is None or record.longest_seconds is None:
        return None
    typical, longest = map(format_elapsed, (record.typical_seconds, record.longest_seconds))
    return f"typically {typical}, at most {longest}"


def _source(schedule: ScheduleRecord) -> str:
    source = "the file" if schedule.source is Source.FILE else "`recur add`"
    count = plural(schedule.run_count, "scheduled run")
    return f"{source}; version {schedule.version}, series {schedule.series}, {count}"
