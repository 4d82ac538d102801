"""What to post to a web address: a known service's format, within its limit, or else recur's own JSON."""

import html
import json
import re
from collections.abc import Callable
from urllib.parse import urlsplit

from recur.alerts.message import MOST_LISTED, Message, utf16_length, without_mentions
from recur.model.codec import Json, to_json
from recur.units import format_utc

_TEXT_CHARACTERS = 3999  # Slack asks for 4,000 at most; it and Mattermost split a longer one
_DISCORD_CHARACTERS = 2000
_GOOGLE_CHAT_CHARACTERS = 4000  # a message may have 32,000 bytes, and a character takes up to 6 in JSON
_TELEGRAM_CHARACTERS = 4096
_NTFY_BYTES = 4095  # from 4,096 on, it becomes an attachment
_TEAMS_CARD_CHARACTERS = 13_000  # of JSON. The limit is 28 KB, counted in UTF-16

_Fields = dict[str, Json]


def request_for(url: str, message: Message, host: str) -> tuple[bytes, str]:
    """The body and its content type. `host` is this machine's name."""
    parts = urlsplit(url)
    place = f"{parts.hostname}{parts.path}"
    if re.match(r"ntfy\.[^/]+/[\w-]+$", place):
        text = message.cut_to(_NTFY_BYTES, lambda cut: len(cut.text.encode())).text
        return text.encode(), "text/plain; charset=utf-8"
    fields: _Fields
    if re.match(r"(\w+\.)?discord(app)?\.com/api/(v\d+/)?webhooks/", place):
        key = "text" if place.endswith("/slack") else "content"
        fields = {key: _fitted(_in_code_block, message, _DISCORD_CHARACTERS)}
        fields["allowed_mentions"] = {"parse": []}
    elif place.startswith("chat.googleapis.com/"):
        fields = {"text": _fitted(_in_code_block, message, _GOOGLE_CHAT_CHARACTERS)}
    elif place.startswith("hooks.slack.com/services/"):
        fields = {"text": _fitted(lambda cut: _escaped(_in_code_block(cut)), message, _TEXT_CHARACTERS)}
    elif place.startswith("api.telegram.org/"):
        fields = {"text": _fitted(lambda cut: cut.text, message, _TELEGRAM_CHARACTERS)}
    elif re.match(r"[^/]+\.(logic\.azure\.\w+|powerplatform\.com)/", place):
        # A Teams workflow reads the card. Other flows have such addresses too, and may read the rest.
        card = _teams_card(
            message.cut_to(_TEAMS_CARD_CHARACTERS, lambda cut: len(json.dumps(_teams_card(cut))))
        )
        fields = _own_fields(message, host) | {"type": "message", "attachments": [card]}
    else:
        fields = _own_fields(message, host)
    return json.dumps(fields).encode(), "application/json"


def _fitted(write: Callable[[Message], str], message: Message, limit: int) -> str:
    """Measured as it is written, since escaping makes it longer."""
    return write(message.cut_to(limit, lambda cut: utf16_length(write(cut))))


def _in_code_block(message: Message) -> str:
    """So that output keeps its columns, and is not read as markup."""
    body = re.sub("`(?=`)", "`\N{ZERO WIDTH SPACE}", message.body)
    return without_mentions(f"{message.title}\n```\n{body}\n```")


def _escaped(text: str) -> str:
    """Slack reads <…> as a link or a mention."""
    return html.escape(text, quote=False)


def _teams_card(message: Message) -> Json:
    # Unlike a TextBlock, a TextRun is not read as Markdown.
    def paragraph(text: str, **style: str) -> Json:
        run: Json = {"type": "TextRun", "text": text or " ", **style}
        return {"type": "RichTextBlock", "spacing": "None", "inlines": [run]}

    lines = [paragraph(line, fontType="Monospace") for line in message.body.splitlines()]
    return {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "content": {
            "type": "AdaptiveCard",
            "version": "1.4",
            "body": [paragraph(message.title, weight="Bolder"), *lines],
            "msteams": {"width": "Full"},
        },
    }


def _own_fields(message: Message, host: str) -> _Fields:
    return {
        "text": _fitted(lambda cut: without_mentions(_escaped(cut.text)), message, _TEXT_CHARACTERS),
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
            for alert in message.alerts[:MOST_LISTED]
        ],
    }
