"""recur reevaluate"""

from recur.cli import replies, state
from recur.cli.options import DryRun, IfVersion, Json, Name
from recur.ops.reschedule import reevaluate


def command(name: Name, dry_run: DryRun = False, if_version: IfVersion = None, as_json: Json = False) -> None:
    """Work out a schedule's next run afresh from now, discarding any slots that it owes.

    Use it when a provider's source has changed, or after the clock was wrong.
    A changed calendar needs only `recur sync`, which follows it.

    Example:
      recur reevaluate market-open
    """
    with state.opened() as session:
        reply = reevaluate(session, name, dry_run=dry_run, if_version=if_version)
    replies.of_data(reply, as_json=as_json)
