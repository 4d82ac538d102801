"""The mark that `copy-state` leaves on the original, so that nothing runs or is booked there by mistake."""

from recur.errors import ErrorCode, Refused
from recur.model.timing import Instant
from recur.store.database import Database
from recur.store.meta import Fact
from recur.structs import Stored
from recur.units import format_utc


class Move(Stored, frozen=True):
    to: str  # the copy's label
    time: Instant


MARK = Fact[Move | None]("move", Move, None)


def unmark(db: Database) -> None:
    db.execute("DELETE FROM meta WHERE key = ?", [MARK.key])


def require_unmoved(db: Database) -> None:
    refuse(MARK.get(db))


def refuse(move: Move | None) -> None:
    if move:
        raise Refused(
            f"this state was copied to {move.to} at {format_utc(int(move.time))}, and goes on there",
            "point RECUR_DB there; or stop the copy's runners, and go back with `recur copy-state --undo`",
            code=ErrorCode.MOVED,
        )
