"""Any number of alerts as one message of bounded size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from recur.model.alert import Alert, AlertKind
from recur.model.codec import Json, to_json
from recur.model.timing import Instant
from recur.units import MINUTE, format_utc
from recur.wording import local, printable

LONGEST_BODY = 3500
"""Characters. With its title, a message then fits the 4,096 that several chat services allow."""

_LONGEST_ALERT = 2800
_MOST_LISTED = 20
_LATE_SECONDS = MINUTE


@dataclass(frozen=True)
class Message:
    title: str
    body: str
    counts: Mapping[AlertKind, int]
    alerts: Sequence[Alert]  # the first ones

    @property
    def text(self) -> str:
        return f"{self.title}\n\n{self.body}"

    @property
    def size(self) -> int:
        return sum(self.counts.values())

    @property
    def kind(self) -> str:
        return next(iter(self.counts)) if len(self.counts) == 1 else "mixed"


def compose(alerts: Sequence[Alert], counts: Mapping[AlertKind, int], now: Instant) -> Message:
    """`alerts` are the first of those that `counts` counts."""
    alerts = [replace(alert, body=_fitted(alert.body)) for alert in alerts]
    size, first = sum(counts.values()), alerts[0]
    if size == 1:
        return Message(f"recur: {first.title}", first.body + _if_late(first, now), counts, alerts)
    title = f"recur: {size:,} alerts ({', '.join(f'{count:,} {kind}' for kind, count in counts.items())})"
    in_full = [f"{alert.title}\n{alert.body}{_if_late(alert, now)}" for alert in alerts]
    body = "\n\n---\n".join(in_full)
    if size > len(alerts) or len(body) > LONGEST_BODY:
        body = f"{in_full[0]}\n\n---\n"
        listed = 1
        for alert in alerts[1:_MOST_LISTED]:
            if len(body) + len(alert.title) > LONGEST_BODY - 100:
                break
            body += f"{alert.title}\n"
            listed += 1
        body += f"… and {size - listed:,} more.\n" if size > listed else ""
        body += "\nTo see them all: recur status"
    return Message(title, body, counts, alerts)


def as_json(message: Message, host: str) -> Json:
    # Slack reads <…> as a link or a mention, so a job's output could otherwise call on a whole channel.
    text = message.text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return {
        "text": text,
        "title": message.title,
        "host": host,
        "count": message.size,
        "counts": to_json(message.counts),
        "alerts": [
            {
                "id": alert.id,
                "time": format_utc(alert.created),
                "kind": alert.kind,
                "schedule": alert.schedule,
                "run": alert.run,
                "title": alert.title,
                "body": alert.body,
            }
            for alert in message.alerts[:_MOST_LISTED]
        ],
    }


def _fitted(body: str) -> str:
    """Free of control characters. Its start says what happened and its end what to do, so both stay."""
    body = "\n".join(printable(line.expandtabs()) for line in body.split("\n"))
    if len(body) <= _LONGEST_ALERT:
        return body
    return f"{body[:500]}\n[…]\n{body[505 - _LONGEST_ALERT :]}"


def _if_late(alert: Alert, now: Instant) -> str:
    return (
        f"\n\nThis alert is from {local(alert.created // 1, 'UTC')}."
        if now - alert.created > _LATE_SECONDS
        else ""
    )
