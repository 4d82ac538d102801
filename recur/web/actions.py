"""The buttons. Each calls the action of the command of its name, at the version that the page showed."""

from collections.abc import Callable

from starlette.responses import Response

from recur.actions import pause as pausing
from recur.actions.common import Result
from recur.actions.runs import cancel_run, requeue_failed
from recur.actions.runs import requeue as requeue_runs
from recur.actions.runs import trigger as trigger_run
from recur.errors import Invalid, RecurError
from recur.queries import find
from recur.queries.selector import Selector
from recur.web.context import RequestContext
from recur.web.links import own_page
from recur.web.notices import Notice, Refusal


def trigger(context: RequestContext, name: str) -> Response:
    return _act(context, lambda version: trigger_run(context.session, name, if_version=version))


def pause(context: RequestContext, name: str) -> Response:
    until, reason = context.text("until") or None, context.text("reason") or None
    return _act(
        context,
        lambda version: pausing.pause(
            context.session, _exactly(context, name), until=until, reason=reason, if_version=version
        ),
        parsed_field="until",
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


def requeue_gap(context: RequestContext, name: str) -> Response:
    """The listed `runs`, or those that have failed `since` a time."""

    def action(version: int | None) -> Result:
        if (since := context.number("since")) is not None:
            return requeue_failed(context.session, name, since=since, if_version=version)
        return requeue_runs(context.session, context.numbers("runs"), if_version=version)

    return _act(context, action)


def cancel(context: RequestContext, run_id: int) -> Response:
    return _act(context, lambda version: cancel_run(context.session, run_id, if_version=version))


def _exactly(context: RequestContext, name: str) -> Selector:
    """A button acts on its own schedule, never on a job or a glob."""
    return Selector((find.schedule(context.db, name).name,))


def _act(
    context: RequestContext, action: Callable[[int | None], Result], *, parsed_field: str | None = None
) -> Response:
    """Go back to the page that held the button, and say there what happened."""
    try:
        notice = context.act_once(lambda: action(context.number("version")))
    except RecurError as error:
        refusal = Refusal(
            fix=error.fix,
            verb=context.request.scope["path"].rpartition("/")[2],
            form=context.params,
            field=parsed_field if isinstance(error, Invalid) else None,
        )
        notice = Notice(text=error.cause, refusal=refusal)
    return context.redirect(own_page(context.text("back")), notice)
