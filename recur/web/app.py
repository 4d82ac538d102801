"""The routes."""

import dataclasses
from collections.abc import Callable

from starlette.applications import Starlette
from starlette.convertors import IntegerConvertor, register_url_convertor
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from recur.errors import NotFound, RecurError
from recur.http.app import create_api
from recur.http.responses import status_of
from recur.session import Session
from recur.structs import replace
from recur.web import actions, lists, output, pages, previews
from recur.web.config import ServerConfig
from recur.web.context import RequestContext
from recur.web.guard import Guard
from recur.web.notices import Notices
from recur.web.sessions import Sessions
from recur.web.templating import STATIC, STATIC_FILES, render

View = Callable[..., Response]


class _RunId(IntegerConvertor):
    regex = "[0-9]{1,20}"  # int() raises on thousands of digits


register_url_convertor("run_id", _RunId())

_ROUTES: list[tuple[str, str, View]] = [
    ("GET", "/", pages.overview),
    ("GET", "/timeline", pages.timeline),
    ("GET", "/schedules/{name}", pages.schedule),
    ("GET", "/schedules/{name}/why", pages.why),
    ("GET", "/schedules/{name}/reschedule", previews.reschedule_form),
    ("POST", "/schedules/{name}/reschedule", previews.submit_reschedule),
    ("GET", "/schedules/{name}/backfill", previews.backfill_form),
    ("POST", "/schedules/{name}/backfill", previews.submit_backfill),
    ("POST", "/schedules/{name}/requeue", actions.requeue_gap),
    ("POST", "/schedules/{name}/trigger", actions.trigger),
    ("POST", "/schedules/{name}/pause", actions.pause),
    ("POST", "/schedules/{name}/resume", actions.resume),
    ("POST", "/failures/{name}/dismiss", actions.dismiss),
    ("GET", "/events", lists.events),
    ("GET", "/one-offs", lists.one_offs),
    ("GET", "/runs", lists.runs),
    ("GET", "/runs/{run_id:run_id}", pages.run),
    ("GET", "/runs/{run_id:run_id}/output", output.more),
    ("GET", "/runs/{run_id:run_id}/output.txt", output.whole),
    ("POST", "/runs/{run_id:run_id}/requeue", actions.requeue),
    ("POST", "/runs/{run_id:run_id}/cancel", actions.cancel),
]


def create_app(config: ServerConfig, open_session: Callable[[], Session]) -> ASGIApp:
    notices = Notices()
    opened = Sessions(open_session).opened

    def config_for(request: Request) -> ServerConfig:
        token = request.state.token
        return dataclasses.replace(config, read_only=True) if token and token.read_only else config

    def endpoint(view: View) -> View:
        def respond(request: Request) -> Response:
            with opened() as session:
                if token := request.state.token:
                    session = replace(session, actor=token.actor)
                context = RequestContext(request, config_for(request), session, notices)
                return view(context, **request.path_params)

        return respond

    def explain(request: Request, error: Exception) -> Response:
        if not isinstance(error, RecurError):
            error = NotFound("there is no such page")
        return render(config, "error.html", status_code=status_of(error), error=error)

    routes = [Route(path, endpoint(view), methods=[method]) for method, path, view in _ROUTES]
    routes += [Route(f"/static/{name}", _static(name)) for name in STATIC_FILES]
    app = Starlette(routes=routes, exception_handlers={RecurError: explain, 404: explain})
    app.router.redirect_slashes = False  # it would lose the prefix
    api = create_api(opened, read_only=config.read_only, prefix=config.prefix)
    return Guard(app, api, config, opened)


def _static(name: str) -> View:
    return lambda request: FileResponse(STATIC / name, headers={"Cache-Control": "max-age=300"})
