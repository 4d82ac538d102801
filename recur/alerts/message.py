"""Any number of alerts as one message of bounded size."""

import re
from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from recur.model.alert import Alert, AlertKind
from recur.model.timing import Instant
from recur.structs import replace
from recur.units import MINUTE
from recur.wording import local, printable, program

LONGEST_BODY = 3500
"""Characters, of a group. With its title, it then fits the 4,096 that several chat services allow."""
MOST_LISTED = 20

_LONGEST_ALERT = 2800
_GAP = "\n[…]\n"
_MENTION = re.compile(r"@(?=(?:everyone|here|channel|all)\b)|<(?=@|users/|at>)", re.IGNORECASE)
_LATE_SECONDS = MINUTE


class Message(Struct, frozen=True):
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

    def cut_to(self, limit: int, measure: Callable[["Message"], int]) -> "Message":
        """With as much of its body as keeps its measure within the limit."""

        def cut(length: int) -> Message:
            return replace(self, body=_shortened(self.body, length))

        if measure(self) <= limit:
            return self
        lengths = range(min(len(self.body), limit + 1))
        return cut(bisect_right(lengths, limit, key=lambda length: measure(cut(length))) - 1)

    def titles_only(self, refusal: str) -> "Message":
        """For a receiver that has refused the whole."""
        body = f"The full message was refused ({refusal}).\n\n"
        if self.size > 1:
            body += "".join(f"{alert.title}\n" for alert in self.alerts[:MOST_LISTED]) + "\n"
        run = self.alerts[0].run if self.size == 1 else None
        body += f"To see the output: {program()} logs {run}" if run else f"To see more: {program()} status"
        return replace(self, body=body, alerts=[replace(alert, body="") for alert in self.alerts])


def compose(alerts: Sequence[Alert], counts: Mapping[AlertKind, int], now: Instant) -> Message:
    """`alerts` are the first of those that `counts` counts."""
    alerts = [replace(alert, body=_body_of(alert)) for alert in alerts]
    size, first = sum(counts.values()), alerts[0]
    if size == 1:
        return Message(f"recur: {first.title}", first.body + _if_late(first, now), counts, alerts)
    title = f"recur: {size:,} alerts ({', '.join(f'{count:,} {kind}' for kind, count in counts.items())})"
    in_full = [f"{alert.title}\n{alert.body}{_if_late(alert, now)}" for alert in alerts]
    body = "\n\n---\n".join(in_full)
    if size > len(alerts) or len(body) > LONGEST_BODY:
        body = f"{in_full[0]}\n\n---\n"
        listed = 1
        for alert in alerts[1:MOST_LISTED]:
            if len(body) + len(alert.title) > LONGEST_BODY - 100:
                break
            body += f"{alert.title}\n"
            listed += 1
        body += f"… and {size - listed:,} more.\n" if size > listed else ""
        body += f"\nTo see them all: {program()} status"
    return Message(title, body, counts, alerts)


def without_mentions(text: str) -> str:
    """So that a job's output can't call on a whole channel."""
    return _MENTION.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)


def utf16_length(text: str) -> int:
    """The strictest way in which services count characters."""
    return len(text.encode("utf-16-le")) // 2


def _body_of(alert: Alert) -> str:
    """Free of control characters."""
    body = "\n".join(printable(line.expandtabs()) for line in re.split("\r?\n", alert.body))
    return body if alert.kind is AlertKind.OUTPUT else _shortened(body, _LONGEST_ALERT)


def _shortened(body: str, length: int) -> str:
    """Its start says what happened and its end what to do, so both stay."""
    if len(body) <= length:
        return body
    kept = max(length - len(_GAP), 0)
    start = kept // 5
    return body[:start] + _GAP + body[len(body) - (kept - start) :]


def _if_late(alert: Alert, now: Instant) -> str:
    return (
        f"\n\nThis alert is from {local(alert.created // 1, 'UTC')}."
        if now - alert.created > _LATE_SECONDS
        else ""
    )
