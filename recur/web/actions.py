"""The buttons. Each calls the op of the command of its name, at the version that the page showed."""

import re
from collections.abc import Callable

from starlette.responses import Response

from recur.errors import RecurError
from recur.ops import pausing
from recur.ops.cancel import cancel_run
from recur.ops.requeue import requeue as requeue_runs
from recur.ops.shared.reply import Reply
from recur.ops.trigger import trigger as trigger_run
from recur.web.visit import Notice, Visit

_OWN_PAGE = re.compile(r"/(?:timeline|(?:schedules|runs)/[\w.:@-]+)?(?:\?[\w.~%&=+-]*)?", re.ASCII)


def trigger(visit: Visit, name: str) -> Response:
    return _act(visit, lambda version: trigger_run(visit.session, name, if_version=version))


def pause(visit: Visit, name: str) -> Response:
    until, reason = (visit.given.get(key, "").strip() or None for key in ("until", "reason"))
    return _act(
        visit,
        lambda version: pausing.pause(visit.session, [name], until=until, reason=reason, if_version=version),
    )


def resume(visit: Visit, name: str) -> Response:
    skip = "skip" in visit.given
    return _act(visit, lambda version: pausing.resume(visit.session, [name], skip=skip, if_version=version))


def requeue(visit: Visit, run_id: int) -> Response:
    return _act(visit, lambda version: requeue_runs(visit.session, [run_id], if_version=version))


def cancel(visit: Visit, run_id: int) -> Response:
    return _act(visit, lambda version: cancel_run(visit.session, run_id, if_version=version))


def _act(visit: Visit, op: Callable[[int | None], Reply]) -> Response:
    """Go back to the page that held the button, and say there what happened."""
    try:
        reply = op(visit.number("version"))
    except RecurError as error:
        notice = Notice(error.cause, error.fix, refused=True)
    else:
        notice = Notice(reply.message, run=reply.runs[0].id if reply.runs else None)
    back = visit.given.get("back", "")
    return visit.redirect(back if _OWN_PAGE.fullmatch(back) else "/", notice)
