"""recur restart"""

from recur.cli import replies, state
from recur.cli.options import IfVersion, Json, Name
from recur.ops.restart import restart


def command(name: Name, if_version: IfVersion = None, as_json: Json = False) -> None:
    """Begin a new series of a cancelled or finished schedule. Its count starts again; its history stays.

    Example:
      recur restart trial-reminder
    """
    with state.opened() as session:
        replies.of_schedules(session.db, restart(session, name, if_version=if_version), as_json=as_json)
