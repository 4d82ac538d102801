"""The events and alerts that tell of a schedule's slots not running as they should."""

from recur.errors import ProviderFailed
from recur.model.declared import Job, Keys
from recur.model.recorded import Schedule
from recur.ops.alerts import health
from recur.ops.shared.change import Change
from recur.ops.shared.wording import circumstances
from recur.rules.misfire import Decision
from recur.rules.stretch import Stretch
from recur.units import format_utc

_REMEDIES = {
    "once": "one run, for the newest due slot, stands for all",
    "all": "each gets a run",
    "skip": "none is run",
}
_LIMITS = {"expired": "max_age", "overflow": "max_backlog"}


def broken(change: Change, schedule: Schedule, job: Job) -> None:
    name, message = schedule.name, f"broken: {schedule.fault}; `recur sync` mends it"
    change.emit("schedule.broken", message, name, level="error")
    health.tell(change, job, "broken", name, None, f"{name} is broken", f"It is {message}.")


def provider_failed(change: Change, schedule: Schedule, job: Job, failure: ProviderFailed) -> None:
    """`schedule` is as it was before this failure."""
    name = schedule.name
    if failure.cause != schedule.provider_error:
        change.emit("provider.failed", failure.cause, name, level="error")
    if not schedule.provider_error:
        body = f"{failure.cause}\n\nNothing runs until it answers. It is asked again within 15 minutes."
        health.tell(change, job, "provider", name, None, f"{name}'s provider failed", body)


def halted(change: Change, schedule: Schedule, job: Job, due: Stretch) -> None:
    name, owed = schedule.name, due.tally()
    message = (
        f"halted: it owes {owed.words('run')}, and max_backlog is {job.max_backlog:,}; "
        f"`recur resume {name}` runs them, `recur resume {name} --skip` drops them"
    )
    change.emit("schedule.halted", message, name, level="error", count=owed.size, exact=owed.exact)
    health.tell(change, job, "halted", name, None, f"{name} is halted", f"It is {message}.")


def missed(
    change: Change, schedule: Schedule, job: Job, decision: Decision, cause: Keys, *, is_blocked: bool
) -> Schedule:
    """`is_blocked` is whether the run that was decided on is skipped for overlap."""
    slots = decision.missed
    assert slots
    tally = slots.tally()
    what = f"missed {tally.words()} {circumstances(cause, schedule.zone)}"
    reasons = {reason for reason, _ in decision.passed}
    remedy = _REMEDIES["skip" if decision.run is None else job.misfire]
    if decision.run is not None and job.misfire != "skip":
        remedy = "it runs late" if tally.size == 1 and decision.run == slots.last else remedy
        remedy += ", up to max_runs" if job.misfire == "all" and schedule.runs_left is not None else ""
        remedy += "".join(
            f", but for those past {key}" for reason, key in _LIMITS.items() if reason in reasons
        )
        remedy += "; an unfinished run is in its way, so it is skipped" if is_blocked else ""
    change.emit(
        "slots.missed",
        f"{what}; misfire is {job.misfire}, so {remedy}",
        schedule.name,
        level="warning",
        count=tally.size,
        exact=tally.exact,
        policy=job.misfire,
        first=format_utc(slots.first),
        last=format_utc(slots.last),
    )
    return (
        health.after_loss(change, schedule, job, what) if is_blocked or reasons - {"coalesced"} else schedule
    )
