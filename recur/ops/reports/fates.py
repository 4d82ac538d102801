"""What became of one slot, in sentences."""

from recur.model.declared import Job, Keys, Slot
from recur.model.recorded import Range, Run
from recur.ops.engine import presence
from recur.ops.reports import repairs, unrun
from recur.ops.reports.run_story import Fate, RunTeller
from recur.ops.shared import find
from recur.ops.shared.wording import circumstances, printable, relative
from recur.store import accounts, meta, runners
from recur.units import MINUTE, format_duration, plural


class Teller(RunTeller):
    def of_run(self, run: Run) -> Fate:
        story = self.story(run)
        verdict = {
            "succeeded": "ran",
            "failed": "ran, and failed",
            "running": "is running",
            "pending": "is to run again" if run.attempts else "has not run yet",
        }.get(run.state, "ran, and was stopped" if run.attempts else "did not run")
        sentences = [f"{self._the_slot(run.slot)} {verdict}.", *story.sentences]
        sentences += {"catch-up": ["It is a catch-up run."], "backfill": ["It is a backfill."]}.get(
            run.origin, []
        )
        if run.missed:
            stood_for = accounts.ranges_of_runs(self._db, [run.id]).get(run.id, [])
            count = "" if all(one.exact for one in stood_for) else "at least "
            sentences.append(f"It also stands for {count}{plural(run.missed, 'earlier slot')}.")
        return story._replace(sentences=sentences)

    def of_range(self, recorded: Range, slot: Slot) -> Fate:
        schedule = self._schedule
        verdict = (
            "will not run" if slot > self._now else "had no run of its own" if recorded.run else "did not run"
        )
        sentences = [f"{self._the_slot(slot)} {verdict}."]
        if recorded.cause.get("kind") == "command":
            words = unrun.passed_over(recorded, printable(circumstances(recorded.cause, schedule.zone)))
            sentences.append(f"It was {words}, at {self._local(recorded.recorded)}.")
            if during := recorded.cause.get("during"):
                sentences.append(f"It had come due {self._circumstances_of(slot, during)}.")
        else:
            sentences.append(
                f"It was {unrun.passed_over(recorded, self._circumstances_of(slot, recorded.cause))}."
            )
        if recorded.run:
            story = self.story(run := find.run(self._db, recorded.run))
            sentences.append(f"Run {run.id}, for {self._local(run.slot)}, stands for it.")
            return story._replace(kind=recorded.reason, sentences=sentences + story.sentences)
        if recorded.size > 1:
            count = f"{'' if recorded.exact else 'at least '}{recorded.size:,}"
            span = f"from {self._local(recorded.first)} to {self._local(recorded.last)}"
            sentences.append(f"It is one of {count} such slots, {span}.")
        fate = Fate(recorded.reason, sentences)
        if slot > repairs.reach(schedule, recorded.series, self._now):
            return fate
        return self._repaired(fate, recorded.series, repairs.backfill(schedule, slot, slot))

    def of_coming(self, slot: Slot) -> Fate:
        """A slot at or after the cursor."""
        schedule, now = self._schedule, self._now
        held = unrun.hindrance(schedule, presence.live_runners(self._db), now)
        the_slot, due = self._the_slot(slot), slot + schedule.jitter_offset
        if slot > now:
            sentences = [f"{the_slot} is still to come, {relative(slot, now)}."]
            sentences += [f"As things stand, {held.words}."] if held else []
            if schedule.runs_left is not None and slot != schedule.cursor:
                left = plural(schedule.runs_left, "more run")
                sentences.append(f"The series may end before then: max_runs allows {left}.")
            return Fate("upcoming", sentences)
        if due > now:
            sentences = [f"{the_slot} has not run yet.", f"Jitter puts it at {self._local(due)}."]
            return Fate("owed", sentences + ([f"As things stand, {held.words}."] if held else []))
        job = self._job()
        if held:
            sentences = [f"{the_slot} has not run, and is still owed: {held.words}."]
            return Fate("owed", sentences + self._prospect(slot, job, held), held.command)
        if schedule.awaiting is not None and job.misfire == "all":
            behind = f"It is in a backlog, which moves on when run {schedule.awaiting} starts."
            story = self.story(find.run(self._db, schedule.awaiting))
            return Fate("owed", [f"{the_slot} has not run yet.", behind, *story.sentences], story.command)
        if now - due > MINUTE:
            late = f"{the_slot} was due {relative(due, now)}, and no runner has taken it."
            return Fate("owed", [late], "recur doctor")
        return Fate("owed", [f"{the_slot} is due, and a runner is about to take it."])

    def of_pruned(self, slot: Slot | None) -> Fate:
        keep = format_duration(meta.settings(self._db).keep)
        what = "that time" if slot is None else f"the slot of {self._local(slot)}"
        through = self._local(self._schedule.pruned or 0)
        return Fate(
            "pruned",
            [
                f"The record of {what} is gone.",
                f"History is kept for {keep}, and is pruned through {through}.",
            ],
        )

    def of_unborn(self, slot: Slot | None) -> Fate:
        """`slot` is one that its timing would have given, had the schedule been there."""
        schedule = self._schedule
        added = f"was added at {self._local(schedule.created)}"
        if slot is None:
            return Fate("before", [f"{schedule.name} has no earlier slot: it {added}."])
        before = f"before {schedule.name} {added}"
        if schedule.pruned is not None:
            return Fate(
                "before",
                [f"{self._local(slot)} is {before}.", "If it was backfilled, that record is pruned."],
            )
        fate = Fate("before", [f"Nothing ran for {self._local(slot)}, which is {before}."])
        return self._repaired(fate, schedule.series, repairs.backfill(schedule, slot, slot))

    def _circumstances_of(self, slot: Slot, cause: Keys) -> str:
        """A range has one cause, but an outage may have come before a pause, or gone on after it."""
        due = slot + self._schedule.jitter_offset
        if (cause.get("from") or due) <= due <= cause.get("to", due):
            return printable(circumstances(cause, self._schedule.zone))
        if any(one.started <= due and one.keeps_schedules for one in runners.up_since(self._db, due)):
            return "along with other slots that were owed"
        return circumstances({"kind": "downtime"}, self._schedule.zone)

    def _prospect(self, slot: Slot, job: Job, held: unrun.Hindrance) -> list[str]:
        """What the misfire policy will make of an owed slot."""
        if held.kind == "broken" or self._now - slot - self._schedule.jitter_offset <= job.grace:
            return []
        if job.max_age is not None and self._now - slot > job.max_age:
            return ["It is older than max_age, so it will be recorded as missed, and can then be backfilled."]
        outcome = {
            "once": "one run will stand for all that is owed",
            "all": "the owed slots will run, oldest first",
            "skip": "it will be recorded as missed, and can be backfilled",
        }[job.misfire]
        once = {"no-runner": "a runner is up", "provider": "it answers"}.get(held.kind, "it is resumed")
        return [f"Once {once}, {outcome} (misfire: {job.misfire})."]

    def _the_slot(self, slot: Slot) -> str:
        return f"The slot of {self._local(slot)}"
