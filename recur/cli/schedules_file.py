"""Finding the schedules file."""

import os
from collections.abc import Iterator

from recur.cli import state
from recur.config.sources import from_here
from recur.errors import Invalid
from recur.queries.location import last_synced
from recur.session import Session

NAMES = ("schedules.yaml", "schedules.yml")


def given() -> str | None:
    """By --file or RECUR_FILE."""
    path = os.environ.get("RECUR_FILE")
    return from_here(path) if path else None


def in_folder(folder: str) -> str | None:
    paths = [path for name in NAMES if os.path.lexists(path := os.path.join(folder, name))]
    if len(paths) > 1:
        raise Invalid(f"both {paths[0]} and {paths[1]} exist", "remove one, or choose with --file")
    return from_here(paths[0]) if paths else None


def find(session: Session | None, *, prefer_synced: bool = False) -> str:
    synced = last_synced(session.db) if session else None
    usable = synced if synced and os.path.exists(synced) else None

    def candidates() -> Iterator[str | None]:
        yield given()
        yield usable if prefer_synced else None
        here = in_folder(".")
        # Found in a release's own folder, it is still the file that was synced through `current`.
        yield usable if here and usable and os.path.realpath(here) == os.path.realpath(usable) else here
        yield usable
        yield from map(in_folder, _standard_folders())
        yield synced  # it is gone, and reading it will say so

    if path := next(filter(None, candidates()), None):
        return path
    raise Invalid(
        f"there is no {NAMES[0]} in this folder, {' or '.join(_standard_folders())}",
        "`recur init` writes one; if it is elsewhere, give --file or set RECUR_FILE",
    )


def find_alone() -> str:
    """For a command that needs no state, and so opens one only to learn where the file is."""
    if path := given() or in_folder("."):
        return path
    with state.opened_if_any() as session:
        return find(session)


def _standard_folders() -> list[str]:
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    return [os.path.join(home, "recur"), "/etc/recur"]
