"""What the check of an `only_if` has answered."""

import json
from collections.abc import Sequence
from enum import Enum, auto

from recur.model.job import is_entry_point
from recur.model.outcome import PATH_NOTE
from recur.model.run import Attempt, Reason, Run
from recur.model.timing import Instant
from recur.structs import replace
from recur.wording import clauses

_NO_STATUS = 1
_FRESH_SECONDS = 60
_NOT_RETRIED = "not retried, since its `only_if` said no"


class Answer(Enum):
    YES = auto()
    NO = auto()
    NONE = auto()  # a function returned None, which could be meant either way
    ERROR = auto()


def answer_of(check: Attempt) -> Answer:
    if check.reason is not None:
        is_no = check.reason is Reason.EXIT and check.exit_code == _NO_STATUS and not check.exception
        return Answer.NO if is_no else Answer.ERROR
    if check.result is not None:
        # What JSON can't hold comes as text, and so does numpy's False.
        return Answer.YES if json.loads(check.result) not in (False, "", [], {}, "False") else Answer.NO
    return Answer.NONE if check.ran.call and not is_entry_point(check.ran.call) else Answer.YES


def is_fresh(check: Attempt, *, now: Instant) -> bool:
    """An answer that waited longer for a runner, as across a reboot, may no longer be true."""
    return check.ended is not None and now - check.ended <= _FRESH_SECONDS


def left_unretried(run: Run, tried: Sequence[Attempt], answer: Answer) -> Attempt | None:
    """The attempt whose retry or requeue this answer calls off, with words that say so. The check is last.

    A skip would hide that the job did not succeed. If only checks have failed, there is nothing to hide.
    """
    of_job = [each for each in tried if not each.is_check]
    if answer is not Answer.NO or run.condition_deadline or not of_job:
        return None
    # An attempt that was given up on may since have proved a success.
    latest = [each for each in of_job if each.number > run.attempts_before_requeue] or of_job[-1:]
    if not all(each.reason for each in latest):
        return None
    last = tried[-2]
    detail, note, path = (last.detail or "").partition(PATH_NOTE)
    if detail.endswith(_NOT_RETRIED):
        return last
    return replace(last, detail="; ".join(filter(None, [detail, _NOT_RETRIED])) + note + path)


def as_last_check(run: Run, check: Attempt, answer: Answer) -> Attempt:
    """With the reason for which the job was not started."""
    if answer is Answer.NO:
        detail = "its `wait` ran out" if run.condition_deadline else None
        return replace(check, reason=Reason.CONDITION, detail=detail, result=None)
    if answer is Answer.NONE:
        detail = "its `only_if` returned None, where it must return True or False"
        return replace(check, reason=Reason.START, detail=detail)
    return replace(check, detail=f"in its `only_if`{clauses(check.detail)}")
