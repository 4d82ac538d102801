"""recur remove"""

from recur.cli import replies, state
from recur.cli.options import IfVersion, Json, Name
from recur.ops.dynamic import remove


def command(name: Name, if_version: IfVersion = None, as_json: Json = False) -> None:
    """Remove a schedule that `recur add` made, and cancel its pending runs. Its history stays.

    Example:
      recur remove report-acme
    """
    with state.opened() as session:
        replies.of_schedules(session.db, remove(session, name, if_version=if_version), as_json=as_json)
