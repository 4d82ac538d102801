"""Handing one message, or one ping, to its target. Each call ends within its time limit, in any thread."""

import json
import logging
import os
import threading
import uuid
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from urllib.parse import urlsplit

from recur.config import targets
from recur.errors import RecurError
from recur.extras import missing_extra
from recur.model.declared import Job, Keys
from recur.model.recorded import Alert
from recur.ops.alerts import digest
from recur.ops.alerts.addressing import Address
from recur.ops.alerts.digest import Message
from recur.ops.alerts.health import without_secrets
from recur.runner.environment import read_env_file
from recur.runner.posting import Undelivered, post

TIME_LIMIT = 15

_APPRISE_TYPES = {"recovered": "success", "missed": "warning", "test": "info"}


def send(address: Address, message: Message, *, limit: float = TIME_LIMIT) -> None:
    """Raises RecurError."""
    if "command" in address.target:
        _run_command(address, message, limit)
    else:
        _within(limit, lambda: _send_to_url(_filled(address), message, limit))


def ping(address: Address, signal: str, body: str, run: str | None, *, limit: float = TIME_LIMIT) -> None:
    """`run` is any text that tells this run from every other. Raises RecurError."""
    _within(limit, lambda: _ping(_filled(address), signal, body, run, limit))


def without_file_secrets(alerts: Iterable[Alert]) -> list[Alert]:
    """The values of an `env_file` are never stored, so only now can they be taken out of a job's output."""
    return [
        alert._replace(body=without_secrets(alert.body, _file_variables(alert.context).values()))
        for alert in alerts
    ]


def _within(limit: float, work: Callable[[], None]) -> None:
    """A socket's timeout bounds neither a receiver that dribbles nor a name lookup, so a thread waits."""
    result: Future[None] = Future()

    def attempt() -> None:
        try:
            work()
            result.set_result(None)
        except RecurError as error:
            result.set_exception(error)
        except Exception as error:  # a library's words may quote the URL
            result.set_exception(Undelivered(f"sending failed with {type(error).__name__}"))

    threading.Thread(target=attempt, daemon=True).start()
    try:
        result.result(limit)
    except TimeoutError:
        raise Undelivered("no answer in time", "check that the receiver is up") from None


def _file_variables(context: Keys) -> dict[str, str]:
    found: dict[str, str] = {}
    for path in context["env_file"]:
        # A job that failed for want of this file must still be able to say so.
        with suppress(OSError, RecurError):
            found |= read_env_file(path)
    return found


def _variables(address: Address) -> dict[str, str]:
    return {**_file_variables(address.context), **address.context["env"]}


def _filled(address: Address) -> str:
    return targets.fill(address.target["url"], os.environ | _variables(address)).strip()


def _send_to_url(url: str, message: Message, limit: float) -> None:
    logging.getLogger("apprise").disabled = True  # it quotes tokens
    targets.check_target(url)
    if targets.is_webhook(url):
        post(url, json.dumps(digest.as_json(message)).encode(), "application/json", timeout=limit)
        return
    try:
        import apprise
    except ImportError:
        raise missing_extra("notify", f"the target {targets.mask(url)}") from None
    # Under a time limit of its own Apprise sends from one shared pool, which stuck receivers would fill.
    services = apprise.Apprise([url], asset=apprise.AppriseAsset(async_mode=False, service_timeout=0))
    kind = _APPRISE_TYPES.get(message.kind, "failure")
    if not services.notify(message.body, message.title, kind, body_format="text"):
        raise Undelivered("Apprise could not deliver it", "`apprise -vv -b test URL` shows why")


def _ping(url: str, signal: str, body: str, run: str | None, limit: float) -> None:
    targets.check_ping(url)
    parts = urlsplit(url)
    path = parts.path if signal == "success" else f"{parts.path.rstrip('/')}/{signal}"
    query = parts.query
    if run and "&rid=" not in f"&{query}":
        query = f"{query}&rid={uuid.uuid5(uuid.NAMESPACE_OID, run)}".removeprefix("&")
    url = parts._replace(path=path, query=query).geturl()
    answer = post(url, body.encode(), "text/plain; charset=utf-8", timeout=limit)
    # Healthchecks answers 200 even to a ping that it ignores.
    if answer.startswith(b"OK (not found)"):
        raise Undelivered("the service knows no such check", "copy the check's ping URL again")
    if answer.startswith(b"OK (rate limited)"):
        raise Undelivered("the service is limiting the rate of pings", "give `ping` to a less frequent job")


def _run_command(address: Address, message: Message, limit: float) -> None:
    from recur.runner.oneshot import run_once
    from recur.runner.supervisor.system import describe_exit

    context, env = address.context, _variables(address)
    job = Job(
        command=address.target["command"],
        shell=context["shell"],
        user=context["user"],
        cwd=context["cwd"] if os.path.isdir(context["cwd"]) else "/",  # its loss may be the news
        env=env,
        log_limit=20_000,
    )
    lone = message.alerts[0] if message.size == 1 else None
    variables = {
        "RECUR_ALERT_TITLE": message.title,
        "RECUR_ALERT_KIND": message.kind,
        "RECUR_ALERT_COUNT": str(message.size),
        "RECUR_ALERT_SCHEDULE": (lone and lone.schedule) or "",
        "RECUR_ALERT_RUN_ID": str((lone and lone.run) or ""),
    }
    status, _, stderr = run_once(job, stdin=f"{message.text}\n".encode(), variables=variables, timeout=limit)
    if status is None:
        raise Undelivered(f"it was killed after {limit:g}s", "make the command quicker")
    if status:
        raise Undelivered(
            f"it {describe_exit(status)}", _last_words(stderr, [*os.environ.values(), *env.values()])
        )


def _last_words(stderr: bytes, secrets: Sequence[str]) -> str:
    lines = targets.mask_urls(without_secrets(stderr.decode(errors="replace"), secrets)).strip().splitlines()
    return f"its last words were: {lines[-1][:300]}" if lines else "run the command by hand to see why"
