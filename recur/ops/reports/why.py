"""Finding the slot at or before a time, and saying what became of it."""

from math import floor
from typing import NamedTuple

from recur.model.declared import Instant, Keys, Slot, Timing
from recur.model.recorded import Range, Run, Schedule
from recur.ops.reports import shapes, unrun
from recur.ops.reports.fates import Teller
from recur.ops.reports.run_story import Fate
from recur.ops.shared import find
from recur.ops.shared.wording import local, utc_or_none, what_next
from recur.rules.stretch import stretch_of
from recur.store import accounts, ranges
from recur.store.database import Database
from recur.timing import search
from recur.timing.moments import read_moment
from recur.timing.timeline import timeline
from recur.timing.words import exclusion_reason
from recur.units import format_utc


class Account(NamedTuple):
    schedule: Schedule
    asked: Slot
    slot: Slot | None  # at or before `asked`, where there is one and it is known
    following: Slot | None
    excluded: str | None  # why the calendar took away a slot between `slot` and `asked`
    preface: list[str]  # on the time that was asked about
    fate: Fate
    outlook: list[str]

    @property
    def sentences(self) -> list[str]:
        return [*self.preface, *self.fate.sentences, *self.outlook]


class _Record(NamedTuple):
    slot: Slot
    holder: Run | Range


def why(db: Database, name: str, when: str | Instant | None = None) -> Account:
    """As text, `when` is read in the schedule's zone. Without it, the latest slot is told."""
    with db.reading():
        schedule, now = find.schedule(db, name), db.now()
        instant = read_moment(when, schedule.zone, now=now) if isinstance(when, str) else when
        return _Inquiry(db, schedule, floor(now if instant is None else instant), now).account(
            when is not None
        )


def account_json(db: Database, account: Account) -> Keys:
    fate = account.fate
    return {
        "schedule": account.schedule.name,
        "time": format_utc(account.asked),
        "slot": utc_or_none(account.slot),
        "next_slot": utc_or_none(account.following),
        "excluded": account.excluded,
        "fate": fate.kind,
        "run": shapes.runs_json(db, [fate.run])[0] if fate.run else None,
        "explanation": " ".join(account.sentences),
        "output": fate.output or None,
        "command": fate.command,
    }


class _Inquiry:
    """Records say what the slots were. Today's timing is asked only where it holds and they are silent."""

    def __init__(self, db: Database, schedule: Schedule, asked: Slot, now: Instant) -> None:
        self._db = db
        self._schedule = schedule
        self._asked = asked
        self._now = now
        self._line = unrun.known_line(schedule)
        self._teller = Teller(db, schedule, now)
        self._spanning = ranges.touching(db, schedule.name, None, asked, asked)
        self._all_series = range(schedule.series, 0, -1)

    def account(self, time_was_given: bool) -> Account:
        schedule, asked = self._schedule, self._asked
        slot, fate = self._fate()
        following = self._following()
        preface, excluded = [], None
        if slot != asked and not (slot is None and fate.kind == "pruned"):
            taken_away, excluded = self._exclusion(slot)
            reason = f": its calendar excludes it ({excluded})" if excluded and taken_away == asked else ""
            preface = self._not_a_slot(slot, following, fate, reason) if time_was_given else []
            if excluded and not (reason and time_was_given):
                preface.append(f"Its calendar excludes {self._local(taken_away)} ({excluded}).")
            preface += self._since_then(slot)
        is_outlook_news = not time_was_given and fate.kind != "owed" and schedule.state != "cancelled"
        outlook = [what_next(schedule, self._now)] if is_outlook_news and not schedule.removed else []
        return Account(schedule, asked, slot, following, excluded, preface, fate, outlook)

    def _fate(self) -> tuple[Slot | None, Fate]:
        schedule, asked, teller = self._schedule, self._asked, self._teller
        record, coming = self._latest_record(), self._latest_coming()
        known = -(2**62) if record is None else record.slot
        if coming is not None and coming > known:
            return coming, teller.of_coming(coming)
        if known != asked and not self._spanning:
            had_no_slot_yet = max(known, schedule.pruned or known) <= schedule.created
            if asked <= schedule.created or had_no_slot_yet:
                unborn = self._latest_unborn()
                if unborn is None or unborn > known:
                    unborn = unborn if asked <= schedule.created else None
                    return unborn, teller.of_unborn(unborn)
            elif schedule.pruned is not None and known < schedule.pruned:
                pruned = self._latest_pruned(schedule.pruned)
                if pruned is None or pruned > known:
                    return pruned, teller.of_pruned(pruned)
        assert record
        holder = record.holder
        fate = teller.of_run(holder) if isinstance(holder, Run) else teller.of_range(holder, record.slot)
        if holder.series != schedule.series:
            earlier = f"That was in series {holder.series}; series {schedule.series} began at "
            fate.sentences.append(f"{earlier}{self._local(schedule.began)}.")
        return record.slot, fate

    def _latest_record(self) -> _Record | None:
        """Where two series have a record of one instant, a run comes first, and then the later series."""
        db, name, asked = self._db, self._schedule.name, self._asked
        ran = (accounts.run_at_or_before(db, name, series, asked) for series in self._all_series)
        found = [_Record(run.slot, run) for run in ran if run]
        for recorded in sorted(self._spanning, key=lambda one: -one.series):
            if part := stretch_of(recorded).through(asked):
                found.append(_Record(part.last, recorded))
        if ended := accounts.range_ended_before(db, name, asked):
            found.append(_Record(ended.last, ended))
        return max(found, key=lambda record: record.slot, default=None)

    def _latest_coming(self) -> Slot | None:
        slots = unrun.owed(self._db, self._schedule, self._asked)
        return slots.last if slots else None

    def _latest_pruned(self, pruned: Slot) -> Slot | None:
        if self._asked >= pruned:
            return pruned
        slot = self._line and search.previous(self._line, self._asked + 1)
        return slot if slot and slot > self._schedule.timing_since else None

    def _latest_unborn(self) -> Slot | None:
        if self._line is None:
            return None
        regular = timeline(Timing.from_keys(self._schedule.timing)._replace(first_slot=None))
        return search.previous(regular, min(self._asked, floor(self._schedule.created)) + 1)

    def _following(self) -> Slot | None:
        db, schedule, asked = self._db, self._schedule, self._asked
        ran = (accounts.run_after(db, schedule.name, series, asked) for series in self._all_series)
        found: list[Slot | None] = [run.slot for run in ran if run]
        found += [rest.first for one in self._spanning if (rest := stretch_of(one).after(asked))]
        if begun := accounts.range_begun_after(db, schedule.name, asked):
            found.append(begun.first)
        by_timing = self._line.after(asked) if self._line else None
        if schedule.cursor is not None:
            found.append(schedule.cursor if asked < schedule.cursor else by_timing)
        if by_timing is not None and schedule.timing_since < by_timing <= (schedule.pruned or 0):
            found.append(by_timing)
        return min((slot for slot in found if slot is not None), default=None)

    def _exclusion(self, slot: Slot | None) -> tuple[Slot, str | None]:
        """The latest time that would be a slot but for the calendar, if it is later than `slot`."""
        schedule = self._schedule
        if self._line and "exclude" in schedule.timing:
            timing = Timing.from_keys(schedule.timing)
            bare = timeline(timing._replace(exclude=None, shift=None, spent=()))
            latest = search.previous(bare, self._asked + 1)
            is_in_question = latest == self._asked or (latest or 0) > max(slot or 0, schedule.timing_since)
            if latest is not None and is_in_question:
                return latest, exclusion_reason(timing, latest)
        return self._asked, None

    def _not_a_slot(self, slot: Slot | None, following: Slot | None, fate: Fate, reason: str) -> list[str]:
        schedule, asked = self._schedule, self._asked
        if self._is_unforeseeable():
            teller = "its provider is asked" if "provider" in schedule.timing else "it is mended"
            return [f"Its slots after {self._local(slot or asked)} are not known until {teller}."]
        sentences = [f"{self._local(asked)} is not a slot of {schedule.name}{reason}."]
        nearest = [self._local(one) for one in (slot, following) if one is not None and fate.kind != "before"]
        if len(nearest) == 2:
            sentences.append(f"The nearest are {nearest[0]} and {nearest[1]}.")
        elif fate.kind == "before" and following is not None:
            sentences.append(f"The next one is {self._local(following)}.")
        elif nearest:
            sentences.append(f"The last before it is {nearest[0]}.")
        by_timing = self._line and self._line.after(asked - 1) == asked
        if by_timing and schedule.began < asked <= schedule.timing_since and not schedule.removed:
            sentences.append(
                f"Today's timing would give it, but holds only since {self._local(schedule.timing_since)}."
            )
        return sentences

    def _is_unforeseeable(self) -> bool:
        edge = self._schedule.ask_after if self._schedule.cursor is None else self._schedule.cursor
        return self._line is None and edge is not None and edge < self._asked

    def _since_then(self, slot: Slot | None) -> list[str]:
        """Why no slot came between `slot` and the time asked about, where that is not the timing's doing."""
        schedule, asked = self._schedule, self._asked
        name = schedule.name
        if schedule.removed and (schedule.finished or schedule.timing_since <= asked):
            return [
                f"{name} was removed"
                + ("." if schedule.finished else f" at {self._local(schedule.timing_since)}.")
            ]
        for cancelled in schedule.cancelled.values():
            if isinstance(cancelled, int | float) and (slot or 0) <= cancelled < asked + 1:
                return [f"{name} was cancelled at {self._local(cancelled)}."]
        if schedule.provider_error and schedule.cursor is None and self._is_unforeseeable():
            return [f"No slot is known yet: {schedule.provider_error}."]
        return []

    def _local(self, instant: Instant) -> str:
        return local(instant, self._schedule.zone)
