"""The buttons. Each calls the action of the command of its name, at the version that the page showed."""

import re
from collections.abc import Callable

from starlette.responses import Response

from recur.errors import RecurError
from recur.ops import pausing
from recur.ops.cancel import cancel_run
from recur.ops.requeue import requeue as requeue_runs
from recur.ops.shared.reply import Reply
from recur.ops.trigger import trigger as trigger_run
from recur.web.context import Notice, RequestContext

_OWN_PAGE = re.compile(r"/(?:timeline|(?:schedules|runs)/[\w.:@-]+)?(?:\?[\w.~%&=+-]*)?", re.ASCII)


def trigger(context: RequestContext, name: str) -> Response:
    return _act(context, lambda version: trigger_run(context.session, name, if_version=version))


def pause(context: RequestContext, name: str) -> Response:
    until, reason = (context.params.get(key, "").strip() or None for key in ("until", "reason"))
    return _act(
        context,
        lambda version: pausing.pause(
            context.session, [name], until=until, reason=reason, if_version=version
        ),
    )


def resume(context: RequestContext, name: str) -> Response:
    skip = "skip" in context.params
    return _act(
        context, lambda version: pausing.resume(context.session, [name], skip=skip, if_version=version)
    )


def requeue(context: RequestContext, run_id: int) -> Response:
    return _act(context, lambda version: requeue_runs(context.session, [run_id], if_version=version))


def cancel(context: RequestContext, run_id: int) -> Response:
    return _act(context, lambda version: cancel_run(context.session, run_id, if_version=version))


def _act(context: RequestContext, action: Callable[[int | None], Reply]) -> Response:
    """Go back to the page that held the button, and say there what happened."""
    try:
        reply = action(context.number("version"))
    except RecurError as error:
        notice = Notice(text=error.cause, fix=error.fix, refused=True)
    else:
        notice = Notice(text=reply.message, run=reply.runs[0].id if reply.runs else None)
    back = context.params.get("back", "")
    return context.redirect(back if _OWN_PAGE.fullmatch(back) else "/", notice)
