"""Sending through Apprise, within the limit that it knows for each service.

Apprise's results say only success or failure, and its log is prose with no Retry-After in it. It takes no
HTTP session or SMTP client from its caller. So to tell a refusal from an outage, this module wraps the two
calls by which it sends. They behave as before, except in a thread that is inside `send`.
"""

import smtplib
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import Any

import apprise
import requests
from apprise.conversion import convert_between

from recur.alerts.addresses import digest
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

    reached_before: tuple[str, ...]  # digests of the recipients who got it at an earlier try
    reached: set[str] = field(default_factory=set)
    failures: list[Undelivered] = field(default_factory=list)

    def as_failure(self) -> Undelivered:
        """For a message that did not reach everyone."""
        temporary = [each for each in self.failures if not (each.is_final or each.is_denied)]
        unknown = Undelivered("Apprise could not deliver it", "`apprise -vv -b test URL` shows why")
        failure = (temporary or self.failures or [unknown])[-1]
        if not (self.reached or self.reached_before):
            return failure
        return Undelivered(
            f"only some recipients got it: {failure.cause}",
            failure.fix,
            is_final=failure.is_final or failure.is_denied,
            retry_after=failure.retry_after,
            reached=tuple(sorted({*self.reached_before, *self.reached})) if self.reached else (),
        )


_answers: ContextVar[_Answers | None] = ContextVar("answers", default=None)


def send(url: str, message: Message, reached: tuple[str, ...]) -> None:
    """To each recipient not yet `reached`. Call it in a thread of its own. Raises Undelivered."""
    # Under a time limit of its own Apprise sends from one shared pool, which stuck receivers would fill.
    asset = apprise.AppriseAsset(async_mode=False, service_timeout=0)
    services = apprise.Apprise([url], asset=asset)
    service = services[0]
    if url.partition(":")[0].lower() in _WITH_MENTIONS:
        message = replace(message, body=without_mentions(message.body))
    if service.overflow_mode != apprise.OverflowMode.SPLIT and service.body_maxlen > 0:
        message = message.cut_to(service.body_maxlen, partial(_size_as_sent, service))
        service.overflow_mode = apprise.OverflowMode.TRUNCATE  # for its limits on titles and lines

    _answers.set(answers := _Answers(reached))
    _track_recipients(service, answers)
    notify_type = _TYPES.get(message.kind, "failure")
    if not services.notify(message.body, message.title, notify_type, body_format="text"):
        raise answers.as_failure()


def _size_as_sent(service: apprise.NotifyBase, message: Message) -> int:
    has_own_title = service.title_maxlen > 0 and not service.overflow_amalgamate_title
    body_format = service.resolve_format("text")
    text = message.body if has_own_title else message.text
    converted = convert_between("text", body_format, text)  # type: ignore[no-untyped-call]
    # Apprise holds both forms to the limit.
    forms = converted, service.dialect_convert(converted, body_format)
    size = max(len(form.encode()) if service.maxlen_in_bytes else utf16_length(form) for form in forms)
    return size + _JOINT_CHARACTERS


def _track_recipients(service: apprise.NotifyBase, answers: _Answers) -> None:
    """Plugins call these around each recipient. Apprise's own remember nothing from one call to the next."""

    def is_delivered(key: object, per_message: bool = False) -> bool:
        return not per_message and digest(repr(key)) in answers.reached_before

    def mark_delivered(key: object, per_message: bool = False) -> None:
        if not per_message:  # those are icons and the like
            answers.reached.add(digest(repr(key)))

    service.is_delivered = is_delivered  # type: ignore[method-assign]
    service.mark_delivered = mark_delivered  # type: ignore[method-assign]


_send_request = requests.Session.send
_sendmail = smtplib.SMTP.sendmail
_Refusals = dict[str, tuple[int, bytes]]


@wraps(_send_request)
def _watched_request(*args: Any, **kwargs: Any) -> requests.Response:
    if not (answers := _answers.get()):
        return _send_request(*args, **kwargs)
    try:
        response = _send_request(*args, **kwargs)
    except requests.RequestException as error:
        answers.failures.append(_no_answer(error))
        raise
    if response.status_code >= 400:
        answers.failures.append(HttpFailure(response.status_code, response.headers.get("Retry-After")))
    if response.status_code == 429:
        # Some plugins would sleep and send again, after the outbox has given up on this try.
        raise requests.ConnectionError
    return response


@wraps(_sendmail)
def _watched_sendmail(
    smtp: smtplib.SMTP, from_addr: str, to_addrs: Any, *args: Any, **kwargs: Any
) -> _Refusals:
    """Apprise tracks a mail by its To, so the addresses in Cc and Bcc are tracked here."""
    if not (answers := _answers.get()):
        return _sendmail(smtp, from_addr, to_addrs, *args, **kwargs)
    owed = [address for address in to_addrs if digest("envelope", address) not in answers.reached_before]
    try:
        refused = _sendmail(smtp, from_addr, owed, *args, **kwargs) if owed else {}
    except OSError as error:
        answers.failures += _mail_failures(error)
        raise
    answers.reached.update(digest("envelope", address) for address in owed if address not in refused)
    answers.failures += _refused_addresses(refused)
    return refused


def _mail_failures(error: OSError) -> list[Undelivered]:
    match error:
        case smtplib.SMTPRecipientsRefused():
            return _refused_addresses(error.recipients)
        case smtplib.SMTPResponseException(smtp_code=code):
            cause = f"the mail server refused the message (SMTP {code})"
            if code >= 500 and isinstance(error, smtplib.SMTPDataError):
                return [Undelivered(cause, "see its log", is_final=True, blames_text=True)]
            return [Undelivered(cause, "see its log", is_denied=code >= 500)]
    return [_no_answer(error)]


def _refused_addresses(refusals: _Refusals) -> list[Undelivered]:
    fix = "check the URL's recipients"
    return [
        Undelivered(f"the mail server refused an address (SMTP {code})", fix, is_denied=code >= 500)
        for code, _ in refusals.values()
    ]


def _no_answer(error: OSError) -> Undelivered:
    """Its message may quote the URL."""
    return Undelivered(f"sending failed with {type(error).__name__}", "check that the receiver is up")


requests.Session.send = _watched_request  # type: ignore[method-assign]
smtplib.SMTP.sendmail = _watched_sendmail  # type: ignore[method-assign, assignment]
