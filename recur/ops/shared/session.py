"""Who is acting on which state, and the transaction that each command runs in."""

import os
import pwd
from collections.abc import Callable
from functools import wraps
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from recur.errors import ProviderFailed, RecurError, Refused
from recur.model.declared import Instant, Job, Slot, Timing
from recur.ops.shared.change import Change, changing
from recur.ops.shared.view import Answer, Question, Topic
from recur.store.database import Database

Ask = Callable[[Job, Timing, Instant, Instant, int], list[Slot]]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_MOST_ROUNDS = 5
_PROVIDERS_AT_ONCE = 8


class Session(NamedTuple):
    db: Database
    actor: str
    ask: Ask  # runs a provider; ops start no processes themselves


def this_host() -> str:
    return os.environ.get("RECUR_HOST") or os.uname().nodename


def this_user() -> str:
    """The person at the keyboard, as `user@host`; behind sudo, the one who called it."""
    try:
        name = os.environ.get("SUDO_USER") or pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        name = str(os.getuid())
    return f"{name}@{this_host()}"


def answer(ask: Ask, question: Question) -> Answer:
    try:
        return Answer(question.through, ask(*question))
    except ProviderFailed as failure:
        return Answer(question.through, [], failure)


def transaction(
    op: Callable[Concatenate[Change, Arguments], Result],
) -> Callable[Concatenate[Session, Arguments], Result]:
    """Run an op as one transaction.

    Users' code never runs inside one. An op that needs a provider is rolled back, the provider is
    asked, and the op runs again. If the schedule changed meanwhile, the answer no longer fits.
    """

    @wraps(op)
    def run(session: Session, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        answers: dict[Topic, Answer] = {}
        now: Instant | None = None
        for _ in range(_MOST_ROUNDS):
            with changing(session.db, session.actor, answers, now=now) as change:
                try:
                    result = op(change, *args, **kwargs)
                except RecurError:
                    if not change.questions:
                        raise
                change.dry_run |= bool(change.questions)
            if not change.questions:
                return result
            answers |= _ask_all(session.ask, change.questions)
            now = change.now
        raise Refused("the schedule kept changing while its provider was asked", "try again")

    return run


def _ask_all(ask: Ask, questions: dict[Topic, Question]) -> dict[Topic, Answer]:
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(_PROVIDERS_AT_ONCE) as pool:
        return dict(
            zip(questions, pool.map(lambda question: answer(ask, question), questions.values()), strict=True)
        )
