"""Opening a state for commands, with the means to ask providers."""

from recur.model.declared import Instant, Job, Slot, Timing
from recur.ops.shared.session import Session, this_user
from recur.store.location import locate, open_state


def ask(job: Job, timing: Timing, after: Instant, through: Instant, at_least: int) -> list[Slot]:
    from recur.runner import providers  # few commands meet a provider, and it is slow to import

    return providers.ask(job, timing, after, through, at_least)


def open_session(location: str | None, *, create: bool = False, actor: str | None = None) -> Session:
    return Session(open_state(locate(location), create=create), actor or this_user(), ask)
