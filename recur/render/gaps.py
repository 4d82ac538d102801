"""Gaps, and the words for slots that did not run."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from recur.model.cause import ByCommand, Cause
from recur.model.run import MissReason, Reason, RunState
from recur.model.timing import Instant
from recur.queries.gaps import BlockedRuns, EndedRuns, Gap, LeftOut, SlotsNotRun
from recur.render.blocks import Block, Line, Style, fix_line
from recur.render.problems import blocker_text, command_if_any, holdup_text, unrepairable_text
from recur.render.words import counted, local
from recur.rules.repairs import Unrepairable
from recur.units import as_time, plural
from recur.wording import circumstances, ending, some_of


def not_run_text(reason: MissReason, cause: Cause | None, how: str) -> str:
    """To follow "was" or "were". `how` gives the circumstances."""
    return {
        MissReason.MISSED: f"missed {how}, and not made up for (misfire: skip)",
        MissReason.COALESCED: f"missed {how}",
        MissReason.EXPIRED: f"missed {how}, and by then older than max_age",
        MissReason.OVERFLOW: f"missed {how}, and dropped from a backlog longer than max_backlog",
        MissReason.DISCARDED: f"discarded {how}",
        MissReason.REMOVED: f"discarded {how}" if cause else "passed over while the schedule was removed",
        MissReason.FINISHED: "past the end of the schedule, until that end was moved",
        MissReason.UNKNOWN: "owed when a backup was restored, and may have run since it was made",
    }[reason]


def cancelled_text(reason: Reason | None, blocker: int | None) -> str:
    """To follow "was" or "were"."""
    match reason:
        case Reason.REPLACED:
            return f"replaced by {f'run {blocker}' if blocker else 'a later one'} (overlap: replace)"
        case Reason.DISCARDED:
            return "cancelled by `recur resume --skip`"
        case Reason.RESTORED:
            return "cancelled when a backup was restored"
        case Reason.REMOVED:
            return "cancelled when the schedule was removed"
    return "cancelled"


def gap_text(gap: Gap, now: Instant) -> str:
    cause = gap.cause
    if isinstance(cause, EndedRuns):
        text = _runs_text(cause)
    elif isinstance(cause, SlotsNotRun):
        text = not_run_text(cause.reason, cause.cause, circumstances(cause.cause, gap.zone))
        if isinstance(cause.cause, ByCommand) and (during := cause.cause.during):
            text += f"; owed {circumstances(during, gap.zone)}"
    elif isinstance(cause, BlockedRuns):
        subject = f"{len(cause.ids):,} runs are" if len(cause.ids) > 1 else f"run {cause.ids[0]} is"
        text = f"{subject} blocked by {holdup_text(cause.holdup)}"
    elif isinstance(cause, LeftOut):
        text = f"left out when {cause.leader} ran"
    else:
        text = f"still owed: {blocker_text(cause, gap.zone, now)}"
    if gap.blocks:
        text += f"; that blocks {some_of(gap.blocks)}"
    if isinstance(gap.repair, Unrepairable):
        text += f"; {unrepairable_text(gap.repair, gap.schedule)}"
    return text


def gap_command(gap: Gap) -> str | None:
    return command_if_any(gap.repair, gap.zone)


def _runs_text(runs: EndedRuns) -> str:
    are_several = len(runs.ids) > 1
    subject = f"{len(runs.ids):,} runs" if are_several else f"run {runs.ids[0]}"
    subject += ", which stood for them," if runs.stood_for_others else ""
    if runs.state is RunState.FAILED:
        which = "the last with " if are_several and runs.reason is Reason.EXIT else ""
        return f"{subject} failed" + (f" ({which}{ending(runs.failure)})" if runs.failure else "")
    if runs.state is RunState.SKIPPED:
        how = f"skipped behind {f'run {runs.blocker}' if runs.blocker else 'earlier ones'}"
    elif are_several and runs.reason is Reason.REPLACED:
        how = "replaced by later ones"
    else:
        how = cancelled_text(runs.reason, runs.blocker)
    how += ", and may have run since it was made" if runs.reason is Reason.RESTORED else ""
    how += f"; the next run will stand for {'them' if are_several else 'it'}" if runs.awaits_cover else ""
    return f"{subject} {'were' if are_several else 'was'} {how}"


def gaps_blocks(gaps: Sequence[Gap], catching_up: Sequence[str], now: Instant) -> Iterator[Block]:
    for gap in gaps:
        when = local(gap.first, gap.zone)
        if gap.count > 1 or not gap.exact:
            through = f"to {local(gap.last, gap.zone)}" if gap.last > gap.first else "on"
            when += f" {through}, {counted(gap.count, 'slot', exact=gap.exact)}"
        yield Line(
            [(f"{gap.schedule}  ", Style.BOLD), (f"{when}: {gap_text(gap, now)}", Style.PLAIN)], indent=2
        )
        if command := gap_command(gap):
            yield fix_line(command)
    if gaps:
        total = counted(sum(gap.count for gap in gaps), "slot", exact=all(gap.exact for gap in gaps))
        yield ""
        yield Line((f"{plural(len(gaps), 'gap')}, of {total}", Style.DIM))
    else:
        yield "No gaps so far." if catching_up else "No gaps."
    if catching_up:
        yield f"Still catching up: {some_of(catching_up)}."


@dataclass(frozen=True, kw_only=True)
class GapRecord:
    schedule: str
    first: datetime
    last: datetime
    count: int
    exact: bool  # otherwise `count` is a lower bound
    reason: str
    explanation: str
    command: str | None  # that repairs it
    runs: tuple[int, ...]
    blocks: tuple[str, ...]  # the schedules that go on once it is repaired
    timezone: str


def gap_record(gap: Gap, now: Instant) -> GapRecord:
    return GapRecord(
        schedule=gap.schedule,
        first=as_time(gap.first),
        last=as_time(gap.last),
        count=gap.count,
        exact=gap.exact,
        reason=gap.reason,
        explanation=gap_text(gap, now),
        command=gap_command(gap),
        runs=gap.cause.ids if isinstance(gap.cause, EndedRuns | BlockedRuns) else (),
        blocks=gap.blocks,
        timezone=gap.zone,
    )
