"""The slots that no successful run stands for, and how to repair each."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from math import ceil
from typing import NamedTuple, TypeVar

from recur.model.declared import Instant, Keys, Slot
from recur.model.recorded import Range, Run, Schedule
from recur.ops.engine.presence import live_runners
from recur.ops.reports import repairs, unrun
from recur.ops.shared import find
from recur.ops.shared.wording import circumstances, ending, printable
from recur.rules.stretch import Stretch, Tally, stretch_of
from recur.store import accounts, attempts, schedules
from recur.store.database import Database
from recur.units import format_utc

Record = TypeVar("Record", Run, Range)

_MOST_IN_ONE_COMMAND = 1000


class Gap(NamedTuple):
    """Consecutive slots that met one fate."""

    schedule: str
    first: Slot
    last: Slot
    count: int  # type: ignore[assignment]
    exact: bool  # otherwise `count` reads "at least"
    reason: str  # a run's state, a range's reason, or what holds the cursor
    explanation: str
    command: str | None  # None when no command can repair it; the explanation says why
    zone: str
    runs: tuple[int, ...] = ()


def gaps(db: Database, name: str | None = None, since: Instant | None = None) -> list[Gap]:
    """By schedule, then oldest first. Cancelled and removed series are left out unless `name` is given."""
    with db.reading():
        return gaps_of(db, schedules.every(db) if name is None else [find.schedule(db, name)], name, since)


def gaps_of(
    db: Database, chosen: Sequence[Schedule], name: str | None = None, since: Instant | None = None
) -> list[Gap]:
    survey = _Survey(db, chosen, name, None if since is None else ceil(since))
    return sorted([*survey.of_runs(), *survey.of_ranges(), *survey.owed()], key=lambda gap: gap[:3])


def gap_json(gap: Gap) -> Keys:
    fields = gap._asdict() | {"first": format_utc(gap.first), "last": format_utc(gap.last)}
    fields["timezone"] = fields.pop("zone")
    return fields


def cancelled_how(run: Run) -> str:
    return {
        "replaced": f"replaced by run {run.blocker} (overlap: replace)",
        "discarded": "cancelled by `recur resume --skip`",
        "removed": "cancelled when the schedule was removed",
    }.get(run.reason or "", "cancelled")


class _Survey:
    def __init__(
        self, db: Database, chosen: Sequence[Schedule], name: str | None, since: Slot | None
    ) -> None:
        self._db = db
        self._now = db.now()
        self._schedules: dict[str | None, Schedule] = {schedule.name: schedule for schedule in chosen}
        self._name = name
        self._since = since

    def of_runs(self) -> Iterator[Gap]:
        db = self._db
        ended = self._wanted(accounts.ended_badly(db, self._schedules.get(self._name), self._since))
        stood_for = accounts.ranges_of_runs(db, (run.id for run in ended if run.missed))

        def follows(earlier: Run, later: Run) -> bool:
            is_alike = (earlier.series, earlier.state, earlier.reason) == (
                later.series,
                later.state,
                later.reason,
            )
            return is_alike and later.since == earlier.slot

        folds = _folded(ended, follows)
        tried = attempts.of_runs(db, (fold[-1].id for fold in folds if fold[-1].state == "failed"))
        for fold in folds:
            schedule = self._schedules[fold[0].schedule]
            for part, command in self._requeues(schedule, fold):
                others = self._clipped(schedule, [one for run in part for one in stood_for.get(run.id, ())])
                how = ending(tried[part[-1].id][-1]) if part[-1].id in tried else None
                yield self._gap(
                    schedule,
                    part[0].series,
                    min([part[0].slot, *(one.first for one in others)]),
                    part[-1].slot,
                    _total(others, len(part)),
                    part[0].state,
                    _what_happened(part, how, stood_for_others=bool(others)),
                    command,
                )._replace(runs=tuple(run.id for run in part))

    def _requeues(self, schedule: Schedule, fold: list[Run]) -> Iterator[tuple[list[Run], str]]:
        """A list of ids that is too long to paste is cut into several."""
        command = repairs.requeue(self._db, schedule, fold)
        if command.count(" ") <= _MOST_IN_ONE_COMMAND + 1:
            yield fold, command
            return
        for start in range(0, len(fold), _MOST_IN_ONE_COMMAND):
            part = fold[start : start + _MOST_IN_ONE_COMMAND]
            yield part, repairs.requeue(self._db, schedule, part)

    def of_ranges(self) -> Iterator[Gap]:
        def follows(earlier: Range, later: Range) -> bool:
            is_alike = (earlier.reason, _undated(earlier.cause)) == (later.reason, _undated(later.cause))
            return is_alike and _adjoin(earlier, later)

        recorded = self._wanted(accounts.ranges_without_a_run(self._db, self._name, self._since))
        for fold in _folded(recorded, follows):
            schedule = self._schedules[fold[0].schedule]
            if not (past := self._clipped(schedule, fold)):
                continue
            head, first, last = past[0], past[0].first, past[-1].last
            cause = head.cause if all(one.cause == head.cause for one in past) else _undated(head.cause)
            words = unrun.passed_over(head, printable(circumstances(cause, schedule.zone)))
            if during := cause.get("during"):
                words += f"; owed {printable(circumstances(_undated(during), schedule.zone))}"
            command = repairs.backfill(schedule, first, last)
            yield self._gap(schedule, head.series, first, last, _total(past), head.reason, words, command)

    def owed(self) -> Iterator[Gap]:
        live = live_runners(self._db)
        for schedule in self._schedules.values():
            through = self._now - schedule.jitter_offset
            if schedule.cursor is None or schedule.cursor > through:
                continue
            held = unrun.hindrance(schedule, live, self._now)
            if held and (slots := self._from_since(unrun.owed(self._db, schedule, through))):
                size, exact = slots.tally()
                tally = Tally(size, exact and unrun.known_line(schedule) is not None)
                words = f"still owed: {held.words}"
                yield self._gap(
                    schedule, schedule.series, slots.first, slots.last, tally, held.kind, words, held.command
                )

    def _wanted(self, records: Iterable[Record]) -> list[Record]:
        return [
            one
            for one in records
            if (schedule := self._schedules.get(one.schedule))
            and (self._name or not repairs.obstacle(schedule, one.series))
        ]

    def _from_since(self, slots: Stretch | None) -> Stretch | None:
        return slots.after(self._since - 1) if slots and self._since is not None else slots

    def _clipped(self, schedule: Schedule, recorded: list[Range]) -> list[Range]:
        """Less the slots before `since`, and those that are yet to be passed."""
        kept = []
        for one in recorded:
            reach = repairs.reach(schedule, one.series, self._now)
            if one.last <= reach and (self._since is None or one.first >= self._since):
                kept.append(one)
            elif slots := self._from_since(stretch_of(one).through(reach)):
                size, exact = slots.tally()
                kept.append(one._replace(first=slots.first, last=slots.last, size=size, exact=exact))
        return kept

    def _gap(
        self,
        schedule: Schedule,
        series: int,
        first: Slot,
        last: Slot,
        tally: Tally,
        reason: str,
        words: str,
        command: str | None,
    ) -> Gap:
        if obstacle := repairs.obstacle(schedule, series):
            words, command = f"{words}; beyond repair, since {obstacle}", None
        return Gap(schedule.name, first, last, *tally, reason, words, command, schedule.zone)


def _folded(records: list[Record], follows: Callable[[Record, Record], bool]) -> list[list[Record]]:
    """Each record joins its schedule's latest fold if it follows on from that, or else begins one."""
    folds: list[list[Record]] = []
    latest: dict[str | None, list[Record]] = {}
    for record in records:
        fold = latest.get(record.schedule)
        if fold and follows(fold[-1], record):
            fold.append(record)
        else:
            fold = latest[record.schedule] = [record]
            folds.append(fold)
    return folds


def _adjoin(earlier: Range, later: Range) -> bool:
    """Whether one takes up where the other leaves off, under the same timing."""
    is_alike = (earlier.series, earlier.timing) == (later.series, later.timing)
    return is_alike and stretch_of(earlier).line.after(earlier.last) == later.first


def _undated(cause: Keys) -> Keys:
    return {key: value for key, value in cause.items() if key not in ("from", "to")}


def _total(recorded: list[Range], runs: int = 0) -> Tally:
    return Tally(runs + sum(one.size for one in recorded), all(one.exact for one in recorded))


def _what_happened(fold: list[Run], how: str | None, *, stood_for_others: bool) -> str:
    last, several = fold[-1], len(fold) > 1
    subject = f"{len(fold):,} runs" if several else f"run {last.id}"
    subject += ", which stood for them," if stood_for_others else ""
    if last.state == "failed":
        detail = (
            f" ({'the last with ' if several and last.reason == 'exit' else ''}{printable(how)})"
            if how
            else ""
        )
        return f"{subject} failed{detail}"
    if last.state == "cancelled":
        how = "replaced by later ones" if several and last.reason == "replaced" else cancelled_how(last)
    elif all(run.blocker == last.blocker for run in fold):
        how = f"skipped behind run {last.blocker}"
    else:
        how = "skipped behind earlier ones"
    return f"{subject} {'were' if several else 'was'} {how}"
