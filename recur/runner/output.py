"""An attempt's output, wherever it is just now."""

from recur.model.outcome import Output
from recur.model.recorded import Attempt
from recur.ops.engine.claim import Ticket
from recur.process.spool import read_output
from recur.store import attempts
from recur.store.database import Database


def output_of(db: Database, attempt: Attempt) -> Output:
    """From this host's spool while it runs here; otherwise from the state."""
    if attempt.ended is None:
        owner = Ticket.of(attempt).owner
        if live := read_output(db.spool, owner, attempt.key):
            return live
    return attempts.output(db, attempt.run, attempt.number)
