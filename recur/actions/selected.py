"""The actions on one schedule, as every interface offers them: for all that a selector names."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec

from recur.actions import backfill as backfilling
from recur.actions import reschedule as retiming
from recur.actions import runs, schedules
from recur.actions.selection import Done, for_each
from recur.queries.selector import Scope, Selector
from recur.session import Session
from recur.store.unit_of_work import UnitOfWork

Options = ParamSpec("Options")


def _over(
    scope: Scope, action: Callable[Concatenate[UnitOfWork, str, Options], Done]
) -> Callable[Concatenate[Session, Selector, Options], list[Done]]:
    """The same action, with a selector in place of the name."""

    def act(
        session: Session, selector: Selector, /, *args: Options.args, **kwargs: Options.kwargs
    ) -> list[Done]:
        return for_each(
            session,
            selector,
            scope,
            lambda work, name: action(work, name, *args, **kwargs),
            dry_run=bool(kwargs.get("dry_run")),
        )

    return act


trigger = _over(Scope.LIVE, runs.trigger)
backfill = backfilling.backfill
reschedule = _over(Scope.UNFINISHED, retiming.reschedule)
reevaluate = _over(Scope.UNFINISHED, retiming.reevaluate)
skip = _over(Scope.UNFINISHED, retiming.skip)
restart = _over(Scope.RESTARTABLE, schedules.restart)
remove = _over(Scope.REMOVABLE, schedules.remove)
