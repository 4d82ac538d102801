"""Opening a state for commands, with the means to ask providers."""

from recur.ops.shared.session import Session, this_user
from recur.process.providers import ask
from recur.store.location import locate, open_state


def open_session(location: str | None, *, create: bool = False, actor: str | None = None) -> Session:
    return Session(open_state(locate(location), create=create), actor or this_user(), ask)
