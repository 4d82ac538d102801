"""Looking at schedules as a sync would leave them."""

from recur.actions.revise import Action
from recur.actions.sync import FileCopy, sync
from recur.queries.outlook import Subjects, subjects_of
from recur.queries.selector import Selector
from recur.session import transaction
from recur.store.unit_of_work import UnitOfWork
from recur.structs import replace


@transaction
def subjects_after_sync(work: UnitOfWork, copy: FileCopy, selector: Selector, *, dry_run: bool) -> Subjects:
    """Schedules that the state already has keep their phases, pauses and overrides."""
    plan = sync(work, copy, dry_run=dry_run, force=True)
    work.flush()
    is_unsynced = bool(plan.jobs) or any(each.action is not Action.KEPT for each in plan.revisions)
    return replace(subjects_of(work, selector), is_unsynced=is_unsynced)
