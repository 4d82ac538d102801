"""One request, with the state that it reads."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from recur.errors import Invalid
from recur.session import Session
from recur.web.config import ServerConfig
from recur.web.templating import render, url

Choice = TypeVar("Choice", bound=str)

_MOST_NOTICES = 100


@dataclass(frozen=True, kw_only=True)
class Notice:
    """What became of an action."""

    text: str
    fix: str = ""
    refused: bool = False
    run: int | None = None


class Notices:
    """Kept here between an action and the page that follows, so that no link can put words on a page."""

    def __init__(self) -> None:
        self._kept: dict[str, Notice] = {}

    def keep(self, notice: Notice) -> str:
        key = secrets.token_hex(4)
        self._kept[key] = notice
        for old in list(self._kept)[:-_MOST_NOTICES]:
            self._kept.pop(old, None)
        return key

    def take(self, key: str) -> Notice | None:
        return self._kept.pop(key, None)


class RequestContext:
    def __init__(self, request: Request, config: ServerConfig, session: Session, notices: Notices) -> None:
        self.request = request
        self.config = config
        self.session = session
        self.db = session.db
        self._notices = notices

    @property
    def params(self) -> Mapping[str, str]:
        """The form of a POST, or else the query."""
        return self.request.state.form if self.request.method == "POST" else self.request.query_params

    def number(self, name: str) -> int | None:
        text = self.params.get(name, "")
        if text and not (text.isascii() and text.isdigit() and len(text) < 19):
            raise Invalid(f"`{name}` is {text[:40]!r}, which is not a whole number", "fix the URL")
        return int(text) if text else None

    def choice(self, name: str, choices: Iterable[Choice]) -> Choice:
        """The first, when none is given."""
        by_text = {str(choice): choice for choice in choices}
        text = self.params.get(name) or next(iter(by_text))
        if text not in by_text:
            raise Invalid(f"`{name}` can't be {text[:40]!r}", f"use one of: {', '.join(by_text)}")
        return by_text[text]

    def render(self, template: str, **values: Any) -> Response:
        query = self.request.query_params
        kept = {name: value for name, value in query.items() if name != "notice"}
        return render(
            self.config,
            template,
            now=self.db.now(),
            label=self.db.label,
            notice=self._notices.take(query.get("notice", "")),
            here=self.request.scope["path"] + url("", **kept).removeprefix("/"),
            **values,
        )

    def redirect(self, to: str, notice: Notice) -> Response:
        """`to` is a path within the dashboard, perhaps with a query."""
        joint = "&" if "?" in to else "?"
        return RedirectResponse(f"{self.config.prefix}{to}{joint}notice={self._notices.keep(notice)}", 303)
