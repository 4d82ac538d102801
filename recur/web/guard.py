"""The checks that every request passes. Whoever gets through can run commands."""

from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recur.errors import RecurError
from recur.http.app import OpenSession, is_for_api
from recur.model.token import Token
from recur.queries.tokens import cookie_of, token_with_cookie
from recur.web.config import ServerConfig, WebOrigin
from recur.web.links import own_page, with_query
from recur.web.templating import STATIC_FILES, render

_LONGEST_FORM = 64_000
_WANTED_SECONDS = 600
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
        " form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # Under `no-referrer`, browsers would send `Origin: null` with our own forms.
    "Referrer-Policy": "strict-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Lets a request through with its `form` and its stored `token`, if it has them, in `request.state`.

    A request for `api` goes straight there. It needs a bearer token, which no other site can make a
    browser send, so its host and its origin don't matter.
    """

    def __init__(self, pages: ASGIApp, api: ASGIApp, config: ServerConfig, opened: OpenSession) -> None:
        self._pages = pages
        self._api = api
        self._config = config
        self._opened = opened

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        # The path may come with the prefix or without, as the proxy likes.
        prefix = self._config.prefix
        if f"{scope['path']}/".startswith(f"{prefix}/"):
            scope["path"] = scope["path"].removeprefix(prefix) or "/"
        if is_for_api(scope["path"]):
            answer = self._api
        else:
            try:
                answer = await self._intercept(Request(scope, receive)) or self._pages
            except RecurError:  # its message may name the state, and the reader is not yet known
                answer = _refusal(503, "can't read its state", "run `recur doctor` where it is served")
        await answer(scope, receive, send_with_headers)

    async def _intercept(self, request: Request) -> Response | None:
        config, path = self._config, request.scope["path"]
        origin = config.origin_of(request.headers.get("host", ""))
        if origin is None:
            return _refusal(421, "does not answer to this host name", "start it with --public-url")
        is_read = request.method in ("GET", "HEAD")
        sender = request.headers.get("origin")
        if sender != str(origin) and (sender or not is_read):
            fix = "behind a proxy, pass the Host header on, and start it with --public-url"
            return _refusal(403, "takes requests only from its own pages", fix)
        if is_read and path.removeprefix("/static/") in STATIC_FILES:
            return None
        if is_read and "token" in request.query_params:
            return await self._sign_in(request, request.query_params["token"], origin)
        if not is_read:
            request.state.form = await _read_form(request)
            if request.state.form is None:
                return _refusal(413, f"takes forms of up to {_LONGEST_FORM:,} bytes", "send less")
            if path == "/sign-in":
                pasted = request.state.form.get("token", "")
                return await self._sign_in(request, pasted.strip().rpartition("token=")[2], origin)
        cookie = request.cookies.get(_cookie_name(origin), "")
        token = request.state.token = None
        if not config.is_token(cookie):
            token = request.state.token = await run_in_threadpool(self._stored_token, cookie)
            if token is None:
                return self._locked(request, origin)
        if config.read_only and not is_read:
            return _refusal(403, "is read-only", "start it without --read-only")
        if token and token.read_only and not is_read:
            return _refusal(403, "is read-only for your token", "sign in with another")
        return None

    def _stored_token(self, cookie: str) -> Token | None:
        """It is looked up for each request, so that revoking it takes effect at once."""
        if not cookie:
            return None
        with self._opened() as session:
            return token_with_cookie(session.db, cookie)

    def _locked(self, request: Request, origin: WebOrigin) -> Response:
        """It remembers the page that was wanted, for whichever way its reader then signs in."""
        response = render(self._config, "locked.html", status_code=401, has_link=self._config.has_link)
        if (wanted := _page_of(request)) != "/":
            name = _wanted_cookie_name(origin)
            response.set_cookie(name, wanted, max_age=_WANTED_SECONDS, httponly=True, samesite="lax")
        return response

    async def _sign_in(self, request: Request, secret: str, origin: WebOrigin) -> Response:
        config = self._config
        if config.is_token(secret):
            cookie = secret
        elif not await run_in_threadpool(self._stored_token, cookie := cookie_of(secret)):
            return render(config, "locked.html", status_code=401, has_link=config.has_link, wrong_token=True)
        page, remembered = _page_of(request), request.cookies.get(_wanted_cookie_name(origin), "")
        response = RedirectResponse(config.prefix + (own_page(remembered) if page == "/" else page), 303)
        # A strict cookie would be withheld after a click on the link in another site's page.
        response.set_cookie(
            _cookie_name(origin),
            cookie,
            path=config.prefix or "/",
            secure=origin.scheme == "https",
            httponly=True,
            samesite="lax",
        )
        if remembered:
            response.delete_cookie(_wanted_cookie_name(origin))
        return response


def _page_of(request: Request) -> str:
    return own_page(with_query(request.scope["path"], request.query_params, without="token"))


def _wanted_cookie_name(origin: WebOrigin) -> str:
    return f"{_cookie_name(origin)}-wanted"


def _cookie_name(origin: WebOrigin) -> str:
    """A host's ports share their cookies, so two dashboards would otherwise sign each other out."""
    return f"recur-{origin.port}"


async def _read_form(request: Request) -> dict[str, str] | None:
    """None if it is too long."""
    body = b""
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LONGEST_FORM:
            return None
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))


def _refusal(status: int, cause: str, fix: str) -> Response:
    return PlainTextResponse(f"This dashboard {cause}.\n  fix: {fix}\n", status)
