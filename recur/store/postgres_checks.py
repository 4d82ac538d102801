"""What recur needs of a PostgreSQL server, and the cause and fix of each way to fall short."""

from collections.abc import Callable

import psycopg
from psycopg import errors

from recur.errors import ErrorCode, RecurError, Refused, Unavailable
from recur.store.database import Row

Connection = psycopg.Connection[Row]

OLDEST_VERSION = 11
_ENCODINGS_FOR_ANY_TEXT = ("UTF8", "SQL_ASCII")  # the second stores bytes as they come
_ENCODING_FIX = "make a database with `createdb --encoding UTF8 --template template0 NAME`"
_STANDBY_FIX = "name the primary in the URL; with several hosts in it, recur finds the primary"


def require_version(label: str, version: int) -> None:
    """`version` is as libpq gives it: 150004 for 15.4."""
    if (major := version // 10_000) < OLDEST_VERSION:
        raise _unsuitable(
            f"{label} is on PostgreSQL {major}, and recur needs {OLDEST_VERSION} or later",
            "upgrade the server",
        )


def require_own_session(label: str, connection: Connection, connect: Callable[[], Connection]) -> None:
    """A pooler makes up the pid that it reports. In transaction mode, it also lends our session to others."""
    if (ours := _server_pid(connection)) == connection.info.backend_pid:
        return
    with connect() as other, other.transaction():
        if _server_pid(other) != ours and _server_pid(connection) == ours:
            return
    raise _unsuitable(
        f"{label} is behind a pooler in transaction mode, and recur needs a session of its own",
        "connect to the server directly, or through a pool in session mode",
    )


def require_fit_for_new_state(label: str, connection: Connection) -> None:
    if connection.execute("SELECT pg_is_in_recovery()").fetchall()[0][0]:
        raise _unsuitable(f"{label} is a standby, which can't be written to", _STANDBY_FIX)
    if refusal := encoding_refusal(label, connection):
        raise refusal


def encoding_refusal(label: str, connection: Connection) -> Refused | None:
    encoding = connection.info.parameter_status("server_encoding")
    if encoding in _ENCODINGS_FOR_ANY_TEXT:
        return None
    return _unsuitable(
        f"{label} has the encoding {encoding}, which can't hold all text",
        f"{_ENCODING_FIX}; `recur copy-state` moves a state there",
    )


def lacking_rights(label: str, role: str, cause: str) -> Refused:
    role = '"' + role.replace('"', '""') + '"'
    return _unsuitable(
        f"the role {role} lacks rights at {label}: {cause}",
        f"for a new state, GRANT CREATE ON DATABASE … TO {role}; for one that exists, connect as the role "
        f"that owns the schema recur, or GRANT that role TO {role}",
    )


def translated(label: str, error: psycopg.Error, connection: Connection | None) -> RecurError:
    cause = str(error).partition("\n")[0]
    problem = f"can't use the state at {label}: {cause}"
    match error:
        case errors.IdleInTransactionSessionTimeout():
            return Unavailable(
                "this process was stopped in the middle of a transaction, so the server undid it", "try again"
            )
        case errors.InsufficientPrivilege() if connection:
            return lacking_rights(label, connection.info.user, cause)
        case errors.UntranslatableCharacter() if connection:
            return encoding_refusal(label, connection) or Refused(problem)
        case errors.ReadOnlySqlTransaction():  # a failover may yet promote it
            return Unavailable(f"{label} is a standby, or is set to be read-only", _STANDBY_FIX)
    return Unavailable(problem, "check that the server is up, and that this user may connect")


def _server_pid(connection: Connection) -> int:
    return int(connection.execute("SELECT pg_backend_pid()").fetchall()[0][0])


def _unsuitable(cause: str, fix: str) -> Refused:
    return Refused(cause, fix, code=ErrorCode.UNSUITABLE_DATABASE)
