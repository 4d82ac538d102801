"""The findings of `recur doctor`."""

from collections.abc import Iterator
from dataclasses import dataclass
from shlex import quote

from recur.model.timing import Instant
from recur.queries.doctor import Check, Checkup, Defect, Finding, ReportedError, Severity, Symptom
from recur.queries.invariants import Breach, Violation
from recur.queries.status import ChangedFile
from recur.render.blocks import Block, Line, Style
from recur.render.problems import problem_cause, problem_fix
from recur.render.status import changed_file_text
from recur.render.words import with_flags
from recur.timing.wallclock import zone_data_version
from recur.units import format_duration, format_utc, plural
from recur.wording import addressed, program, some_of

_MOST_SHOWN = 20
_LABEL_WIDTH = 13
_RESTORE = "stop the runners, keep a copy of the state, and restore a backup"
_UPGRADE_ZONES = "upgrade the tzdata package that recur uses, then run `recur sync`"
_REPORT = "unless the state was edited by hand, report this, and keep a `recur backup`"


def violation_text(violation: Violation) -> str:
    subject, time, lock = violation.subject, format_utc(violation.time), violation.lock
    runs = " and ".join(map(str, violation.runs))
    return {
        Breach.MISCOUNTED_ATTEMPTS: f"run {subject} has another number of attempts than it says",
        Breach.RUNNING_WITHOUT_ATTEMPT: f"run {subject} is running with no open attempt, or the reverse",
        Breach.STARTED_BEFORE_SLOT: f"run {subject} started before its slot",
        Breach.WAITS_FOR_FREE_LOCK: f"run {subject} waits for a lock that no run has",
        Breach.OVERLAP: f"run {subject} started at {time}, while another held the lock {lock!r}",
        Breach.PENDING_AFTER_END: f"run {subject} is pending, under a series that has ended",
        Breach.NOT_HELD: f"run {subject} is not held, although its schedule is paused",
        Breach.HELD_WITHOUT_PAUSE: f"run {subject} is held, although its schedule is not paused",
        Breach.WRONG_DUE_TIME: f"{subject} is indexed under another time than the one at which it is due",
        Breach.SLOT_TWICE: f"{subject}'s slot of {time} is accounted for twice",
        Breach.RAN_TWICE: f"{subject}'s slot of {time} ran twice, as runs {runs}",
        Breach.SLOT_UNACCOUNTED: f"{subject}'s slot of {time} has neither a run nor a reason",
    }[violation.breach]


def cause_and_fix(finding: Finding, now: Instant) -> tuple[str, str]:
    match what := finding.what:
        case Symptom():
            return _symptom_text(what)
        case ReportedError():
            return what.cause, with_flags(what.fix, ["db"])
        case Violation():
            return violation_text(what), _REPORT
        case ChangedFile():
            return changed_file_text(what), f"{program()} sync"
        case _:
            return problem_cause(what, now), problem_fix(what)


def _symptom_text(symptom: Symptom) -> tuple[str, str]:
    subject, amount = symptom.subject, symptom.amount
    match symptom.defect:
        case Defect.DAMAGED_FILE:
            return f"the file is damaged: {subject}", _RESTORE
        case Defect.UNSAFE_SETTING:
            return f"the server has {subject} off, so after a crash a slot may run twice", "turn it on"

        case Defect.UNREADABLE:
            return subject, f"{program()} sync"
        case Defect.UNREADABLE_DYNAMIC:
            return subject, "`recur add` it again"
        case Defect.CANNOT_START:
            return subject, "fix that, or change the job and run `recur sync`"
        case Defect.LATE:
            return "late, although a runner is up", "read the runner's log, then restart it"
        case Defect.WRITTEN_IN_FUTURE:
            return (
                "last written at a time that is still to come, so the clock is wrong, or was",
                "check the date; if it is right, run `recur reevaluate NAME` for each",
            )
        case Defect.CLOCK_SKEW:
            skew = f"{format_duration(abs(amount))} {'ahead of' if amount > 0 else 'behind'}"
            return f"this host's clock is {skew} the database's", "turn on time synchronisation on both"
        case Defect.ZONES_NEWER | Defect.ZONES_OLDER:
            versions = f"the zone data of {subject}, and this host has {zone_data_version()}"
            fix = f"{program()} sync" if symptom.defect is Defect.ZONES_NEWER else _UPGRADE_ZONES
            return f"the next runs were worked out with {versions}", fix
        case Defect.ZONES_OUTDATED:
            return f"the zone data is of {subject}, and countries change their rules", _UPGRADE_ZONES
        case Defect.OPEN_TO_OTHERS:
            return f"{subject} is open to other users (mode {int(amount):o})", f"chmod go= {quote(subject)}"
        case Defect.NOT_WRITABLE:
            return f"this user can't write {subject}", "give it to the user who runs recur"
        case Defect.FOLDER_OPEN_TO_ALL:
            return f"anyone can replace recur's files in {subject}", f"chmod o-w {quote(subject)}"
        case Defect.LOW_DISK:
            return (
                f"only {int(amount) // 10**6} MB is free on the disk of {subject}",
                "free some space; a shorter `keep` or a smaller `log_limit` slows the state's growth",
            )


@dataclass(frozen=True, kw_only=True)
class FindingRecord:
    check: Check
    level: Severity
    cause: str
    fix: str
    names: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class CheckupRecord:
    ok: bool  # no finding is a fault
    checks: tuple[Check, ...]
    findings: tuple[FindingRecord, ...]


def checkup_record(checkup: Checkup) -> CheckupRecord:
    def record(check: Check, finding: Finding) -> FindingRecord:
        cause, fix = cause_and_fix(finding, checkup.now)
        return FindingRecord(
            check=check, level=finding.severity, cause=cause, fix=addressed(fix), names=finding.names
        )

    return CheckupRecord(
        ok=not checkup.count(Severity.FAULT),
        checks=tuple(checkup.findings),
        findings=tuple(record(check, each) for check, found in checkup.findings.items() for each in found),
    )


def checkup_blocks(checkup: Checkup) -> Iterator[Block]:
    blank = " " * _LABEL_WIDTH
    for check, findings in checkup.findings.items():
        label = check.ljust(_LABEL_WIDTH)
        if not findings:
            yield Line(("ok", Style.GOOD), label)
        for index, finding in enumerate(findings[:_MOST_SHOWN]):
            cause, fix = cause_and_fix(finding, checkup.now)
            severity = (
                f"{finding.severity}: ",
                Style.BAD if finding.severity is Severity.FAULT else Style.WARNING,
            )
            text = f"{some_of(finding.names)}: {cause}" if finding.names else cause
            yield Line(text, [(blank if index else label, Style.PLAIN), severity])
            yield Line((fix, Style.DIM), (f"{blank}  fix: ", Style.DIM))
        if len(findings) > _MOST_SHOWN:
            yield f"{blank}and {len(findings) - _MOST_SHOWN:,} more, which --json lists"
    yield ""
    yield ", ".join(plural(checkup.count(severity), severity) for severity in Severity) + "."
