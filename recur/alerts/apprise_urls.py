"""Sending through Apprise, within the limit that it knows for each service.

Apprise reports only success or failure. To tell a refusal from an outage, and a partial delivery from none,
this module watches the answers that `requests` and `smtplib` give it.
"""

import smtplib
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial, wraps
from typing import Any

import apprise
import requests
from apprise.conversion import convert_between

from recur.alerts.message import Message, utf16_length, without_mentions
from recur.alerts.undelivered import HttpFailure, Undelivered
from recur.model.alert import AlertKind
from recur.structs import replace

_TYPES: dict[str, str] = {
    AlertKind.RECOVERED: "success",
    AlertKind.MISSED: "warning",
    AlertKind.OUTPUT: "info",
    AlertKind.TEST: "info",
}
_WITH_MENTIONS = ("discord", "gchat", "mmost", "mmosts", "rocket", "rockets", "workflow", "workflows")
_JOINT_CHARACTERS = 20  # for the markup that Apprise puts between a title and its body


@dataclass
class _Answers:
    """To the sending of one message."""

    has_reached_someone: bool = False
    failure: Undelivered | None = None  # the last


_answers: ContextVar[_Answers | None] = ContextVar("answers", default=None)


def send(url: str, message: Message) -> None:
    """Call it in a thread of its own, which is then the only one watched. Raises Undelivered."""
    # Under a time limit of its own Apprise sends from one shared pool, which stuck receivers would fill.
    asset = apprise.AppriseAsset(async_mode=False, service_timeout=0)
    services = apprise.Apprise([url], asset=asset)
    service = services[0]
    if url.partition(":")[0].lower() in _WITH_MENTIONS:
        message = replace(message, body=without_mentions(message.body))
    if service.overflow_mode != apprise.OverflowMode.SPLIT and service.body_maxlen > 0:
        message = message.cut_to(service.body_maxlen, partial(_size_as_sent, service))
        service.overflow_mode = apprise.OverflowMode.TRUNCATE  # for its limits on titles and lines

    _answers.set(answers := _Answers())
    _watch_recipients(service, answers)
    if services.notify(message.body, message.title, _TYPES.get(message.kind, "failure"), body_format="text"):
        return
    failure = answers.failure or Undelivered(
        "Apprise could not deliver it", "`apprise -vv -b test URL` shows why"
    )
    if answers.has_reached_someone:
        raise Undelivered(f"only some recipients got it: {failure.cause}", failure.fix, is_final=True)
    raise failure


def _size_as_sent(service: apprise.NotifyBase, message: Message) -> int:
    has_own_title = service.title_maxlen > 0 and not service.overflow_amalgamate_title
    body_format = service.resolve_format("text")
    text = message.body if has_own_title else message.text
    converted = convert_between("text", body_format, text)  # type: ignore[no-untyped-call]
    # Apprise holds both forms to the limit.
    forms = converted, service.dialect_convert(converted, body_format)
    size = max(len(form.encode()) if service.maxlen_in_bytes else utf16_length(form) for form in forms)
    return size + _JOINT_CHARACTERS


def _watch_recipients(service: apprise.NotifyBase, answers: _Answers) -> None:
    mark_delivered = service.mark_delivered

    def mark(key: object, per_message: bool = False) -> None:
        answers.has_reached_someone |= not per_message  # those are icons and the like
        mark_delivered(key, per_message)

    service.mark_delivered = mark  # type: ignore[method-assign]


_send_request = requests.Session.send
_sendmail = smtplib.SMTP.sendmail


@wraps(_send_request)
def _watched_request(*args: Any, **kwargs: Any) -> requests.Response:
    response = _send_request(*args, **kwargs)
    if (answers := _answers.get()) and response.status_code >= 400:
        answers.failure = HttpFailure(response.status_code, response.headers.get("Retry-After"))
        if response.status_code == 429:
            # Some plugins would sleep and send again, after the outbox has given up on this try.
            raise requests.ConnectionError
    return response


@wraps(_sendmail)
def _watched_sendmail(*args: Any, **kwargs: Any) -> dict[str, tuple[int, bytes]]:
    answers = _answers.get() or _Answers()
    try:
        refused = _sendmail(*args, **kwargs)
    except smtplib.SMTPRecipientsRefused as error:
        answers.failure = _refused_recipients(error.recipients)
        raise
    except smtplib.SMTPResponseException as error:
        is_final = isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500
        cause = f"the mail server refused the message (SMTP {error.smtp_code})"
        answers.failure = Undelivered(cause, "see its log", is_final=is_final, blames_text=is_final)
        raise
    answers.has_reached_someone = True
    if refused:
        answers.failure = _refused_recipients(refused)
    return refused


def _refused_recipients(replies: dict[str, tuple[int, bytes]]) -> Undelivered:
    code, _ = next(iter(replies.values()))
    return Undelivered(f"the mail server refused an address (SMTP {code})", "check the URL's recipients")


requests.Session.send = _watched_request  # type: ignore[method-assign]
smtplib.SMTP.sendmail = _watched_sendmail  # type: ignore[method-assign]
