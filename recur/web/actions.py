"""The buttons. Each calls the action of the command of its name, at the version that the page showed."""

from collections.abc import Callable

from starlette.responses import Response

from recur.actions import pause as pausing
from recur.actions.common import Result
from recur.actions.dismiss import dismiss as dismiss_failures
from recur.actions.runs import cancel_run, requeue_failed
from recur.actions.runs import requeue as requeue_runs
from recur.actions.runs import trigger as trigger_run
from recur.errors import Invalid, RecurError
from recur.queries import find, history
from recur.queries.selector import Selector
from recur.units import plural
from recur.web.context import RequestContext
from recur.web.links import own_page
from recur.web.notices import Notice, Refusal


def trigger(context: RequestContext, name: str) -> Response:
    return _act(context, name, lambda version: trigger_run(context.session, name, if_version=version))


def pause(context: RequestContext, name: str) -> Response:
    until, reason = context.text("until") or None, context.text("reason") or None
    return _act(
        context,
        name,
        lambda version: pausing.pause(
            context.session, _exactly(context, name), until=until, reason=reason, if_version=version
        ),
        parsed_field="until",
    )


def resume(context: RequestContext, name: str) -> Response:
    skip = "skip" in context.params
    return _act(
        context,
        name,
        lambda version: pausing.resume(
            context.session, _exactly(context, name), skip=skip, if_version=version
        ),
    )


def requeue(context: RequestContext, run_id: int) -> Response:
    """With the `others` of its gap."""
    ids, force = [run_id, *context.numbers("others")], "force" in context.params
    return _act(
        context,
        _owner(context, run_id),
        lambda version: requeue_runs(context.session, ids, force=force, if_version=version),
    )


def requeue_gap(context: RequestContext, name: str) -> Response:
    """The runs that have failed `since` a time."""
    if (since := context.number("since")) is None:
        raise Invalid("`since` is missing", "fix the form")
    return _act(
        context, name, lambda version: requeue_failed(context.session, name, since=since, if_version=version)
    )


def cancel(context: RequestContext, run_id: int) -> Response:
    owner = _owner(context, run_id)
    return _act(context, owner, lambda version: cancel_run(context.session, run_id, if_version=version))


def dismiss(context: RequestContext, name: str) -> Response:
    def act() -> Notice:
        if not (selector := Selector((name,))).is_plain:
            raise Invalid(f"{name[:80]!r} is not a name", "name one schedule or job")
        return Notice(
            text=f"{plural(dismiss_failures(context.session, selector), 'failure')} of {name} dismissed."
        )

    return _answer(context, act)


def _exactly(context: RequestContext, name: str) -> Selector:
    """A button acts on its own schedule, never on a job or a glob."""
    return Selector((find.schedule(context.db, name).name,))


def _owner(context: RequestContext, run_id: int) -> str | None:
    run = history.get_run(context.db, run_id)
    return run.schedule if run else None


def _act(
    context: RequestContext,
    name: str | None,
    action: Callable[[int | None], Result],
    *,
    parsed_field: str | None = None,
) -> Response:
    """The form's `version` says nothing of the schedule `name` if it is `of` another, such as a follower."""

    def act() -> Notice:
        return context.notice_of(
            action(context.number("version") if context.text("of") in ("", name) else None)
        )

    return _answer(context, act, parsed_field)


def _answer(context: RequestContext, act: Callable[[], Notice], parsed_field: str | None = None) -> Response:
    """Go back to the page that held the button, and say there what happened."""
    try:
        notice = context.act_once(act)
    except RecurError as error:
        refusal = Refusal(
            fix=error.fix,
            verb=context.request.scope["path"].rpartition("/")[2],
            form=context.params,
            field=parsed_field if isinstance(error, Invalid) else None,
        )
        notice = Notice(text=error.cause, refusal=refusal)
    return context.redirect(own_page(context.text("back")), notice)
