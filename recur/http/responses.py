"""Records and errors as responses."""

from collections.abc import Mapping

from msgspec import Struct
from starlette.requests import Request
from starlette.responses import Response

from recur.errors import ErrorCode, Invalid, NotFound, RecurError, Unavailable
from recur.render.json import dumps

_BY_CODE = {ErrorCode.UNAUTHORIZED: 401, ErrorCode.READ_ONLY: 403, ErrorCode.TOO_LARGE: 413}
_BY_TYPE = {Invalid: 400, NotFound: 404, Unavailable: 503}


class ErrorRecord(Struct, frozen=True, kw_only=True):
    code: ErrorCode
    cause: str
    fix: str
    key: str | None  # the field that is wrong, where that is known


def of_value(value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(dumps(value) + "\n", status, headers, "application/json")


def error_record(error: RecurError) -> ErrorRecord:
    key = error.key if isinstance(error, Invalid) else None
    return ErrorRecord(code=error.code, cause=error.cause, fix=error.fix, key=key)


def status_of(error: RecurError) -> int:
    return _BY_CODE.get(error.code) or _BY_TYPE.get(type(error), 409)


def of_error(request: Request, error: Exception) -> Response:
    """The server goes on to log the traceback of one that is not recur's own."""
    if not isinstance(error, RecurError):
        bug = RecurError("recur itself failed", "please report it, with the traceback in the server's log")
        return of_value(error_record(bug), 500)
    status = status_of(error)
    return of_value(error_record(error), status, {"WWW-Authenticate": "Bearer"} if status == 401 else None)
