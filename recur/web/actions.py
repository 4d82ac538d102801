"""The buttons. Each calls the action of the command of its name, at the version that the page showed."""

import re
from collections.abc import Callable

from starlette.responses import Response

from recur.actions import pause as pausing
from recur.actions.common import Result
from recur.actions.runs import cancel_run
from recur.actions.runs import requeue as requeue_runs
from recur.actions.runs import trigger as trigger_run
from recur.errors import RecurError
from recur.queries import find
from recur.queries.selector import Selector
from recur.render.replies import describe_result
from recur.web.context import Notice, RequestContext

_OWN_PAGE = re.compile(r"/(?:timeline|(?:schedules|runs)/[\w.:@-]+)?(?:\?[\w.~%&=+-]*)?", re.ASCII)


def trigger(context: RequestContext, name: str) -> Response:
    return _act(context, lambda version: trigger_run(context.session, name, if_version=version))


def pause(context: RequestContext, name: str) -> Response:
    until, reason = (context.params.get(key, "").strip() or None for key in ("until", "reason"))
    return _act(
        context,
        lambda version: pausing.pause(
            context.session, _exactly(context, name), until=until, reason=reason, if_version=version
        ),
    )


def resume(context: RequestContext, name: str) -> Response:
    skip = "skip" in context.params
    return _act(
        context,
        lambda version: pausing.resume(
            context.session, _exactly(context, name), skip=skip, if_version=version
        ),
    )


def requeue(context: RequestContext, run_id: int) -> Response:
    return _act(context, lambda version: requeue_runs(context.session, [run_id], if_version=version))


def cancel(context: RequestContext, run_id: int) -> Response:
    return _act(context, lambda version: cancel_run(context.session, run_id, if_version=version))


def _exactly(context: RequestContext, name: str) -> Selector:
    """A button acts on its own schedule, never on a job or a glob."""
    return Selector((find.schedule(context.db, name).name,))


def _act(context: RequestContext, action: Callable[[int | None], Result]) -> Response:
    """Go back to the page that held the button, and say there what happened."""
    try:
        result = action(context.number("version"))
    except RecurError as error:
        notice = Notice(text=error.cause, fix=error.fix, refused=True)
    else:
        notice = Notice(
            text=describe_result(context.session, result), run=result.runs[0].id if result.runs else None
        )
    back = context.params.get("back", "")
    return context.redirect(back if _OWN_PAGE.fullmatch(back) else "/", notice)
