"""Handing one message, or one ping, to its target. Each call ends within its time limit, in any thread."""

import http.client
import logging
import os
import ssl
import threading
import uuid
from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from functools import cache
from typing import TypeVar
from urllib import request
from urllib.error import URLError
from urllib.parse import quote, unquote_to_bytes, urlsplit, urlunsplit

from recur.alerts import webhooks
from recur.alerts.message import Message
from recur.alerts.undelivered import HttpFailure, Undelivered
from recur.config import targets
from recur.errors import RecurError
from recur.masking import without_values
from recur.model.alert import Address, Alert, PingSignal
from recur.model.job import CommandTarget, Job
from recur.process.environment import read_env_file_if_possible
from recur.process.oneshot import run_once
from recur.process.system import describe_exit
from recur.structs import replace

TIME_LIMIT_SECONDS = 15

_REFUSED_BY_SENDMAIL = (os.EX_DATAERR, os.EX_NOUSER, os.EX_NOHOST)  # other recipients have the mail
_ALREADY_ESCAPED = "%/:@!$&'()*+,;=?[]"
_RESPONSE_BYTES = 100

T = TypeVar("T")


def label(address: Address) -> str:
    """Enough to recognise it by, with no secret."""
    return targets.mask(address.target)


def send(address: Address, message: Message, host: str, *, limit: float = TIME_LIMIT_SECONDS) -> str | None:
    """`host` is this machine's name. Returns why only its titles were accepted, if so. Raises RecurError."""
    if isinstance(address.target, CommandTarget):
        _run_command(address.target, address, message, limit)
        return None
    return _call_with_timeout(limit, lambda: _send_or_send_titles(address, message, host, limit))


def ping(
    address: Address, signal: str, body: str, run: str | None, *, limit: float = TIME_LIMIT_SECONDS
) -> None:
    """`run` is any text that tells this run from every other. Raises RecurError."""
    _call_with_timeout(limit, lambda: _ping(_expand_url(address), signal, body, run, limit))


def without_file_values(alerts: Sequence[Alert]) -> list[Alert]:
    """An `env_file` is never stored, so its values that are too short to be secret can be hidden only now."""
    read_variables = cache(_file_variables)

    def hide(alert: Alert) -> Alert:
        variables = read_variables(alert.address.env_file).items()
        # The schedule's name is in the title anyway, and the commands in the body need it.
        hidden = {name: value for name, value in variables if value != alert.schedule}
        return replace(alert, body=without_values(alert.body, hidden))

    return [hide(alert) for alert in alerts]


def _call_with_timeout(limit: float, work: Callable[[], T]) -> T:
    """A socket's timeout bounds neither a slow response nor a name lookup, so the work gets a thread."""
    result: Future[T] = Future()

    def attempt() -> None:
        try:
            result.set_result(work())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=attempt, daemon=True).start()
    try:
        return result.result(limit)
    except TimeoutError:
        raise Undelivered("no answer in time", "check that the receiver is up") from None
    except RecurError:
        raise
    except Exception as error:  # its message may quote the URL
        raise Undelivered(f"sending failed with {type(error).__name__}") from error


def _file_variables(paths: Iterable[str]) -> dict[str, str]:
    return {name: value for path in paths for name, value in read_env_file_if_possible(path).items()}


def _variables(address: Address) -> dict[str, str]:
    return {**_file_variables(address.env_file), **address.env}


def _expand_url(address: Address) -> str:
    assert isinstance(address.target, str)
    return targets.fill(address.target, os.environ | _variables(address)).strip()


def _send_or_send_titles(address: Address, message: Message, host: str, limit: float) -> str | None:
    logging.getLogger("apprise").disabled = True  # it quotes tokens
    url = _expand_url(address)
    targets.check_target(url)
    try:
        _send_to_url(url, address.reached, message, host, limit)
    except Undelivered as failure:
        if not failure.blames_text:
            raise
        _send_to_url(url, address.reached, message.titles_only(failure.cause), host, limit)
        return failure.cause
    return None


def _send_to_url(url: str, reached: tuple[str, ...], message: Message, host: str, limit: float) -> None:
    if targets.is_webhook(url):
        _post(url, *webhooks.request_for(url, message, host), timeout=limit)
    else:
        from recur.alerts import apprise_urls  # it needs the extra, which `check_target` has found

        apprise_urls.send(url, message, reached)


def _ping(url: str, signal: str, body: str, run: str | None, limit: float) -> None:
    targets.check_ping(url)
    parts = urlsplit(url)
    path = parts.path if signal == PingSignal.SUCCESS else f"{parts.path.rstrip('/')}/{signal}"
    query = parts.query
    if run and "&rid=" not in f"&{query}":
        query = f"{query}&rid={uuid.uuid5(uuid.NAMESPACE_OID, run)}".removeprefix("&")
    url = parts._replace(path=path, query=query).geturl()
    try:
        answer = _post(url, body.encode(), "text/plain; charset=utf-8", timeout=limit)
    except HttpFailure as failure:
        if signal == PingSignal.SUCCESS or failure.status not in (404, 405):
            raise
        fix = "check the URL; a service that takes only successes, such as Uptime Kuma, also answers so"
        raise Undelivered(f"{failure.cause} on /{signal}", fix, is_final=True) from None
    # Healthchecks answers 200 even to a ping that it ignores.
    if answer.startswith(b"OK (not found)"):
        raise Undelivered("the service knows no such check", "copy the check's ping URL again")
    if answer.startswith(b"OK (rate limited)"):
        raise Undelivered("the service is limiting the rate of pings", "give `ping` to a less frequent job")


def _run_command(target: CommandTarget, address: Address, message: Message, limit: float) -> None:
    env = _variables(address)
    job = Job(
        command=target.command,
        shell=address.shell,
        user=address.user,
        cwd=address.cwd if os.path.isdir(address.cwd) else "/",  # the alert may be that it is missing
        env=env,
        log_limit=20_000,
    )
    only_alert = message.alerts[0] if message.size == 1 else None
    variables = {
        "RECUR_ALERT_TITLE": message.title,
        "RECUR_ALERT_KIND": message.kind,
        "RECUR_ALERT_COUNT": str(message.size),
        "RECUR_ALERT_SCHEDULE": (only_alert and only_alert.schedule) or "",
        "RECUR_ALERT_RUN_ID": str((only_alert and only_alert.run) or ""),
    }
    result = run_once(job, stdin=f"{message.text}\n".encode(), variables=variables, timeout=limit)
    if result.status is None:
        raise Undelivered(f"it was killed after {limit:g}s", "make the command quicker")
    if result.status:
        raise Undelivered(
            f"it {describe_exit(result.status)}",
            _last_output(result.stderr, os.environ | env),
            is_final=result.status in _REFUSED_BY_SENDMAIL,
        )


def _last_output(stderr: bytes, variables: Mapping[str, str]) -> str:
    lines = targets.mask_urls(without_values(stderr.decode(errors="replace"), variables)).strip().splitlines()
    return f"last output: {lines[-1][:300]}" if lines else "run the command by hand to see why"


def _post(url: str, body: bytes, content_type: str, *, timeout: float) -> bytes:
    """Returns the start of the response. The URL is a secret, so no error quotes it or the response."""
    parts = urlsplit(url)
    headers = {"Content-Type": content_type, "User-Agent": "recur"}
    credentials, _, host = parts.netloc.rpartition("@")
    if credentials:
        pair = credentials if ":" in credentials else f"{credentials}:"
        headers["Authorization"] = f"Basic {b64encode(unquote_to_bytes(pair)).decode()}"
    path, query = (quote(part, _ALREADY_ESCAPED) for part in (parts.path, parts.query))
    try:
        bare = urlunsplit((parts.scheme, host.encode("idna").decode(), path, query, ""))
        with _opener(parts.scheme).open(request.Request(bare, body, headers), timeout=timeout) as response:
            if 200 <= response.status < 300:
                return bytes(response.read1(_RESPONSE_BYTES))
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Undelivered(_describe_failure(error), "check the URL, and that the receiver is up") from None
    raise HttpFailure(response.status, response.headers["Retry-After"])


@cache
def _opener(scheme: str) -> request.OpenerDirector:
    """With no handler for redirects, which would drop the body or hand it to another host."""
    opener = request.OpenerDirector()
    opener.add_handler(request.ProxyHandler())
    opener.add_handler(request.HTTPHandler())
    if scheme == "https":
        opener.add_handler(request.HTTPSHandler(context=ssl.create_default_context()))
    opener.add_handler(request.UnknownHandler())
    return opener


def _describe_failure(error: object) -> str:
    match error:
        case URLError():
            return _describe_failure(error.reason)
        case TimeoutError():
            return "no answer in time"
        case ssl.SSLError():
            return f"TLS failed: {(error.reason or 'no reason given').lower().replace('_', ' ')}"
        case OSError() if error.strerror:
            return error.strerror.lower()
        case http.client.RemoteDisconnected():
            return "it hung up without an answer"
    return f"the request failed with {type(error).__name__}"
