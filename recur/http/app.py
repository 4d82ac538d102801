"""Serving the operations: who may call them, how much they may send, and how a failure is told."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp

from recur.errors import ErrorCode, Invalid, NotFound, RecurError, Refused, Unavailable
from recur.http import responses
from recur.http.client import Client
from recur.http.openapi import document
from recur.http.operation import PREFIX, Operation
from recur.http.routes import OPERATIONS
from recur.model.token import Token
from recur.queries.tokens import token_with_secret
from recur.session import Session
from recur.structs import replace

LARGEST_BODY = 4_000_000  # bytes
_SMALL_BODY = 64_000  # uvicorn buffers this much of any request

OpenSession = Callable[[], AbstractContextManager[Session]]
Endpoint = Callable[[Request], Awaitable[Response]]


def is_for_api(path: str) -> bool:
    return path in ("/healthz", "/metrics") or path.startswith("/api/")


def create_api(opened: OpenSession, *, read_only: bool, prefix: str) -> ASGIApp:
    api = _Api(opened, read_only=read_only, prefix=prefix)
    by_path: dict[str, list[Operation]] = {}
    for operation in OPERATIONS:
        by_path.setdefault(operation.path, []).append(operation)
    routes = [
        Route("/healthz", api.health),
        Route("/metrics", api.metrics),
        Route(f"{PREFIX}/openapi.json", api.openapi),
        *(
            Route(PREFIX + path, api.endpoint(operations), methods=[each.method for each in operations])
            for path, operations in by_path.items()
        ),
    ]
    app = Starlette(
        routes=routes,
        exception_handlers={
            RecurError: responses.of_error,
            HTTPException: api.unrouted,
            500: responses.of_error,
        },
    )
    app.router.redirect_slashes = False
    return app


class _Api:
    def __init__(self, opened: OpenSession, *, read_only: bool, prefix: str) -> None:
        self._prefix = prefix
        self._opened = opened
        self._read_only = read_only

    def health(self, request: Request) -> Response:
        """Whether the state can be read. Anyone may ask, so it says no more."""
        try:
            with self._opened():
                return PlainTextResponse("ok\n")
        except RecurError:
            return PlainTextResponse("unavailable\n", 503)

    def metrics(self, request: Request) -> Response:
        with self._session_for(request) as session:
            text = Client(session).metrics()
        return Response(text, media_type="text/plain; version=0.0.4")

    def openapi(self, request: Request) -> Response:
        self._check(request)
        return responses.of_value(document(self._prefix))

    def endpoint(self, operations: Sequence[Operation]) -> Endpoint:
        """For the operations of one path."""
        by_method = {operation.method: operation for operation in operations}

        async def respond(request: Request) -> Response:
            operation = by_method["GET" if request.method == "HEAD" else request.method]
            if not _has_small_body(request):  # a stranger must not fill the server's memory
                await run_in_threadpool(self._check, request, acts=operation.acts)
            body = await _read_body(request)
            return await run_in_threadpool(self._call, operation, request, body)

        return respond

    def unrouted(self, request: Request, error: Exception) -> Response:
        assert isinstance(error, HTTPException)
        try:
            self._check(request)
        except RecurError as refusal:
            return responses.of_error(request, refusal)
        fix = f"{PREFIX}/openapi.json lists them"
        failure = responses.error_record(NotFound("no operation has this method and path", fix))
        return responses.of_value(failure, error.status_code, error.headers)

    def _call(self, operation: Operation, request: Request, body: bytes) -> Response:
        with self._session_for(request, acts=operation.acts) as session:
            arguments = operation.read(request.path_params, request.query_params, body)
            result = operation.call(Client(session), arguments)
        return responses.of_value(result)

    def _check(self, request: Request, *, acts: bool = False) -> None:
        with self._session_for(request, acts=acts):
            pass

    @contextmanager
    def _session_for(self, request: Request, *, acts: bool = False) -> Iterator[Session]:
        """With the request's token as its actor."""
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise _unauthorized("the request has no token")
        with ExitStack() as stack:
            try:
                session = stack.enter_context(self._opened())
                token = token_with_secret(session.db, secret.strip())
            except RecurError:  # its message may name the state, and the caller is not yet known
                raise Unavailable(
                    "the state can't be read", "run `recur doctor` where it is served"
                ) from None
            if token is None:
                raise _unauthorized("the token is unknown, or has been revoked")
            if acts:
                self._require_may_act(token)
            yield replace(session, actor=token.actor)

    def _require_may_act(self, token: Token) -> None:
        if self._read_only:
            raise Refused("the server is read-only", "start it without --read-only", code=ErrorCode.READ_ONLY)
        if token.read_only:
            raise Refused(f"the token {token.name} is read-only", "use another", code=ErrorCode.READ_ONLY)


def _unauthorized(cause: str) -> Refused:
    fix = "send `Authorization: Bearer TOKEN`, with a token from `recur token create NAME`"
    return Refused(cause, fix, code=ErrorCode.UNAUTHORIZED)


def _has_small_body(request: Request) -> bool:
    headers = request.headers
    return "transfer-encoding" not in headers and int(headers.get("content-length", 0)) <= _SMALL_BODY


async def _read_body(request: Request) -> bytes:
    """One that declares too great a length is refused before any of it is read."""
    too_large = Refused(
        f"the body is over the limit of {LARGEST_BODY:,} bytes", "send less at once", code=ErrorCode.TOO_LARGE
    )
    if int(request.headers.get("content-length", 0)) > LARGEST_BODY:
        raise too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > LARGEST_BODY:
                raise too_large
    except ClientDisconnect:
        raise Invalid("the body was cut short", "send it again") from None
    return bytes(body)
