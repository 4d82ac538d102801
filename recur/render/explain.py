"""The answer of `recur why`, in sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import assert_never

from recur.model.cause import ByCommand, Cause, LostHistory
from recur.model.job import Misfire
from recur.model.problem import Blocker, InternalFault, NoRunner, Paused, ProviderFailing, SilentRunner
from recur.model.run import MissedSlots, Origin, Reason, RunState
from recur.model.schedule import PauseSource, Schedule
from recur.model.timing import Instant
from recur.queries.explain import Cancelled, Explanation, NotASlot, WasRemoved
from recur.queries.outcomes import (
    BeforeAdded,
    Blocked,
    Due,
    Fate,
    HasRun,
    InBacklog,
    InJitter,
    NotFollowed,
    NotRun,
    Pruned,
    RunReport,
    Upcoming,
)
from recur.queries.records import AttemptRecord, RunRecord
from recur.render.blocks import Block, Line, Style, fix_line
from recur.render.gaps import cancelled_text, not_run_text
from recur.render.problems import blocker_text, command_if_any, other_run, unrepairable_text, wait_phrase
from recur.render.runs import attempt_ending, attempt_seconds
from recur.render.words import When, counted, local, relative, what_next
from recur.rules.repairs import Cancel, Unrepairable
from recur.units import as_time, format_duration, plural, time_or_none
from recur.wording import circumstances

_ONCE_UNBLOCKED = {
    Misfire.ONCE: "one run will stand for all that is owed",
    Misfire.ALL: "the owed slots will run, oldest first",
    Misfire.SKIP: "it will be recorded as missed, and can be backfilled",
}


class ExplanationText:
    def __init__(self, explanation: Explanation) -> None:
        self._explanation = explanation
        self._outcome = outcome = explanation.outcome
        self._schedule = explanation.schedule
        self._zone = explanation.schedule.zone
        self._now = explanation.now
        self.preface = list(self._preface(explanation.not_a_slot)) if explanation.not_a_slot else []
        self.body: list[str] = list(self._body())
        self.outlook = list(self._outlook())
        self.output: str = outcome.report.output if outcome.report and outcome.run else ""
        if explanation.cause:
            cause = ExplanationText(explanation.cause)
            first, *rest = cause.body
            self.body += [f"In {explanation.cause.schedule.name}, {first[0].lower()}{first[1:]}", *rest]
            self.output = self.output or cause.output
        self.command = command_if_any(outcome.repair, self._zone)

    def __str__(self) -> str:
        return " ".join([*self.preface, *self.body, *self.outlook])

    def _local(self, when: When) -> str:
        return local(when, self._zone)

    def _preface(self, facts: NotASlot) -> Iterator[str]:
        """About a time that is not a slot."""
        explanation, name, exclusion = self._explanation, self._schedule.name, facts.exclusion
        is_excluded = explanation.is_time_given and exclusion and exclusion.time == explanation.time
        if explanation.is_time_given and facts.is_unknown:
            until = (
                "its provider is asked"
                if isinstance(self._schedule, Schedule) and self._schedule.timing.provider
                else "it is repaired"
            )
            last_known = self._local(self._outcome.slot or explanation.time)
            yield f"Its slots after {last_known} are not known until {until}."
        elif explanation.is_time_given:
            reason = f": its calendar excludes it ({exclusion.reason})" if exclusion and is_excluded else ""
            yield f"{self._local(explanation.time)} is not a slot of {name}{reason}."
            yield from self._nearest()
            if facts.is_handled:
                yield "Today's timing would give it, but it was dealt with under an earlier timing."
            if facts.fits_new_timing:
                since = self._local(self._schedule.cursor.timing_since)
                yield f"Today's timing would give it, but holds only since {since}."
        if exclusion and not is_excluded:
            yield f"Its calendar excludes {self._local(exclusion.time)} ({exclusion.reason})."
        match facts.stopped:
            case WasRemoved(at):
                yield f"{name} was removed" + ("." if at is None else f" at {self._local(at)}.")
            case Cancelled(at):
                yield f"{name} was cancelled at {self._local(at)}."
            case ProviderFailing(error=error) | InternalFault(error=error):
                yield f"No slot is known yet: {error}."

    def _nearest(self) -> Iterator[str]:
        earlier = None if self._outcome.fate is Fate.BEFORE else self._outcome.slot
        later = self._explanation.next_slot
        if earlier is not None and later is not None:
            yield f"The nearest are {self._local(earlier)} and {self._local(later)}."
        elif later is not None:
            yield f"The next one is {self._local(later)}."
        elif earlier is not None:
            yield f"The last before it is {self._local(earlier)}."

    def _body(self) -> Iterator[str]:
        outcome, schedule = self._outcome, self._schedule
        yield from self._about_slot()
        if outcome.report:
            yield from self._about_run(outcome.report)
        if isinstance(outcome.repair, Cancel):
            yield f"Run {outcome.repair.run} has gone on for so long that it seems to be hung."
        if isinstance(outcome.repair, Unrepairable):
            yield f"That is {unrepairable_text(outcome.repair, schedule.name)}."
        if isinstance(outcome.detail, HasRun) and (run := outcome.run):
            yield from {
                Origin.CATCH_UP: ["It is a catch-up run."],
                Origin.BACKFILL: ["It is a backfill."],
            }.get(run.origin, [])
            if run.missed:
                slots = counted(run.missed, "earlier slot", exact=outcome.detail.is_missed_exact)
                yield f"It also stands for {slots}."
        if outcome.earlier_series:
            began = f"series {schedule.series.number} began at {self._local(schedule.series.started_at)}"
            yield f"That was in series {outcome.earlier_series}; {began}."

    def _outlook(self) -> Iterator[str]:
        if self._schedule.is_live and not (
            self._explanation.is_time_given or self._outcome.fate is Fate.OWED
        ):
            yield what_next(self._schedule, self._now)

    def _about_slot(self) -> Iterator[str]:
        outcome, now = self._outcome, self._now
        slot, detail, report = outcome.slot or 0, outcome.detail, outcome.report
        the_slot = f"The slot of {self._local(slot)}"
        match detail:
            case HasRun():
                assert report
                yield f"{the_slot} {_verdict(report.run)}."
            case NotRun(recorded=MissedSlots(cause=LostHistory(start=start, end=end))):
                yield f"Whether the slot of {self._local(slot)} ran is unknown."
                yield (
                    f"The state was restored at {self._local(end or 0)} from a backup of "
                    f"{self._local(start or 0)}, and has no record of the time between."
                )
                yield "Check that its work was not done before you run it."
            case NotRun():
                verdict = (
                    "will not run" if slot > now else "had no run of its own" if report else "did not run"
                )
                yield f"{the_slot} {verdict}."
                yield from self._not_run(detail)
            case NotFollowed():
                yield from self._not_followed(the_slot, detail)
            case Upcoming():
                yield f"{the_slot} is still to come, {relative(slot, now)}."
                yield from self._as_things_stand(detail.blocker)
                if detail.runs_left is not None:
                    left = plural(detail.runs_left, "more run")
                    yield f"The series may end before then: max_runs allows {left}."
            case InJitter():
                yield f"{the_slot} has not run yet."
                yield f"Jitter puts it at {self._local(detail.until)}."
                yield from self._as_things_stand(detail.blocker)
            case Blocked():
                why = blocker_text(detail.blocker, self._zone, now)
                yield f"{the_slot} has not run, and is still owed: {why}."
                yield from _prospect(detail)
            case InBacklog():
                assert report
                yield f"{the_slot} has not run yet."
                yield f"It is in a backlog, which moves on when run {report.run.id} starts."
            case Due(is_late=True):
                yield f"{the_slot} was due {relative(detail.since, now)}, and no runner has taken it."
            case Due():
                yield f"{the_slot} is due, and a runner is about to take it."
            case Pruned():
                yield f"The record of {f'the slot of {self._local(slot)}' if slot else 'that time'} is gone."
                kept = format_duration(detail.keep)
                yield f"History is kept for {kept}, and is pruned through {self._local(detail.through)}."
            case BeforeAdded():
                yield from self._before_added(detail)
            case _:
                assert_never(detail)

    def _not_followed(self, the_slot: str, detail: NotFollowed) -> Iterator[str]:
        outcome = self._outcome
        if run := outcome.run:
            yield f"{the_slot} had no run of its own."
            yield f"Run {run.id}, for {self._local(run.slot)}, stands for it."
        elif first := detail.left_out:
            yield f"{the_slot} did not run."
            if first.is_live and not first.hold.is_disabled:
                yield f"The flow left out {first.name}: by `--only`, or while it was cancelled or disabled."
            else:
                yield f"The flow ends before {first.name}, which is {first.state}."
        else:
            yield f"{the_slot} has no run{'' if outcome.fate in (Fate.BLOCKED, Fate.PRUNED) else ' yet'}."
            yield f"Its runs follow those of {detail.root}."

    def _as_things_stand(self, blocker: Blocker | None) -> Iterator[str]:
        if blocker:
            yield f"As things stand, {blocker_text(blocker, self._zone, self._now)}."

    def _not_run(self, detail: NotRun) -> Iterator[str]:
        recorded = detail.recorded
        reason, cause = recorded.reason, recorded.cause
        if isinstance(cause, ByCommand):
            how = not_run_text(reason, cause, circumstances(cause, self._zone))
            yield f"It was {how}, at {self._local(recorded.recorded)}."
            if cause.during:
                yield f"It had come due {self._delay(detail.delay)}."
        else:
            yield f"It was {not_run_text(reason, cause, self._delay(detail.delay))}."
        if run := self._outcome.run:
            yield f"Run {run.id}, for {self._local(run.slot)}, stands for it."
        elif recorded.size > 1:
            count = counted(recorded.size, "such slot", exact=recorded.exact)
            yield f"It is one of {count}, from {self._local(recorded.first)} to {self._local(recorded.last)}."

    def _delay(self, cause: Cause | None) -> str:
        return "along with other slots that were owed" if cause is None else circumstances(cause, self._zone)

    def _before_added(self, detail: BeforeAdded) -> Iterator[str]:
        name, slot, added = (
            self._schedule.name,
            self._outcome.slot,
            f"was added at {self._local(detail.added)}",
        )
        if slot is None:
            yield f"{name} has no earlier slot: it {added}."
        elif detail.may_be_pruned:
            yield f"{self._local(slot)} is before {name} {added}."
            yield "If it was backfilled, that record is pruned."
        else:
            yield f"Nothing ran for {self._local(slot)}, which is before {name} {added}."

    def _about_run(self, report: RunReport) -> Iterator[str]:
        run = report.run
        last = run.last_attempt
        if run.waiting:
            yield from self._pending(report)
        elif last and run.state is RunState.RUNNING:
            yield from self._running(report, last)
        elif last and run.state is RunState.SUCCEEDED:
            yield f"{self._started(run, last)}, and succeeded {_took(last, self._now)}."
        elif run.state is RunState.FAILED and run.reason is Reason.CONDITION:
            when = self._local(run.ended or 0)
            yield f"Run {run.id} failed at {when}: its `only_if` still said no when its `wait` ran out."
        elif last and run.state is RunState.FAILED:
            yield f"{self._started(run, last)}, and failed {_took(last, self._now)} ({attempt_ending(last)})."
            if report.is_released:
                yield f"Its true end is unknown: check on {last.host} before a requeue."
        elif last and run.reason is Reason.CONDITION:
            yield f"Run {run.id} was skipped at {self._local(last.started)}: its `only_if` said no."
        elif run.reason is Reason.CONDITION:
            leader = other_run(run.blocker, report.blocker_owner)
            yield f"Run {run.id} was skipped along with {leader}: an `only_if` said no."
        elif run.state is RunState.BLOCKED:
            yield self._blocked(run)
        elif run.state is RunState.SKIPPED:
            yield f"Run {run.id} was skipped: {other_run(run.blocker, report.blocker_owner)} had not ended."
            if report.cover:
                yield f"Run {report.cover.run.id}, for {self._local(report.cover.run.slot)}, stands for it."
                yield from self._about_run(report.cover)
            elif report.awaits_cover:
                yield "The next run will stand for it."
        elif run.reason is Reason.RESTORED:
            yield f"Run {run.id} was {cancelled_text(run.reason, None)}, at {self._local(run.ended or 0)}."
            yield "Check that its work was not done before you run it."
        else:
            how = cancelled_text(run.reason, run.blocker)
            how += f" by {report.cancelled_by}" if report.cancelled_by else ""
            how += ", along with its series," if report.cancelled_with_series else ""
            stage = "" if last else ", before it started"
            yield f"Run {run.id} was {how} at {self._local(run.ended or 0)}{stage}."

    def _blocked(self, run: RunRecord) -> str:
        if cancelled := self._explanation.cancelled_upstream:
            return f"Run {run.id} is blocked, since {cancelled} is cancelled."
        if run.awaits is None:
            return (
                f"Run {run.id} was blocked for longer than `keep`, and no longer goes on by itself. "
                "Once it is requeued, it waits for those of its upstreams' slots that are still on record."
            )
        by = other_run(run.blocker, run.awaits) if run.blocker else run.awaits
        return f"Run {run.id} is blocked by {by}, and goes on once that is repaired."

    def _pending(self, report: RunReport) -> Iterator[str]:
        run = report.run
        last, reason = run.last_attempt, run.waiting
        assert reason
        if report.requeued_at is not None:
            yield f"Run {run.id} was requeued at {self._local(report.requeued_at)}."
        elif last:
            yield f"Attempt {last.number} of run {run.id} failed ({attempt_ending(last)})."
        wait = wait_phrase(reason, self._zone, self._now)
        if isinstance(report.absent, NoRunner) and not isinstance(reason, NoRunner | Paused):
            wait += f", but {blocker_text(report.absent, self._zone, self._now)}"
        yield f"{'It' if last else f'Run {run.id}'} {wait}."

    def _running(self, report: RunReport, last: AttemptRecord) -> Iterator[str]:
        yield f"{self._started(report.run, last)}, {relative(last.started, self._now)}."
        if report.run.stopping:
            yield "It has been asked to stop."
        if isinstance(report.absent, SilentRunner):
            yield (
                f"{last.host} has been silent since {self._local(report.absent.seen)}, so the run may have "
                "stopped. It keeps its lock; release it only if the host is gone for good."
            )
        elif report.absent:
            yield f"Its runner has stopped; the next one on {last.host} will record how it ends."

    def _started(self, run: RunRecord, attempt: AttemptRecord) -> str:
        which = f"Attempt {attempt.number} of run" if attempt.number > 1 else "Run"
        return f"{which} {run.id} started on {attempt.host} at {self._local(attempt.started)}"


def _verdict(run: RunRecord) -> str:
    if run.reason is Reason.RESTORED:
        return "may have run"
    if run.reason is Reason.CONDITION:
        has_run = any(attempt.reason is not Reason.CONDITION for attempt in run.attempts)
        return "did not run again" if has_run else "did not run"
    return {
        RunState.SUCCEEDED: "ran",
        RunState.FAILED: "ran, and failed",
        RunState.RUNNING: "is running",
        RunState.BLOCKED: "is blocked",
        RunState.PENDING: "is to run again" if run.attempts else "has not run yet",
    }.get(run.state, "ran, and was stopped" if run.attempts else "did not run")


def _took(attempt: AttemptRecord, now: Instant) -> str:
    seconds = attempt_seconds(attempt, now)
    return f"after {format_duration(seconds, parts=2)}" if seconds >= 1 else "within a second"


def _prospect(blocked: Blocked) -> Iterator[str]:
    """What the misfire policy will make of an owed slot."""
    source = blocked.blocker.source if isinstance(blocked.blocker, Paused) else None
    if source is PauseSource.DISABLED:
        yield "Once it is enabled, the slot is recorded as discarded, and can then be backfilled."
    elif blocked.is_expired:
        yield "It is older than max_age, so it will be recorded as missed, and can then be backfilled."
    elif blocked.misfire:
        conditions: dict[type, str] = {
            NoRunner: "a runner is up",
            ProviderFailing: "it answers",
            InternalFault: "it can be planned",
        }
        once = conditions.get(
            type(blocked.blocker), "it ends" if source is PauseSource.BLACKOUT else "it is resumed"
        )
        yield f"Once {once}, {_ONCE_UNBLOCKED[blocked.misfire]} (misfire: {blocked.misfire})."


def explanation_blocks(explanation: Explanation) -> Iterator[Block]:
    text = ExplanationText(explanation)
    if text.preface:
        yield Line(" ".join(text.preface))
        yield ""
    yield Line((text.body[0], Style.BOLD))
    yield from map(Line, text.body[1:])
    if text.output:
        yield Line(("Its output ended:", Style.DIM))
        yield from (f"    {line.expandtabs()}" for line in text.output.split("\n"))
    if text.command:
        yield fix_line(text.command)
    for sentence in text.outlook:
        yield ""
        yield Line(sentence)


@dataclass(frozen=True, kw_only=True)
class ExplanationRecord:
    schedule: str
    time: datetime
    slot: datetime | None  # at or before that time
    next_slot: datetime | None
    excluded: str | None  # the holiday, date or weekday that kept a later time from being a slot
    fate: Fate
    run: RunRecord | None
    explanation: str
    output: str | None  # the end of a failure's
    command: str | None  # that repairs it


def explanation_record(explanation: Explanation) -> ExplanationRecord:
    text, outcome = ExplanationText(explanation), explanation.outcome
    exclusion = explanation.not_a_slot.exclusion if explanation.not_a_slot else None
    return ExplanationRecord(
        schedule=explanation.schedule.name,
        time=as_time(explanation.time),
        slot=time_or_none(outcome.slot),
        next_slot=time_or_none(explanation.next_slot),
        excluded=exclusion.reason if exclusion else None,
        fate=outcome.fate,
        run=outcome.run,
        explanation=str(text),
        output=text.output or None,
        command=text.command,
    )
